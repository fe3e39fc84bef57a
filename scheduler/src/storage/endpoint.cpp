#include "endpoint.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/boundary.hpp>
#include <headrace/error.hpp>
#include <headrace/toolkit/grid.hpp>
#include <headrace/toolkit/runs.hpp>

namespace headrace::detail {

Endpoint::Endpoint(const std::string& owner, const Layout& asked, const Shape& array, DType type)
    : shape(array), dtype(type), layout(asked) {
  const int rank = shape.rank();
  if (layout.offset.rank() == 0) layout.offset = Index::filled(rank, 0);
  const Shape& unit = layout.storage_chunk;
  const bool positive = std::ranges::all_of(unit, [](std::int64_t extent) { return extent > 0; });
  if (!positive || (chunked() && unit.rank() != rank) || layout.offset.rank() != rank) {
    throw UsageError(
        fmt::format("{}: a storage chunk of {} at {} does not suit an array of {} axes", owner,
                    to_string(unit), to_string(layout.offset), rank));
  }
  layout.decoded_whole = layout.decoded_whole && chunked();
  // A device that is given no memory for a storage chunk can do nothing with it.
  if (!chunked() || shape.product() == 0 ||
      (layout.device_costs && layout.device_costs->device_bytes <= 0))
    layout.device_costs.reset();
}

Endpoint::Endpoint(const Source& source)
    : Endpoint(source.name(), source.layout(), source.shape(), source.dtype()) {
  if (!layout.device_costs || layout.decoded_whole) return;
  // A storage chunk that is one run of the array is read into its place, and leaves a device no
  // work.
  const Shape unit = clipped_storage_chunk();
  if (toolkit::Runs::between(shape, unit, unit, dtype).counts.rank() == 0)
    layout.device_costs.reset();
}

Endpoint::Endpoint(const Sink& sink, const Layout& asked, const Shape& array, DType type)
    : Endpoint(sink.name(), asked, array, type) {
  if (!layout.decoded_whole) layout.device_costs.reset();
  if (layout.decoded_whole && layout.offset != Index::filled(shape.rank(), 0)) {
    throw UsageError(sink.name() + ": storage chunks that are written whole take no offset");
  }
}

Box Endpoint::covering(const Box& box) const {
  Box cover = box;
  for (int axis = 0; axis < layout.storage_chunk.rank(); ++axis) {
    const std::int64_t unit = layout.storage_chunk[axis];
    const std::int64_t offset = layout.offset[axis];
    cover.set(axis, box.origin[axis] - modulo(box.origin[axis] + offset, unit),
              box.end(axis) + modulo(-box.end(axis) - offset, unit));
  }
  return intersection(cover, Box::whole(shape));
}

std::int64_t Endpoint::touched_by(const Box& box) const {
  return chunked() ? Grid(box, layout.storage_chunk, layout.offset).size() : 1;
}

std::int64_t Endpoint::cut_by(const Box& box) const {
  const Box cover = covering(box);
  if (cover == box) return 0;
  Shape inner = Grid(box, layout.storage_chunk, layout.offset).counts();
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (cover.origin[axis] < box.origin[axis]) --inner[axis];
    if (cover.end(axis) > box.end(axis) && inner[axis] > 0) --inner[axis];
  }
  return touched_by(box) - inner.product();
}

std::int64_t Endpoint::device_bytes_for(const Box& box, std::int64_t DeviceCosts::* kind) const {
  return touched_by(box) * layout.device_costs.value_or(DeviceCosts{}).*kind;
}

void Endpoint::shrink_storage_chunk(int halvings) {
  for (int time = 0; time < halvings && layout.may_shrink && chunked(); ++time) {
    layout.device_costs.reset();
    Shape& unit = layout.storage_chunk;
    const auto longest = static_cast<int>(std::ranges::max_element(unit) - unit.begin());
    unit[longest] = ceil_div(unit[longest], 2);
  }
}

Shape Endpoint::clipped_storage_chunk() const {
  return intersection(Box::whole(layout.storage_chunk), Box::whole(shape)).shape;
}

std::int64_t Endpoint::buffer_bytes() const {
  return layout.decoded_whole ? size_of(clipped_storage_chunk(), dtype) : 0;
}

}  // namespace headrace::detail
