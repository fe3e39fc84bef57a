#include "long_copy.hpp"

#include <algorithm>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <headrace/index.hpp>
#include <headrace/toolkit/processors.hpp>

namespace headrace::detail {

void copy_long(std::byte* to, const std::byte* from, std::int64_t bytes) {
  std::int64_t done = 0;
#ifdef __SSE2__
  constexpr std::int64_t line = toolkit::cache_line_bytes;
  constexpr std::int64_t page = 4096;
  // Intel's prefetchers follow one stream in a page and stop at its end, so four pages go abreast.
  // On AMD's cores that is three times slower than one, if both sides are aligned alike.
  const std::int64_t span = __builtin_cpu_is("intel") ? 4 * page : page;
  const auto address = reinterpret_cast<std::intptr_t>(to);
  done = std::min(round_up(address, line) - address, bytes);
  std::memcpy(to, from, done);
  for (; done + span <= bytes; done += span) {
    const std::int64_t lead = done + 2 * span <= bytes ? span : 0;
    for (std::int64_t first = done; first < done + page; first += line) {
      for (std::int64_t at = first; at < first + span; at += page) {
        __builtin_prefetch(from + at + lead, 0, 2);
        const auto* source = reinterpret_cast<const __m128i*>(from + at);
        for (int i = 0; i < 4; ++i)
          _mm_stream_si128(reinterpret_cast<__m128i*>(to + at) + i, _mm_loadu_si128(source + i));
      }
    }
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace headrace::detail
