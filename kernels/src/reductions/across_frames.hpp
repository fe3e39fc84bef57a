#pragma once

#include <vector>

#include <headrace/passes.hpp>
#include <headrace/project.hpp>

#include "keys.hpp"

namespace headrace::kernels {

/// Joins all of axis 0 of a Tally's parts in one pass, which stores nothing but the result. That
/// suits frames of unknown number, and costs a whole frame of totals for each chunk.
std::vector<AnyArray> across_frames(Passes& passes, const std::vector<AnyArray>& parts,
                                    Statistic statistic, Nan nan);

/// Joins them along an axis into one layer for each of so many runs, with totals that a device
/// carries from chunk to chunk. The results must be stored.
std::vector<AnyArray> across_runs(const std::vector<AnyArray>& parts, Statistic statistic, Nan nan,
                                  int axis, std::int64_t runs);

/// A step along an axis keeps all of that axis in a chunk up to this size, and otherwise carries.
inline constexpr std::int64_t ample_chunk_bytes = std::int64_t{64} << 20;

}  // namespace headrace::kernels
