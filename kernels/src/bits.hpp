#pragma once

#include <bit>
#include <cstdint>

#include <headrace/portable.hpp>

namespace headrace::kernels {

HEADRACE_HD inline int count_ones(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return std::popcount(bits);
#endif
}

HEADRACE_HD inline int highest_one(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return 31 - __clz(bits);
#else
  return 31 - std::countl_zero(bits);
#endif
}

HEADRACE_HD inline int lowest_one(std::uint32_t bits) { return highest_one(bits & (0 - bits)); }

}  // namespace headrace::kernels
