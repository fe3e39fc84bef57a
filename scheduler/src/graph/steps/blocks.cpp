#include <algorithm>

#include <fmt/format.h>

#include <headrace/detail/assembly.hpp>
#include <headrace/detail/locate_errors.hpp>
#include <headrace/error.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/toolkit/pointwise.hpp>

#include "graph/default_metadata.hpp"
#include "graph/node.hpp"

namespace headrace {
namespace {

constexpr std::int64_t max_halo = std::int64_t{1} << 30;
constexpr int max_chain_steps = 4096;

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.rank() < b.rank()) return broadcast(b, a);
  Shape both = a;
  for (int axis = 0; axis < b.rank(); ++axis) {
    std::int64_t& extent = both[axis + a.rank() - b.rank()];
    if (extent == 1) extent = b[axis];
    if (b[axis] != 1 && b[axis] != extent) {
      throw UsageError(
          fmt::format("the shapes {} and {} do not broadcast", to_string(a), to_string(b)));
    }
  }
  return both;
}

Shape output_shape(const std::vector<AnyArray>& inputs, const ChunkOptions& options) {
  if (options.shape) return *options.shape;
  if (inputs.empty()) throw UsageError("a step without inputs needs a shape");
  return broadcast_shape(inputs);
}

toolkit::Fingerprint fingerprint_of(const ChunkOptions& options) {
  toolkit::Fingerprint fingerprint = detail::fingerprint_in(options);
  if (fingerprint.parts.empty()) return fingerprint;
  // What a kernel is shown may decide its values too.
  if (options.input_box) return toolkit::Fingerprint::unknown();
  for (const int axis : options.whole_axes) fingerprint.add(axis);
  if (options.granule) fingerprint.add(*options.granule);
  return fingerprint;
}

/// Gives a fold its extent, and returns the shape that the step's chunks tile.
Shape complete(Carry& carry, const std::vector<AnyArray>& inputs, Shape shape) {
  if (carry.axis < 0 || carry.axis >= shape.rank())
    throw UsageError(
        fmt::format("there is no axis {} to carry along in {}", carry.axis, to_string(shape)));
  if (!carry.folds) return shape;
  if (!carry.extent && !inputs.empty() && inputs[0].rank() == shape.rank())
    carry.extent = inputs[0].shape()[carry.axis];
  const std::int64_t runs = std::exchange(shape[carry.axis], carry.extent.value_or(0));
  if (runs < 1 || runs > shape[carry.axis])
    throw UsageError("a fold has one layer along its axis at least, and no more than its extent");
  size_of(shape, DType::uint8);
  return shape;
}

/// The default for `ChunkOptions::input_box`.
struct AlignedBox {
  Shape output_shape;
  std::vector<Shape> input_shapes;
  Index halo;

  Box operator()(const Box& output, int input) const {
    Box box = Box::whole(input_shapes[input]);
    const int shift = output.rank() - box.rank();
    for (int axis = std::max(0, -shift); axis < box.rank(); ++axis) {
      const int out = axis + shift;
      if (box.shape[axis] != output_shape[out]) continue;
      box.set(axis, output.origin[out] - halo[out], output.end(out) + halo[out]);
    }
    return box;
  }
};

}  // namespace

detail::Node detail::make_step(const std::vector<AnyArray>& inputs,
                               const std::vector<DType>& dtypes, ChunkOptions options,
                               MultiBlockKernel kernel) try {
  if (dtypes.empty()) throw UsageError("a step needs at least one output");
  const Shape shape = output_shape(inputs, options);
  for (const DType dtype : dtypes) size_of(shape, dtype);
  AlignedBox aligned{options.carry ? complete(*options.carry, inputs, shape) : shape,
                     {},
                     checked_halo(options.halo, shape.rank())};
  if (options.input_box && aligned.halo != Index::filled(shape.rank(), 0)) {
    throw UsageError("give a halo or an input_box, not both");
  }
  require_boundary_for(inputs, options.boundary);
  Node node{.name = options.name,
            .shape = shape,
            .dtype = dtypes[0],
            .runs_on = options.runs_on,
            .signature = signature_of(options.signature, aligned.halo),
            .fingerprint = fingerprint_of(options),
            .state = options.state};
  for (const AnyArray& input : with_tables(inputs, options.tables)) {
    node.inputs.push_back(input.node());
    aligned.input_shapes.push_back(input.shape());
  }
  node.depth = depth_after(node.inputs);
  const auto input_box = [aligned, own = options.input_box, first_table = std::ssize(inputs)](
                             const Box& output, int input) {
    if (input >= first_table) return Box::whole(aligned.input_shapes[input]);
    return own ? own(output, input) : aligned(output, input);
  };
  node.operation = Kernel{.input_box = input_box,
                          .boundary = options.boundary,
                          .granule = granule_of(options, shape),
                          .scratch = std::move(options.scratch),
                          .allocates = std::move(options.allocates),
                          .later_dtypes = {dtypes.begin() + 1, dtypes.end()},
                          .launch = std::move(kernel),
                          .carry = options.carry,
                          .has_whole_axes = !options.whole_axes.empty()};
  return node;
} catch (Error& error) {
  error.locate(options.name);
  throw;
}

int detail::depth_after(const std::vector<NodePtr>& inputs) {
  int deepest = 0;
  for (const NodePtr& input : inputs) deepest = std::max(deepest, input->depth);
  if (deepest < max_chain_steps) return deepest + 1;
  throw UsageError(
      fmt::format("a chain has at most {} steps; use iterate, or persist the array on the way",
                  max_chain_steps));
}

std::vector<detail::NodePtr> detail::outputs_of(const NodePtr& step,
                                                std::span<const DType> later_dtypes) {
  std::vector outputs{step};
  for (const DType dtype : later_dtypes) {
    const auto number = static_cast<int>(outputs.size());
    outputs.push_back(std::make_shared<const Node>(Node{.name = step->name,
                                                        .shape = step->shape,
                                                        .dtype = dtype,
                                                        .operation = LaterOutput{number},
                                                        .inputs = {step},
                                                        .signature = signature_of(number),
                                                        .depth = step->depth}));
  }
  return outputs;
}

Shape detail::granule_of(const ChunkOptions& options, const Shape& shape) {
  if (!options.granule && options.whole_axes.empty()) return {};
  const int rank = shape.rank();
  Shape granule = options.granule.value_or(Shape::filled(rank, 1));
  if (granule.rank() != rank ||
      std::ranges::any_of(granule, [](std::int64_t extent) { return extent < 1; })) {
    throw UsageError(fmt::format("the granule {} needs a positive extent for each axis of {}",
                                 to_string(granule), to_string(shape)));
  }
  for (int axis : options.whole_axes) {
    if (axis < -rank || axis >= rank) {
      throw UsageError(fmt::format("there is no axis {} in an array of {} axes", axis, rank));
    }
    if (axis < 0) axis += rank;
    granule[axis] = std::max<std::int64_t>(shape[axis], 1);
  }
  return granule;
}

Shape broadcast_shape(const std::vector<AnyArray>& arrays) {
  Shape shape;
  for (const AnyArray& array : arrays) shape = broadcast(shape, array.shape());
  return shape;
}

std::vector<AnyArray> map_blocks_to_many(const std::vector<AnyArray>& inputs,
                                         const std::vector<DType>& dtypes,
                                         const ChunkOptions& options, MultiBlockKernel kernel) {
  const auto step = std::make_shared<const detail::Node>(
      detail::make_step(inputs, dtypes, options, std::move(kernel)));
  std::vector<AnyArray> outputs;
  for (const detail::NodePtr& output : outputs_of(step, std::span(dtypes).subspan(1)))
    outputs.push_back(detail::with_default_metadata(AnyArray(output), inputs, options));
  return outputs;
}

AnyArray map_blocks(const std::vector<AnyArray>& inputs, DType dtype, const ChunkOptions& options,
                    BlockKernel kernel) {
  auto with_one = [kernel = std::move(kernel)](Chunk& chunk, std::span<const ConstBlock> in,
                                               std::span<const Block> out) {
    kernel(chunk, in, out[0]);
  };
  return map_blocks_to_many(inputs, {dtype}, options, std::move(with_one)).front();
}

AnyArray in_passes(const std::vector<AnyArray>& inputs, const PassesOptions& options,
                   BuildPasses build) {
  size_of(options.shape, options.dtype);
  detail::Node node{.name = options.name,
                    .shape = options.shape,
                    .dtype = options.dtype,
                    .operation = detail::InPasses{std::move(build)},
                    .runs_on = options.runs_on,
                    .signature = options.signature,
                    .fingerprint = detail::fingerprint_in(options)};
  for (const AnyArray& input : inputs) node.inputs.push_back(input.node());
  node.depth = detail::depth_after(node.inputs);
  return detail::with_unknown_axes(AnyArray(std::make_shared<const detail::Node>(std::move(node))),
                                   inputs);
}

AnyArray broadcast_to(const AnyArray& array, const Shape& shape) {
  if (array.shape() == shape) return array;
  if (broadcast(array.shape(), shape) != shape) {
    throw UsageError(fmt::format("the shape {} does not broadcast to {}", to_string(array.shape()),
                                 to_string(shape)));
  }
  const auto repeat = [](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
    detail::copy_strided(chunk.executor(), out, in[0].data,
                         toolkit::Operand::of(in[0], out.box.rank()).strides);
  };
  return map_blocks({array}, array.dtype(),
                    {.name = "broadcast",
                     .runs_on = RunsOn::any,
                     .shape = shape,
                     .fingerprint = toolkit::by_signature()},
                    repeat)
      .with_metadata(detail::broadcast_metadata(array.metadata(), shape));
}

void detail::require_boundary_for(const std::vector<AnyArray>& inputs, const Boundary& boundary) {
  const auto suits = [&](const AnyArray& input) { return input.rank() == boundary.rank; };
  if (boundary.rank && !inputs.empty() && std::ranges::none_of(inputs, suits)) {
    throw UsageError(fmt::format("the boundary has {} modes, but the array has {} axes",
                                 *boundary.rank, inputs[0].rank()));
  }
  for (const AnyArray& input : inputs) {
    if (!boundary.has_constant() || boundary.value == 0 || is_number(input.dtype())) continue;
    throw UsageError(
        fmt::format("the only constant boundary of {} is 0; choose that, or another mode",
                    to_string(input.dtype())));
  }
}

Index detail::checked_halo(const Halo& halo, int rank) {
  const Index widths(halo.expand(rank, "the halo"));
  for (const std::int64_t width : widths) {
    if (width < 0 || width > max_halo) {
      throw UsageError(fmt::format("a halo is 0 to {} elements, not {}", max_halo, width));
    }
  }
  return widths;
}

std::vector<AnyArray> detail::with_tables(std::vector<AnyArray> inputs,
                                          const std::vector<AnyArray>& tables) {
  inputs.insert(inputs.end(), tables.begin(), tables.end());
  return inputs;
}

void detail::require_views(const std::string& step, const char* role,
                           const std::vector<AnyArray>& arrays,
                           const std::vector<ViewType>& views) {
  if (arrays.size() != views.size()) {
    throw UsageError(
        fmt::format("{}: the kernel takes {} {} views, but was given {} arrays; the views of "
                    "inputs have const elements, and those of outputs do not",
                    step, views.size(), role, arrays.size()));
  }
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    locate_errors<UsageError>(
        [&] { return fmt::format("{}: {} {}", step, role, i); },
        [&] { require_view(arrays[i].dtype(), arrays[i].rank(), views[i].dtype, views[i].rank); });
  }
}

}  // namespace headrace
