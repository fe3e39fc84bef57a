#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "pass_graph.hpp"

namespace headrace::detail {

/// The parts of a device's memory. Each chunk in flight has a pipeline slot, with an input and an
/// output area of its own. Only one chunk computes at a time, so all share the work area, and the
/// area that is carried from each to the next.
enum class Area : std::uint8_t { input, output, work, carried };

struct Footprint {
  std::int64_t input = 0;
  std::int64_t output = 0;
  std::int64_t work = 0;
  std::int64_t carried = 0;
  std::int64_t external = 0;  ///< The kernels allocate it themselves.

  [[nodiscard]] std::int64_t total(int pipeline_slots) const {
    return pipeline_slots * (input + output) + work + carried + external;
  }
  void include(const Footprint& other);
};

/// All that a device does for one chunk. Buffers and vertices are given by their numbers.
struct Schedule {
  static constexpr int none = -1;

  struct Buffer {
    Area area;
    DType dtype;
    Box box;
    std::int64_t offset = 0;
    /// If it is set, the buffer is that store's own memory, and takes none of its area.
    const Store* store = nullptr;

    [[nodiscard]] std::int64_t bytes() const { return box.size() * size_of(dtype); }
  };

  struct Load {
    int vertex;
    int buffer;
    int decoding = none;  ///< If the device decodes it, this is the memory for that.
  };

  /// An Assembly of part of a vertex's array.
  struct Gather {
    int vertex;
    int to;
    Box part;
    int from;  ///< `none` if the part is all constant.
    Boundary boundary;
  };

  struct Call {
    int vertex;
    Box box;
    std::vector<int> inputs;
    int output;  ///< The buffers of any later outputs have the next numbers.
    int outputs;
    int scratch;
  };

  /// Encodes one of the graph's outputs for its sink.
  struct Encode {
    int output;
    int from;
    int work;
    int to;
  };

  std::vector<Buffer> buffers;
  std::vector<Load> loads;
  std::vector<std::variant<Gather, Call, Encode>> operations;
  std::vector<int> writes;  ///< The buffer of each of the graph's outputs.
  bool has_results = true;  ///< Only the last chunk of a fold's run has any to write.
  Footprint footprint;
};

/// Walks the graph backwards from `box` to find what each step must compute, and then forwards.
/// @param chunk the box's number, which is the row of its partial results.
Schedule schedule_chunk(const PassGraph& graph, const Box& box, std::int64_t chunk);

/// A load, less what the device already holds for the chunk before.
struct Reuse {
  Box fresh;                  ///< What must still be read. It may be empty.
  Box kept{};                 ///< What is copied on the device.
  int from = Schedule::none;  ///< The earlier chunk's buffer that holds it.
};

Reuse reuse(const Schedule& schedule, const Schedule::Load& load, const Schedule* previous);

}  // namespace headrace::detail
