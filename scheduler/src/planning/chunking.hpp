#pragma once

#include <cstdint>
#include <stop_token>
#include <vector>

#include <headrace/options.hpp>
#include <headrace/toolkit/grid.hpp>

#include "planning/schedule/schedule.hpp"

namespace headrace::detail {

/// Planning looks at every chunk, so their number bounds its time.
inline constexpr std::int64_t max_chunks = std::int64_t{1} << 18;

/// What the planner knows of the devices.
struct Machine {
  std::int64_t budget;  ///< What the fullest has left for a pass.
  int devices;
  int pipeline_slots;
  bool gpu;
  std::int64_t held = 0;        ///< What stores have taken of that one's budget.
  std::string limiting_card{};  ///< It names that one, if its free memory is what sets the budget.
  std::stop_token stop{};
  int multiprocessors = 0;  ///< Those of one device. With none, the host does all the coding.
  int cores = 1;            ///< Those that the I/O threads can use.
  bool alike = true;        ///< Whether the devices are all GPUs, or all not.
  Decode decode = Decode::automatic;
  std::vector<int> job_devices{};
  std::int64_t staging_buffer_bytes = 0;
};

/// A way to cut a pass into chunks, judged by a few of them.
struct Chunking {
  Grid grid;
  int pipeline_slots;
  std::int64_t bytes;  ///< What the sampled chunks take on a device. Another may need more.
  double cost;
  double launches = 0;  ///< The part of the cost that is the latency of decoding on the device.
};

/// The chunk shapes that are worth trying for a graph, whose region must not be empty.
class ChunkingSearch {
 public:
  ChunkingSearch(const PassGraph& graph, Machine machine);

  /// Rounded up to the storage chunks that sinks take whole.
  [[nodiscard]] Shape aligned(Shape chunk) const;

  [[nodiscard]] Grid grid_of(const Shape& chunk, int sweep = -1) const;

  /// Picks the best order for chunks of this shape.
  /// @throws UsageError past `max_chunks`.
  [[nodiscard]] Chunking judge(const Shape& chunk) const;

  /// Chunkings from the whole array down to the smallest, whatever the budget, and those near the
  /// best of them that fits it.
  [[nodiscard]] std::vector<Chunking> candidates() const;

 private:
  [[nodiscard]] bool cuts_leader(const Shape& chunk) const;

  /// Moves an extent up its ladder.
  [[nodiscard]] Shape resized(Shape chunk, int axis, int rungs) const;

  /// Divides each axis into equal parts, and one of them into an eighth fewer for each rung.
  [[nodiscard]] Shape divided(Shape chunk, int axis, int rungs) const;

  using Resize = Shape (ChunkingSearch::*)(Shape chunk, int axis, int rungs) const;

  [[nodiscard]] std::vector<Chunking> descend() const;
  [[nodiscard]] std::vector<Chunking> neighbours(const Shape& chunk, Resize resize) const;

  /// Adds the neighbours of the best chunking that fits, until none of them is better.
  void improve(std::vector<Chunking>& found, Resize resize) const;

  /// Ever smaller chunks that are each one run of storage chunks. The descent may pass these by.
  [[nodiscard]] std::vector<Chunking> in_storage_order() const;

  const PassGraph& graph_;
  Machine machine_;
  Shape grain_;  ///< What the extents of all chunks are multiples of.
  Shape largest_;
  Layout leader_;
  bool has_temporal_block_;
  std::vector<std::vector<std::int64_t>> ladders_;  ///< The extents to try on each axis, rising.
};

}  // namespace headrace::detail
