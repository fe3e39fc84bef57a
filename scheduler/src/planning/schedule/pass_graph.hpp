#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <headrace/job.hpp>
#include <headrace/rearrangement.hpp>

#include "carried_runs.hpp"
#include "graph/traversal.hpp"
#include "storage/endpoint.hpp"
#include "storage/split.hpp"

namespace headrace::detail {

class Store;

/// The targets of one pass, which have one shape, and all that they depend on.
struct PassGraph {
  /// One output of a source or a kernel.
  struct Value {
    int vertex;
    int output = 0;

    bool operator==(const Value&) const = default;
  };

  struct Vertex {
    const Node* node;
    Value value;  ///< It names this vertex itself, unless the node is a `LaterOutput`.
    std::vector<int> inputs;
    Endpoint endpoint;            ///< Only a source has one.
    const Store* held = nullptr;  ///< The source's store, if that lies on devices.
    /// The source, if it is one. `held` is its original's.
    const Rearrangement* rearranged = nullptr;
    const Store* shared = nullptr;  ///< The source's store, if each rank holds a share of that.
  };

  struct Output {
    int vertex;
    Target target;
    Endpoint endpoint;
    const Store* held = nullptr;  ///< The sink's store, if that lies on devices.
  };

  Shape shape;  ///< What the chunks tile. It is the targets' shape, or what a fold runs over.
  std::vector<Vertex> vertices;  ///< Each comes after its inputs.
  std::vector<Output> outputs;

  /// What the pass gives of the targets: all, this rank's share, or the frames that are ready.
  Box region = Box::whole(shape);
  std::vector<Box> shares{};  ///< By rank, if several share the pass.
  const FeedSource* feed = nullptr;
  std::optional<CarriedRuns> runs{};  ///< It is set if any kernel carries a state.
  /// If it is set, each chunk lies within one of these slabs, and only that slab's device takes it.
  std::optional<Split> homes{};

  /// Returns the device that takes a chunk, or -1 without `homes`.
  [[nodiscard]] int home_of(const Box& chunk) const;

  /// The region's part of the targets.
  [[nodiscard]] double fraction() const;

  /// The size of the largest array that is read or written, or else of the largest made.
  [[nodiscard]] std::int64_t array_bytes() const;

  /// What a pass over it counts for in a run's progress: an array for each step that it takes.
  [[nodiscard]] double weight() const;

  /// Whether it reads or writes a store on the devices.
  [[nodiscard]] bool touches_held() const;

  [[nodiscard]] bool decodes_on_device() const;
  [[nodiscard]] bool encodes_on_device() const;

  /// Whether the devices are sent whole storage chunks that have no filters, to put in place.
  [[nodiscard]] bool places_on_device() const;

  [[nodiscard]] bool is_output(int vertex) const;
};

/// A reduction's partial results are a row of bytes for each chunk, which planning has yet to
/// count.
Endpoint endpoint_of(const Target& target);

/// One graph for each shape among the targets.
/// @throws UsageError if a layout does not suit its array.
std::vector<PassGraph> graphs_of(const std::vector<Target>& targets);

}  // namespace headrace::detail
