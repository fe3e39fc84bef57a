#include <algorithm>

#include <fmt/format.h>

#include <headrace/detail/fill.hpp>
#include <headrace/error.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/reduction.hpp>

#include "default_metadata.hpp"
#include "node.hpp"

namespace headrace {
namespace {

constexpr std::int64_t max_halo = std::int64_t{1} << 30;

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

Shape granule_of(const ChunkOptions& options, const Shape& shape) {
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

toolkit::Fingerprint fingerprint_of(const ChunkOptions& options) {
  toolkit::Fingerprint fingerprint = detail::fingerprint_in(options);
  if (fingerprint.parts.empty()) return fingerprint;
  // What a kernel is shown may decide its values too.
  if (options.input_box) return toolkit::Fingerprint::unknown();
  for (const int axis : options.whole_axes) fingerprint.add(axis);
  if (options.granule) fingerprint.add(*options.granule);
  return fingerprint;
}

void require_valid(const Carry& carry, const std::vector<AnyArray>& inputs, Shape shape) {
  if (carry.axis < 0 || carry.axis >= shape.rank())
    throw UsageError(
        fmt::format("there is no axis {} to carry along in {}", carry.axis, to_string(shape)));
  if (!carry.folds) return;
  const std::int64_t runs = shape[carry.axis];
  if (!inputs.empty() && inputs[0].rank() == shape.rank())
    shape[carry.axis] = inputs[0].shape()[carry.axis];
  if (inputs.empty() || runs < 1 || runs > shape[carry.axis] ||
      std::ranges::any_of(inputs, [&](const AnyArray& input) { return input.shape() != shape; }))
    throw UsageError("the inputs of a fold have its own shape, but no fewer layers along its axis");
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

detail::Node make_step(const std::vector<AnyArray>& inputs, const std::vector<DType>& dtypes,
                       ChunkOptions options, MultiBlockKernel kernel) try {
  if (dtypes.empty()) throw UsageError("a step needs at least one output");
  const Shape shape = output_shape(inputs, options);
  for (const DType dtype : dtypes) size_of(shape, dtype);
  AlignedBox aligned{shape, {}, detail::checked_halo(options.halo, shape.rank())};
  if (options.input_box && aligned.halo != Index::filled(shape.rank(), 0)) {
    throw UsageError("give a halo or an input_box, not both");
  }
  detail::require_boundary_for(inputs, options.boundary);
  if (options.carry) require_valid(*options.carry, inputs, shape);
  detail::Node node{.name = options.name,
                    .shape = shape,
                    .dtype = dtypes[0],
                    .runs_on = options.runs_on,
                    .signature = signature_of(options.signature, aligned.halo),
                    .fingerprint = fingerprint_of(options)};
  for (const AnyArray& input : inputs) {
    node.inputs.push_back(input.node());
    aligned.input_shapes.push_back(input.shape());
  }
  const Shape granule = granule_of(options, shape);
  node.operation = detail::Kernel{
      .input_box = options.input_box ? std::move(options.input_box) : std::move(aligned),
      .boundary = options.boundary,
      .granule = granule,
      .scratch = std::move(options.scratch),
      .later_dtypes = {dtypes.begin() + 1, dtypes.end()},
      .launch = std::move(kernel),
      .carry = options.carry};
  return node;
} catch (Error& error) {
  error.locate(options.name);
  throw;
}

}  // namespace

Shape broadcast_shape(const std::vector<AnyArray>& arrays) {
  Shape shape;
  for (const AnyArray& array : arrays) shape = broadcast(shape, array.shape());
  return shape;
}

std::vector<AnyArray> map_blocks_to_many(const std::vector<AnyArray>& inputs,
                                         const std::vector<DType>& dtypes,
                                         const ChunkOptions& options, MultiBlockKernel kernel) {
  const auto step =
      std::make_shared<const detail::Node>(make_step(inputs, dtypes, options, std::move(kernel)));
  std::vector outputs{AnyArray(step)};
  for (int number = 1; number < std::ssize(dtypes); ++number) {
    outputs.emplace_back(
        std::make_shared<const detail::Node>(detail::Node{.name = step->name,
                                                          .shape = step->shape,
                                                          .dtype = dtypes[number],
                                                          .operation = detail::LaterOutput{number},
                                                          .inputs = {step},
                                                          .signature = signature_of(number)}));
  }
  for (AnyArray& output : outputs) output = detail::with_default_metadata(output, inputs, options);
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
  // Planning passes bare nodes, which do not know that they hold pairs.
  if (std::ranges::any_of(inputs, &AnyArray::pair_type)) {
    build = [inputs, untyped = std::move(build)](Passes& passes, std::vector<AnyArray> planned) {
      for (std::size_t i = 0; i < planned.size(); ++i)
        planned[i] = planned[i].with_elements_of(inputs[i]);
      return untyped(passes, planned);
    };
  }
  detail::Node node{.name = options.name,
                    .shape = options.shape,
                    .dtype = options.dtype,
                    .operation = detail::InPasses{std::move(build)},
                    .runs_on = options.runs_on,
                    .signature = options.signature,
                    .fingerprint = detail::fingerprint_in(options)};
  for (const AnyArray& input : inputs) node.inputs.push_back(input.node());
  return detail::with_unknown_axes(AnyArray(std::make_shared<const detail::Node>(std::move(node))),
                                   inputs);
}

detail::NodePtr detail::partials_of(const std::vector<AnyArray>& inputs, std::size_t count,
                                    std::span<const std::byte> identity, ReduceOptions options,
                                    BlockKernel kernel) {
  auto from_identity = [count, value = std::vector(identity.begin(), identity.end()),
                        kernel = std::move(kernel)](Chunk& chunk, std::span<const ConstBlock> in,
                                                    std::span<const Block> out) {
    fill(chunk.executor(), out[0].data, static_cast<std::int64_t>(count), value);
    kernel(chunk, in, out[0]);
  };
  Node node = make_step(inputs, {DType::uint8},
                        {.name = std::move(options.name),
                         .runs_on = options.runs_on,
                         .scratch = std::move(options.scratch),
                         .signature = std::move(options.signature),
                         .fingerprint = std::move(options.fingerprint)},
                        std::move(from_identity));
  node.operation = Reduce{*node.kernel(), static_cast<std::int64_t>(count * identity.size())};
  return std::make_shared<const Node>(std::move(node));
}

void detail::require_boundary_for(const std::vector<AnyArray>& inputs, const Boundary& boundary) {
  if (boundary.has_constant() && boundary.value != 0 &&
      std::ranges::any_of(inputs, &AnyArray::pair_type)) {
    throw UsageError("the only constant boundary of pairs is 0; choose that, or another mode");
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

void detail::require_inputs(std::size_t given, std::size_t taken) {
  if (given == taken) return;
  throw UsageError(
      fmt::format("the kernel takes {} input views, but was given {} arrays", taken, given));
}

}  // namespace headrace
