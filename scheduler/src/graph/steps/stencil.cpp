#include <algorithm>

#include <fmt/format.h>

#include <headrace/align.hpp>
#include <headrace/detail/locate_errors.hpp>
#include <headrace/detail/stencil_kernel.hpp>

#include "graph/node.hpp"

namespace headrace::detail {
namespace {

/// A boundary has a mode for each of the fields' axes, so a side array needs all of those.
AnyArray with_rank_of(const Shape& shape, const AnyArray& side, std::size_t number) {
  Shape own = Shape::filled(shape.rank(), 1);
  bool broadcasts = side.rank() <= shape.rank();
  for (int axis = shape.rank() - side.rank(), from = 0; broadcasts && from < side.rank(); ++axis) {
    own[axis] = side.shape()[from++];
    broadcasts = own[axis] == 1 || own[axis] == shape[axis];
  }
  if (broadcasts) return broadcast_to(side, own);
  throw UsageError(fmt::format("side array {} has the shape {}, which does not broadcast to {}",
                               number, to_string(side.shape()), to_string(shape)));
}

}  // namespace

Margins checked_margins(const std::string& step, const Reach& reach, int rank) try {
  return {checked_halo(reach.before, rank), checked_halo(reach.after, rank)};
} catch (Error& error) {
  error.locate(step);
  throw;
}

std::vector<AnyArray> fields_and_sides(const std::string& step, std::vector<AnyArray> fields,
                                       const std::vector<AnyArray>& sides, int rank) try {
  const std::size_t count = fields.size();
  std::vector<AnyArray> arrays = align(with_tables(std::move(fields), sides));
  const Shape shape = arrays[0].shape();
  require_view(arrays[0].dtype(), shape.rank(), arrays[0].dtype(), rank);
  for (std::size_t i = 1; i < arrays.size(); ++i) {
    if (i >= count) {
      arrays[i] = with_rank_of(shape, arrays[i], i - count);
    } else if (arrays[i].shape() != shape) {
      throw UsageError(fmt::format("field {} has the shape {}, but field 0 has {}", i,
                                   to_string(arrays[i].shape()), to_string(shape)));
    }
  }
  return arrays;
} catch (Error& error) {
  error.locate(step);
  throw;
}

Box with_margins(Box box, const Margins& margins) {
  for (int axis = 0; axis < box.rank(); ++axis)
    box.set(axis, box.origin[axis] - margins.before[axis], box.end(axis) + margins.after[axis]);
  return box;
}

WindowLimits limits_of(const Margins& margins) {
  WindowLimits limits{};
  std::ranges::copy(margins.before, limits.before);
  std::ranges::transform(margins.before, margins.after, limits.span, std::plus{});
  return limits;
}

Index broadcast_strides(const Box& block) {
  Index strides = row_major_strides(block.shape);
  for (int axis = 0; axis < block.rank(); ++axis) {
    if (block.shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

const std::byte* broadcast_address(const ConstBlock& block, Index position) {
  for (int axis = 0; axis < block.box.rank(); ++axis) {
    if (block.box.shape[axis] == 1) position[axis] = block.box.origin[axis];
  }
  return block.address_of(position);
}

ErrorReporter<bool> overreach_reporter(const Executor& executor, const Margins& margins) {
  return {
      executor, [margins](bool /*overreach*/) {
        const auto& [before, after] = margins;
        throw KernelError(fmt::format(
            "the kernel reads past its halo of {}; give the step a halo that is as wide as the "
            "furthest neighbour on each axis",
            before == after ? to_string(before)
                            : to_string(before) + " before and " + to_string(after) + " after"));
      }};
}

ErrorReporter<Misfit> misfit_reporter(const Executor& executor, const Box& output,
                                      const Box& part) {
  return {
      executor, [output, first = output.offset_of(part.origin)](const Misfit& misfit) {
        throw ValueError(fmt::format(
            "the value {} at {} does not fit the state's {}; clip it in the kernel, or give the "
            "state a wider type",
            misfit.value, to_string(position_in(output, first + misfit.offset)),
            to_string(misfit.dtype)));
      }};
}

}  // namespace headrace::detail
