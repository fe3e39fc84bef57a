#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <headrace/array.hpp>
#include <headrace/boundary.hpp>
#include <headrace/box.hpp>
#include <headrace/kept_state.hpp>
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
  /// axis for each run, and the chunks tile that shape with `extent` in place of those layers. The
  /// kernel writes its run's layer once `Chunk::ends_run`. The results must be stored as they are.
  bool folds = false;
  /// By default it is the first input's. `input_box` is asked about the boxes of the chunks.
  std::optional<std::int64_t> extent{};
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
  /// Small arrays that the kernel is given whole, after its inputs.
  std::vector<AnyArray> tables{};
  /// Has what the kernel makes with `Chunk::state` outlive the pass, and count towards the budget.
  std::optional<KeptState> state{};

  /// The most bytes that the kernel allocates for itself, as one that calls CuPy or PyTorch does.
  /// The budget leaves room for them until the end of the pass.
  ScratchSize allocates{};
};

/// How a reducing chunk kernel runs. Its fields mean what those of `ChunkOptions` do, and each
/// element is within `Chunk::box` exactly once.
struct ReduceOptions {
  std::string name{"reduce_chunks"};
  RunsOn runs_on{RunsOn::gpu};
  Halo halo{};
  Boundary boundary{};
  std::vector<int> whole_axes{};
  ScratchSize scratch{};
  /// Differs if the kernel would give other values. See `signature_of`.
  std::string signature{};
  /// The functions that take a kernel set this themselves.
  std::optional<toolkit::Fingerprint> fingerprint{};
  std::vector<AnyArray> tables{};
  std::optional<KeptState> state{};
  ScratchSize allocates{};
};

}  // namespace headrace
