#pragma once

#include <cstdint>

namespace headrace::toolkit {

inline constexpr std::int64_t cache_line_bytes = 64;  ///< This is a CPU's, and not a GPU's.

}  // namespace headrace::toolkit

// Compiles a function, and all that it calls, once more for AVX2, before which x86 has no
// minimum and maximum for most widths. AVX2 brings no fused operations, so the bits are the same.
// The loader picks among the versions before ThreadSanitizer has started, which crashes it.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define HEADRACE_FOR_EACH_PROCESSOR __attribute__((flatten, target_clones("avx2", "default")))
#else
#define HEADRACE_FOR_EACH_PROCESSOR
#endif
