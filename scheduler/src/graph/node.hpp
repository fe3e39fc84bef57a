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
  std::vector<DType> later_dtypes{};  ///< These are the types of the outputs after the first.
  MultiBlockKernel launch;
  std::int64_t steps = 0;  ///< It counts the steps of an iteration that one launch takes.
  std::optional<Carry> carry{};
};

/// Stands for an output of the kernel that is its node's only input. It computes nothing itself.
struct LaterOutput {
  int number;
};

/// The operation that turns any chunk of its inputs into a partial result of a fixed size. Its node
/// has the inputs' shape, but a sink is given an array with one row of bytes for each chunk.
struct Reduce {
  Kernel kernel;
  std::int64_t partial_bytes;
};

/// The operation that applies a stencil again and again. Its node's inputs are the state and then
/// the side arrays. Planning replaces it by passes, or by steps on the devices.
struct Iteration {
  /// Stands for no limit. No run comes near it, and sums with it stay in range.
  static constexpr std::int64_t endless = std::int64_t{1} << 60;

  /// The test that ends the iteration. It is built on two placeholders, which planning replaces.
  struct Test {
    /// Returns the node of the test's reduction.
    [[nodiscard]] NodePtr node() const;

    NodePtr before;
    NodePtr after;
    Reduction<bool> settled;
    std::int64_t every;
  };

  std::int64_t steps;
  Index halo;
  Boundary boundary;
  StepKernel kernel;
  std::optional<Test> test;
};

/// The operation of a step that needs all of its input. Planning replaces it by what `build` gives.
struct InPasses {
  BuildPasses build;
};

/// Stands for an iteration's state within its test.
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
};

/// Returns a step's fingerprint. One that has neither that nor a signature cannot be told apart.
template <class Options>
Fingerprint fingerprint_in(const Options& options) {
  return options.fingerprint.value_or(options.signature.empty() ? Fingerprint::unknown()
                                                                : Fingerprint());
}

/// @throws UsageError if the inputs hold pairs, and the boundary is a constant other than 0.
void require_boundary_for(const std::vector<AnyArray>& inputs, const Boundary& boundary);

/// @throws UsageError if it does not suit the rank, or is out of range.
Index checked_halo(const Halo& halo, int rank);

}  // namespace headrace::detail
