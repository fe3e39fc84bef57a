#pragma once

#include <optional>

#include <headrace/plan.hpp>

#include "choices.hpp"
#include "chunking.hpp"
#include "storage/staging.hpp"
#include "traffic.hpp"

namespace headrace::detail {

/// What a pass reads of a store that the ranks share.
struct GhostPlan {
  int vertex;
  std::vector<Box> boxes;
  bool spills = false;  ///< Whether the parts that other ranks send lie in scratch files.
};

/// One sweep of chunks, with the memory that its most demanding chunk needs.
struct PassPlan {
  PassGraph graph;
  Grid grid;
  Machine machine;
  int pipeline_slots = 0;
  Footprint footprint{};
  Traffic traffic{};
  std::int64_t host_bytes = 0;  ///< What its sources may keep of decoded storage chunks.
  std::int64_t held_bytes = 0;  ///< What the stores take meanwhile of the device that holds most.
  std::vector<GhostPlan> ghosts{};
  bool iterates = false;     ///< Whether it loads, advances or tests the state of an iteration.
  bool interleaved = false;  ///< Whether each pipeline slot takes its chunks from a run of its own.

  [[nodiscard]] std::int64_t device_bytes() const { return footprint.total(pipeline_slots); }

  /// Whether a chunk may go to another device than the one before it.
  [[nodiscard]] bool begins_run(std::int64_t chunk) const;
  [[nodiscard]] bool ends_run(std::int64_t chunk) const;

  /// The shape of the array that an output's sink is given.
  [[nodiscard]] Shape stored_shape(const PassGraph::Output& output) const;

  [[nodiscard]] Plan::Pass summary(const Staging& staging) const;
};

/// A chunk shape that was asked for, cut to the array's.
/// @throws UsageError if it does not suit the array.
Shape checked_chunk(Shape chunk, const Shape& array);

/// What the pass would cost if it fitted in one chunk.
double least_cost(const PassGraph& graph, const Machine& machine);

/// The cheapest chunks that seem to fit, judged by a few of them. The region must not be empty.
std::optional<Chunking> estimate_pass(const PassGraph& graph, const Machine& machine,
                                      const std::optional<Shape>& chunk_shape);

/// Finds the cheapest chunks that fit. It touches no device and no data.
/// @throws BudgetError, UsageError if `chunk_shape` does not suit the graph.
PassPlan plan_pass(const PassGraph& graph, const Machine& machine,
                   const std::optional<Shape>& chunk_shape);

/// The same, with the chunks of an earlier run or pass.
PassPlan repeat_pass(const PassGraph& graph, const Machine& machine, const Cut& cut);

}  // namespace headrace::detail
