#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include <headrace/error.hpp>
#include <headrace/memory.hpp>
#include <headrace/runtime.hpp>
#include <headrace/units.hpp>

namespace headrace::test {

/// Each program defines it. It may throw an Error, but nothing else.
void fuzz(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

inline Runtime& small_runtime() {
  static Runtime runtime({.devices = "cpu", .host_memory = MiB, .threads = 1});
  return runtime;
}

/// Reads all of a source, unless it is large, or asks for scratch that a budget would refuse.
inline void read_all(const Source& source) {
  const std::int64_t bytes = size_of(source.shape(), source.dtype());
  if (bytes == 0 || bytes > 64 * KiB || source.layout().scratch_bytes > 64 * MiB) return;
  std::vector<std::byte> values(bytes);
  std::vector<std::byte> scratch(std::max(source.layout().scratch_bytes, 128 * KiB));
  source.read({values.data(), source.dtype(), Box::whole(source.shape())}, scratch);
}

}  // namespace headrace::test
