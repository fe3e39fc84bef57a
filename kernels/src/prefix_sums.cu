#include <headrace/for_each.hpp>

#include "prefix_sums.hpp"

namespace headrace::kernels {
namespace {

/// Each level of sums takes stretches of this many counts.
constexpr std::int64_t stretch_length = 64;

/// Replaces each of a stretch of counts by the sum of those before it.
struct SumStretch {
  HEADRACE_HD void operator()(std::int64_t stretch) const {
    std::int64_t total = 0;
    for (std::int64_t i = stretch * stretch_length; i < size && i < (stretch + 1) * stretch_length;
         ++i) {
      const std::int64_t count = counts[i];
      counts[i] = total;
      total += count;
    }
    totals[stretch] = total;
  }

  std::int64_t* counts;
  std::int64_t size;
  std::int64_t* totals;
};

struct AddStart {
  HEADRACE_HD void operator()(std::int64_t i) const { counts[i] += starts[i / stretch_length]; }

  std::int64_t* counts;
  const std::int64_t* starts;
};

}  // namespace

void sum_before(Chunk& chunk, std::int64_t* values, std::int64_t size, std::int64_t* total) {
  const std::int64_t stretches = ceil_div(size, stretch_length);
  std::int64_t* totals = stretches > 1 ? chunk.scratch<std::int64_t>(stretches) : total;
  for_each(chunk, stretches, SumStretch{values, size, totals});
  if (stretches == 1) return;
  sum_before(chunk, totals, stretches, total);
  for_each(chunk, size, AddStart{values, totals});
  chunk.release(totals);
}

std::int64_t sum_before_scratch(std::int64_t size) {
  std::int64_t bytes = 0;
  while ((size = ceil_div(size, stretch_length)) > 1) bytes += scratch_bytes<std::int64_t>(size);
  return bytes;
}

}  // namespace headrace::kernels
