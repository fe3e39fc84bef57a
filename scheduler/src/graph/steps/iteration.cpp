
#include <algorithm>

#include <fmt/format.h>

#include "graph/default_metadata.hpp"
#include "graph/traversal.hpp"

namespace headrace::detail {
namespace {

constexpr std::int64_t max_steps = std::int64_t{1} << 48;

std::int64_t checked_count(std::int64_t count, std::int64_t least, const char* what) {
  if (count >= least && count <= max_steps) return count;
  throw UsageError(fmt::format("{} is {} to {}, not {}", what, least, max_steps, count));
}

std::vector<NodePtr> nodes_in(const std::vector<AnyArray>& arrays) {
  std::vector<NodePtr> nodes(arrays.size());
  std::ranges::transform(arrays, nodes.begin(), &AnyArray::node);
  return nodes;
}

Fields placeholders_for(const Fields& fields, const std::string& name) {
  Fields placeholders;
  for (const AnyArray& field : fields) {
    const AnyArray bare(std::make_shared<const Node>(
        Node{.name = "the state of " + name, .shape = field.shape(), .dtype = field.dtype()}));
    placeholders.push_back(with_default_metadata(bare, {field}, {}));
  }
  return placeholders;
}

std::optional<Iteration::Test> test_of(const Fields& fields,
                                       const IterateOptions<Fields>& options) {
  if (!options.until) return std::nullopt;
  const Fields before = placeholders_for(fields, options.name);
  const Fields after = placeholders_for(fields, options.name);
  Iteration::Test test{nodes_in(before), nodes_in(after), options.until(before, after),
                       checked_count(options.check_every, 1, "the number of steps between tests")};
  Job job;
  job.compute(test.settled);
  if (job.targets()[0].expand ||
      std::ranges::any_of(nodes_of(job.targets()), &Node::needs_passes)) {
    throw UsageError(
        "its test uses the result of another iteration, or of several passes; persist that first");
  }
  return test;
}

Index widest_halo(const std::vector<Substep>& substeps, int rank) {
  Index halo = Index::filled(rank, 0);
  for (const Substep& substep : substeps) {
    if (substep.rank != rank) throw UsageError("its substeps take arrays of different ranks");
    for (int axis = 0; axis < rank; ++axis)
      halo[axis] =
          std::max({halo[axis], substep.margins.before[axis], substep.margins.after[axis]});
  }
  return halo;
}

RunsOn common_devices(const std::vector<Substep>& substeps) {
  RunsOn all = RunsOn::any;
  for (const Substep& substep : substeps) {
    if (substep.runs_on == RunsOn::any) continue;
    if (all != RunsOn::any && all != substep.runs_on)
      throw UsageError("one substep runs only on GPUs, and another only on the CPU");
    all = substep.runs_on;
  }
  return all;
}

Iteration operation_of(const Fields& fields, std::size_t sides, IterateOptions<Fields>& options,
                       std::vector<Substep> substeps) {
  if (!options.steps && !options.until)
    throw UsageError("it would never end; give a number of steps, or a test");
  for (const auto& [steps, observe] : options.every) {
    checked_count(steps, 1, "the number of steps between observations");
    if (!observe) throw UsageError("an observation needs a function");
  }
  const Shape& shape = fields[0].shape();
  const Shape granule = granule_of({.whole_axes = options.whole_axes}, shape);
  if (granule == shape && shape.product() > 1)
    throw UsageError("it needs an axis that is not whole");
  return {.steps = options.steps ? checked_count(*options.steps, 0, "the number of steps")
                                 : Iteration::endless,
          .halo = widest_halo(substeps, shape.rank()),
          .boundary = options.boundary,
          .granule = granule,
          .fields = static_cast<int>(fields.size()),
          .sides = static_cast<int>(sides),
          .substeps = std::move(substeps),
          .test = test_of(fields, options),
          .observers = std::move(options.every),
          .placeholders = placeholders_for(fields, options.name)};
}

/// @param inputs are the fields and the side arrays.
Node node_of(const std::vector<AnyArray>& inputs, const Fields& fields,
             IterateOptions<Fields>& options, Body body) try {
  if (!options.fingerprint && options.signature.empty()) options.fingerprint = body.fingerprint;
  Node node{.name = options.name,
            .shape = fields[0].shape(),
            .dtype = fields[0].dtype(),
            .inputs = nodes_in(inputs),
            .runs_on = common_devices(body.substeps),
            .signature = options.signature,
            .fingerprint = fingerprint_in(options),
            .state = options.state};
  for (const Substep& substep : body.substeps)
    std::ranges::copy(nodes_in(substep.tables), std::back_inserter(node.inputs));
  node.depth = depth_after(node.inputs);
  const Iteration& iteration = node.operation.emplace<Iteration>(
      operation_of(fields, inputs.size() - fields.size(), options, std::move(body.substeps)));
  require_boundary_for(inputs, options.boundary);
  for (const AnyArray& input : inputs)
    size_of(grown(Box::whole(input.shape()), iteration.halo).shape, input.dtype());
  if (iteration.test && !node.fingerprint.parts.empty())
    std::ranges::copy(iteration.test->settled.fingerprint().parts,
                      std::back_inserter(node.fingerprint.parts));
  return node;
} catch (Error& error) {
  error.locate(options.name);
  throw;
}

}  // namespace

NodePtr Iteration::Test::node() const {
  Job job;
  job.compute(settled);
  return job.targets()[0].node;
}

int Iteration::writes_of(int field) const {
  const auto writes = [field](const Substep& substep) {
    return std::ranges::count(substep.fields, field) > 0;
  };
  return static_cast<int>(std::ranges::count_if(substeps, writes));
}

std::vector<ConstBlock> Iteration::inputs_of(std::size_t substep,
                                             std::span<const ConstBlock> all) const {
  auto table = all.begin() + fields + sides;
  std::vector inputs(all.begin(), table);
  for (const Substep& earlier : std::span(substeps).first(substep))
    table += std::ssize(earlier.tables);
  inputs.insert(inputs.end(), table, table + std::ssize(substeps[substep].tables));
  return inputs;
}

std::int64_t Iteration::scratch(const Shape& part) const {
  std::int64_t most = 0;
  for (const Substep& substep : substeps)
    most = std::max(most, substep.scratch ? substep.scratch(part) : 0);
  return round_up(most, chunk_alignment);
}

Fields iterate_blocks(const Fields& fields, const std::vector<AnyArray>& sides,
                      IterateOptions<Fields> options, Body body) {
  const std::vector<AnyArray> inputs =
      fields_and_sides(options.name, fields, sides, body.substeps[0].rank);
  Fields results(inputs.begin(), inputs.begin() + std::ssize(fields));
  const auto node =
      std::make_shared<const Node>(node_of(inputs, results, options, std::move(body)));
  if (options.steps == 0 || node->shape.product() == 0) return results;

  std::vector<DType> dtypes(results.size());
  std::ranges::transform(results, dtypes.begin(), &AnyArray::dtype);
  const std::vector<NodePtr> outputs = outputs_of(node, std::span(dtypes).subspan(1));
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = with_default_metadata(AnyArray(outputs[i]), {results[i]}, {});
  return results;
}

}  // namespace headrace::detail
