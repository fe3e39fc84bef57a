#include "default_metadata.hpp"

namespace headrace::detail {

Metadata broadcast_metadata(Metadata metadata, const Shape& shape) {
  if (metadata.rank() > shape.rank()) return metadata.reshape(shape);
  while (metadata.rank() < shape.rank())
    metadata.insert(0, shape[shape.rank() - metadata.rank() - 1]);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (metadata.axes[axis].length != shape[axis]) metadata.drop(axis).insert(axis, shape[axis]);
  }
  return metadata;
}

AnyArray with_default_metadata(const AnyArray& result, const std::vector<AnyArray>& inputs,
                               const ChunkOptions& options) {
  if (inputs.empty() || !inputs[0].has_metadata() || options.input_box)
    return with_unknown_axes(result, inputs);
  const Shape& shape = result.shape();
  Metadata metadata = broadcast_metadata(inputs[0].metadata(), shape);
  const auto replace = [&](int axis) { metadata.drop(axis).insert(axis, shape[axis]); };
  for (const int axis : options.whole_axes) replace(axis < 0 ? axis + shape.rank() : axis);
  for (int axis = 0; axis < shape.rank() && options.granule; ++axis) {
    if ((*options.granule)[axis] > 1) replace(axis);
  }
  return result.with_metadata(metadata.compute(Meaning::changed));
}

AnyArray with_unknown_axes(const AnyArray& result, const std::vector<AnyArray>& inputs) {
  if (inputs.empty() || !inputs[0].has_metadata()) return result;
  return result.with_metadata(
      inputs[0].metadata().reshape(result.shape()).compute(Meaning::changed));
}

}  // namespace headrace::detail
