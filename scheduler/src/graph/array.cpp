#include <algorithm>

#include <headrace/array.hpp>
#include <headrace/detail/assembly.hpp>
#include <headrace/error.hpp>
#include <headrace/metadata.hpp>

#include "node.hpp"

namespace headrace {
namespace {

bool says_nothing(const Metadata& metadata) {
  const auto is_anonymous = [](const Axis& axis) {
    return axis.name.empty() && !axis.unlimited && axis.spacing.empty() && axis.attributes.empty();
  };
  return metadata.name.empty() && metadata.variables.empty() && metadata.attributes.empty() &&
         metadata.global_attributes.empty() && metadata.columns.empty() &&
         std::ranges::all_of(metadata.axes, is_anonymous);
}

bool suits(const Variable& variable, const Shape& shape) {
  const auto fits = [&](const Variable::Dimension& dimension) {
    if (!dimension.axis) return variable.role != Variable::Role::coordinate;
    return *dimension.axis >= 0 && *dimension.axis < shape.rank() &&
           dimension.length == shape[*dimension.axis] + (variable.holds_edges ? 1 : 0);
  };
  const bool is_list = variable.dimensions.size() == 1;
  return variable.read && std::ranges::all_of(variable.dimensions, fits) &&
         (is_list || (variable.role != Variable::Role::coordinate && !variable.holds_edges));
}

bool suits(const std::vector<Column>& columns, const AnyArray& array) {
  std::int64_t end = 0;
  for (const Column& column : columns) {
    if (column.offset != end || !is_number(column.dtype) || array.rank() != 1) return false;
    end += size_of(column.dtype);
  }
  return columns.empty() || (is_struct(array.dtype()) && end == size_of(array.dtype()));
}

}  // namespace

AnyArray::AnyArray(std::shared_ptr<const Source> source) {
  if (!source) throw UsageError("an array needs a source, but was given a null pointer");
  size_of(source->shape(), source->dtype());
  node_ =
      std::make_shared<detail::Node>(detail::Node{.name = source->name(),
                                                  .shape = source->shape(),
                                                  .dtype = source->dtype(),
                                                  .operation = detail::Read{std::move(source)}});
  *this = with_metadata(node_->source()->metadata());
}

Metadata AnyArray::metadata() const { return metadata_ ? *metadata_ : Metadata(shape()); }

AnyArray AnyArray::with_metadata(const Metadata& metadata) const {
  if (metadata.shape() != shape()) {
    throw UsageError("the metadata is of the shape " + to_string(metadata.shape()) +
                     ", but the array is of " + to_string(shape()));
  }
  for (const Variable& variable : metadata.variables) {
    if (suits(variable, shape())) continue;
    throw UsageError("the variable " + variable.name + " of " + to_string(variable.shape()) +
                     " does not suit an array of " + to_string(shape()));
  }
  if (!suits(metadata.columns, *this))
    throw UsageError(
        "the columns of a table are numbers that fill the structs of one axis, in order");
  AnyArray array = *this;
  array.metadata_ = says_nothing(metadata) ? nullptr : std::make_shared<const Metadata>(metadata);
  return array;
}

int AnyArray::axis(std::string_view name) const { return metadata().axis(name); }

const Shape& AnyArray::shape() const { return node_->shape; }

DType AnyArray::dtype() const { return node_->dtype; }

void toolkit::require_numbers(std::string_view step, const AnyArray& array) {
  if (is_number(array.dtype())) return;
  throw UsageError(std::string(step) + ": it takes real numbers, but the array holds " +
                   to_string(array.dtype()) + "; map it to those first");
}

AnyArray detail::with_elements(AnyArray array, DType dtype) {
  require_view(array.dtype(), any_rank, dtype, any_rank);
  if (array.dtype() == dtype) return array;
  const auto copy = [](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
    assemble(chunk.executor(), out, in[0], out.box);
  };
  const ChunkOptions options{
      .name = reinterpretation, .runs_on = RunsOn::any, .fingerprint = by_signature()};
  return map_blocks({array}, dtype, options, copy).with_metadata(array.metadata());
}

}  // namespace headrace
