#pragma once

#include <cstdint>

#include <headrace/chunk.hpp>

namespace headrace::kernels {

/// Replaces each count by the sum of those before it, and puts the sum of all in `*total`. Both lie
/// in the device's memory, and there is a count at least.
void sum_before(Chunk& chunk, std::int64_t* values, std::int64_t size, std::int64_t* total);

/// The scratch that `sum_before` takes, and gives back.
std::int64_t sum_before_scratch(std::int64_t size);

}  // namespace headrace::kernels
