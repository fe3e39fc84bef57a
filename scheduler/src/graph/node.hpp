#pragma once

// The graph of a job. Steps build it node by node, and nothing changes a node afterwards: planning
// makes copies of those that it rewrites. Any thread may therefore read one.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <headrace/fill_value.hpp>
#include <headrace/iterate.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/passes.hpp>

namespace headrace::detail {

class FeedSource;

/// Names the step that takes integers for the struct that they hold. It changes no bit, so it is no
/// part of a job's identity.
inline constexpr const char* reinterpretation = "as a struct";

/// The operation that reads a source.
struct Read {
  std::shared_ptr<const Source> source;
  const FeedSource* feed = nullptr;  ///< It is the source itself, if that is a feed's frames.
};

/// The operation that computes any box of its arrays from boxes of its inputs. Its node stands for
/// the first of those arrays, and a `LaterOutput` for each of the others.
struct Kernel {
  /// The result may reach past the input's edges, where `boundary` fills it.
  std::function<Box(const Box& output, int input)> input_box;
  Boundary boundary{};
  Shape granule{};  ///< If it is not empty, the kernel computes only whole multiples of it.
  ScratchSize scratch{};
  ScratchSize allocates{};
  std::vector<DType> later_dtypes{};  ///< These are the types of the outputs after the first.
  MultiBlockKernel launch;
  std::int64_t steps = 0;        ///< It counts the steps of an iteration that one launch takes.
  std::int64_t substeps = 1;     ///< Each of those has this many.
  std::optional<Carry> carry{};  ///< That of a fold has its extent.
  bool has_whole_axes = false;
};

/// Stands for an output of the kernel that is its node's only input. It computes nothing itself.
struct LaterOutput {
  int number;
};

/// The operation that turns any chunk of its inputs into a partial result. Its node has the inputs'
/// shape, but a sink is given an array with one row of bytes for each chunk.
struct Reduce {
  Kernel kernel;
  std::int64_t partial_bytes;
  /// Whether a chunk gives a number of rows that the data decides, at most one for each element.
  /// The rows are of int64 then, and a row before them begins with their number.
  bool lists = false;
  MergeRows merge_rows{};
};

/// The operation that updates some fields again and again. Its node's inputs are the fields, the
/// side arrays and the tables. The node stands for the first field, and a `LaterOutput` for each
/// other. Planning replaces it by passes, or by steps on the devices.
struct Iteration {
  /// Stands for no limit. No run comes near it, and sums with it stay in range.
  static constexpr std::int64_t endless = std::int64_t{1} << 60;

  /// The test that ends the iteration. It is built on placeholders, which planning replaces.
  struct Test {
    /// Returns the node of the test's reduction.
    [[nodiscard]] NodePtr node() const;

    std::vector<NodePtr> before;
    std::vector<NodePtr> after;
    Reduction<bool> settled;
    std::int64_t every;
  };

  /// Counts the substeps that write a field.
  [[nodiscard]] int writes_of(int field) const;

  /// Picks what a substep's kernel takes from the blocks of all inputs.
  [[nodiscard]] std::vector<ConstBlock> inputs_of(std::size_t substep,
                                                  std::span<const ConstBlock> all) const;

  /// Returns the most scratch that a substep takes for a box of this shape.
  [[nodiscard]] std::int64_t scratch(const Shape& part) const;

  std::int64_t steps;
  Index halo;  ///< No substep reaches further to either side.
  Boundary boundary;
  Shape granule;  ///< It is empty, or has the extents of the axes that are never split.
  int fields;
  int sides;
  std::vector<Substep> substeps;
  std::optional<Test> test{};
  /// Their jobs are built on `placeholders`, one for each field.
  std::vector<Every<Fields>> observers{};
  Fields placeholders{};
  std::int64_t first_step = 0;  ///< Earlier runs have taken this many, which `steps` leaves out.
};

/// The operation of a step that needs all of its input. Planning replaces it by what `build` gives.
struct InPasses {
  BuildPasses build;
};

/// Stands for an iteration's state within its test, or within an observer's job.
struct Placeholder {};

using Operation = std::variant<Placeholder, Read, Kernel, LaterOutput, Reduce, Iteration, InPasses>;

/// One array of a graph, and the operation that makes it from its inputs.
struct Node {
  // Each of these returns null if the operation is of another kind.

  [[nodiscard]] std::shared_ptr<const Source> source() const {
    const auto* read = std::get_if<Read>(&operation);
    return read ? read->source : nullptr;
  }
  /// A reduction has one too.
  [[nodiscard]] const Kernel* kernel() const {
    const auto* reduce = std::get_if<Reduce>(&operation);
    return reduce ? &reduce->kernel : std::get_if<Kernel>(&operation);
  }
  [[nodiscard]] const Iteration* iteration() const { return std::get_if<Iteration>(&operation); }

  /// Returns 0 unless the operation is a reduction.
  [[nodiscard]] std::int64_t partial_bytes() const {
    const auto* reduce = std::get_if<Reduce>(&operation);
    return reduce ? reduce->partial_bytes : 0;
  }

  [[nodiscard]] bool lists() const {
    const auto* reduce = std::get_if<Reduce>(&operation);
    return reduce != nullptr && reduce->lists;
  }

  [[nodiscard]] bool needs_passes() const {
    return iteration() != nullptr || std::holds_alternative<InPasses>(operation);
  }

  std::string name;
  Shape shape;
  DType dtype;
  Operation operation{};
  std::vector<NodePtr> inputs{};
  RunsOn runs_on = RunsOn::any;

  /// A job that is resumed knows a step by these two. The signature has what the name and the
  /// operation do not show, and the fingerprint stands in for it with a user's own kernel.
  std::string signature{};
  Fingerprint fingerprint{};
  /// Numbers a step in passes within a job that may be resumed. With 0, its choices go under the
  /// step that made it, or else under the job's results.
  int owner = 0;

  /// Gives the array that a sink which declares fill values gets in this one's place.
  MakeFilled make_filled{};
  std::shared_ptr<FillValue> fill{};  ///< It is set in the array that `make_filled` gave.
  std::optional<KeptState> state{};
  int depth = 0;  ///< It counts the steps of the longest chain that ends here.
};

/// Returns the depth of a step that has these inputs.
/// @throws UsageError past the limit, since planning recurses once for each step of a chain.
int depth_after(const std::vector<NodePtr>& inputs);

/// Returns a node, and a `LaterOutput` of it for each of the types.
std::vector<NodePtr> outputs_of(const NodePtr& step, std::span<const DType> later_dtypes);

/// Makes the node of a kernel.
/// @throws UsageError, naming the step, if the options do not suit the inputs.
Node make_step(const std::vector<AnyArray>& inputs, const std::vector<DType>& dtypes,
               ChunkOptions options, MultiBlockKernel kernel);

/// Returns the granule that the options ask for, which is empty if they ask for none.
Shape granule_of(const ChunkOptions& options, const Shape& shape);

/// Returns a step's fingerprint. One that has neither that nor a signature cannot be told apart.
template <class Options>
Fingerprint fingerprint_in(const Options& options) {
  return options.fingerprint.value_or(options.signature.empty() ? Fingerprint::unknown()
                                                                : Fingerprint());
}

/// @throws UsageError if the boundary has modes for another number of axes, or is a constant other
/// than 0 while an input holds no real numbers.
void require_boundary_for(const std::vector<AnyArray>& inputs, const Boundary& boundary);

/// @throws UsageError if it does not suit the rank, or is out of range.
Index checked_halo(const Halo& halo, int rank);

}  // namespace headrace::detail
