#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace::detail {

/// Copy a long run out of a mapped file, or into one. A file that has been truncated, or a disk
/// that fails, does not end the process as it would in a plain copy.
/// @return false if the pages cannot be had. `pread` or `pwrite` will then say why.
[[nodiscard]] bool read_mapped(std::byte* to, const std::byte* mapped, std::int64_t bytes);
[[nodiscard]] bool write_mapped(std::byte* mapped, const std::byte* from, std::int64_t bytes);

}  // namespace headrace::detail
