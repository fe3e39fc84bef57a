#pragma once

namespace headrace::detail {

/// Returns the bytes a second that so many threads read and write between them in copies.
double measure_memory_rate(int threads);

}  // namespace headrace::detail
