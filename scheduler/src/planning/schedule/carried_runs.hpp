#pragma once

#include <algorithm>
#include <cstdint>

#include <headrace/box.hpp>
#include <headrace/error.hpp>

namespace headrace::detail {

/// Ends an attempt at a plan in which a step carries a state, if the pass around it cannot.
class CannotCarry : public UsageError {
 public:
  explicit CannotCarry(const std::string& step, const std::string& reason)
      : UsageError(step + " cannot carry its scratch from chunk to chunk, since " + reason) {}
};

/// How a pass whose kernels carry a state is cut into runs. A run is a line of chunks along the
/// carried axis, or one of the equal parts of such a line, and one device takes it in order.
struct CarriedRuns {
  /// A chunk belongs to the run in which it begins.
  [[nodiscard]] std::int64_t run_at(std::int64_t position) const {
    return position * count / extent;
  }

  /// A longer chunk could leave a run with none.
  [[nodiscard]] std::int64_t longest_chunk() const { return extent / count; }

  [[nodiscard]] bool ends_with(const Box& chunk) const {
    return run_at(chunk.end(axis)) != run_at(chunk.origin[axis]);
  }

  /// @param cell is the shape of the chunks that no edge cuts.
  [[nodiscard]] bool begins_with(const Box& chunk, const Shape& cell) const {
    const std::int64_t origin = chunk.origin[axis];
    return origin == 0 || run_at(std::max<std::int64_t>(origin - cell[axis], 0)) != run_at(origin);
  }

  /// What a chunk gives of the pass's results.
  [[nodiscard]] Box result_of(Box chunk) const {
    if (folds) chunk.set(axis, run_at(chunk.origin[axis]), run_at(chunk.origin[axis]) + 1);
    return chunk;
  }

  bool operator==(const CarriedRuns&) const = default;

  int axis;
  std::int64_t extent;
  std::int64_t count;  ///< The runs in each line.
  bool folds;          ///< Whether the results have one layer for each run.
};

}  // namespace headrace::detail
