#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <headrace/boundary.hpp>
#include <headrace/box.hpp>
#include <headrace/per_axis.hpp>
#include <headrace/signature.hpp>
#include <headrace/toolkit/fingerprint.hpp>

namespace headrace {

/// The devices that a kernel is written for. A job uses those that can run all of its kernels.
enum class RunsOn : std::uint8_t { gpu, cpu, any };

inline namespace HEADRACE_COMPILER {

/// Where the `HEADRACE_HD` code of this source file can run: anywhere under nvcc, else on the CPU.
#ifdef __CUDACC__
inline constexpr RunsOn compiled_for = RunsOn::any;
#else
inline constexpr RunsOn compiled_for = RunsOn::cpu;
#endif

}  // namespace HEADRACE_COMPILER

/// The bytes of scratch that a kernel takes for a chunk of a given shape.
using ScratchSize = std::function<std::int64_t(const Shape&)>;

/// Has a kernel's scratch keep its contents from one chunk to the next along an axis. The chunks of
/// a run come in order to one device, and `Chunk::begins_run` marks the first. The scratch's size
/// must not depend on a chunk's extent along the axis. See `Passes::carried_runs` for when this is
/// possible.
struct Carry {
  int axis;
  /// Without this, a run is all of the axis. With it, the step's `shape` has one layer along the
  /// axis for each run, the inputs all have one shape, and the chunks tile those. The kernel writes
  /// its run's layer each time, the last of which counts. The results must be stored as they are.
  bool folds = false;
};

/// How a chunk kernel relates to its arrays.
struct ChunkOptions {
  /// Stands for the step in plans and errors.
  std::string name{"map_chunks"};
  RunsOn runs_on{RunsOn::gpu};
  /// The neighbours that the inputs' views hold on either side, along each axis of the output.
  Halo halo{};
  /// What fills the part of an input's view that lies beyond its array.
  Boundary boundary{};
  /// The axes of the output that are never split. Negative ones count from the last.
  std::vector<int> whole_axes{};
  /// The output is computed in whole boxes of this shape, which begin at its multiples.
  std::optional<Shape> granule{};
  /// The output's shape. By default, the inputs' shapes broadcast together as in NumPy.
  std::optional<Shape> shape{};
  /// The box of an input, given by its number, that a box of the output needs. It replaces `halo`
  /// and the default, in which axes line up from the last and one of another extent is read whole.
  std::function<Box(const Box& output, int input)> input_box{};
  ScratchSize scratch{};
  /// Differs if the kernel would give other values. See `signature_of`.
  std::string signature{};
  /// The functions that take a kernel set this themselves.
  std::optional<toolkit::Fingerprint> fingerprint{};
  std::optional<Carry> carry{};
};

/// How a reducing chunk kernel runs.
struct ReduceOptions {
  std::string name{"reduce_chunks"};
  RunsOn runs_on{RunsOn::gpu};
  ScratchSize scratch{};
  /// Differs if the kernel would give other values. See `signature_of`.
  std::string signature{};
  /// The functions that take a kernel set this themselves.
  std::optional<toolkit::Fingerprint> fingerprint{};
};

}  // namespace headrace
