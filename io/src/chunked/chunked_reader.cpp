#include "chunked_reader.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>

namespace headrace::io {

Layout ChunkedReader::layout_of(const ChunkFormat& format,
                                std::optional<std::int64_t> encoded_bytes) {
  const bool has_filters = !format.filters.empty();
  return {.storage_chunk = format.storage_chunk,
          .decoded_whole = has_filters,
          .scratch_bytes = has_filters ? codecs::Pipeline::scratch_bytes(format.plain_bytes()) : 0,
          .device_costs = codecs::Pipeline(format.filters, format.plain_bytes())
                              .device_costs(format.element_bytes, encoded_bytes)};
}

ChunkedReader::ChunkedReader(ChunkFormat format)
    : format_(std::move(format)), pipeline_(format_.filters, format_.plain_bytes()) {}

template <class Body>
void ChunkedReader::for_each_placement(const Region& region, std::byte* to, const Index& to_strides,
                                       const Body& body) const {
  const Shape& unit = format_.storage_chunk;
  const Index unit_strides =
      row_major_strides(format_.in_stored_order(unit), format_.element_bytes);
  const Index steps = format_.in_stored_order(region.step);
  Index from_strides = unit_strides;
  for (int axis = 0; axis < unit.rank(); ++axis) from_strides[axis] *= steps[axis];

  region.for_each_part(unit, [&](const Box& part) {
    Index position = unit;
    Index within = unit;
    Placement placement{to,
                        {format_.in_stored_order(part.shape), format_.in_stored_order(to_strides),
                         from_strides, format_.element_bytes},
                        0};
    for (int axis = 0; axis < unit.rank(); ++axis) {
      const std::int64_t first = region.start[axis] + part.origin[axis] * region.step[axis];
      position[axis] = first / unit[axis];
      within[axis] = first % unit[axis];
      placement.to += part.origin[axis] * to_strides[axis];
    }
    placement.within = std::inner_product(unit_strides.begin(), unit_strides.end(),
                                          format_.in_stored_order(within).begin(), std::int64_t{0});
    body(position, placement, part.shape);
  });
}

void ChunkedReader::read(const Region& region, std::byte* to, const Index& to_strides,
                         std::span<std::byte> scratch) const {
  const auto read_or_fill = [&](const Index& position, const Placement& placement,
                                const Shape& shape) {
    if (read_part(position, placement, scratch)) return;
    toolkit::Runs(shape, to_strides, Index::filled(shape.rank(), 0), format_.element_bytes)
        .copy(placement.to, format_.fill.data());
  };
  for_each_placement(region, to, to_strides, read_or_fill);
}

bool ChunkedReader::add_to_batch(const Region& region, std::byte* to, const Index& to_strides,
                                 std::span<std::byte> scratch, BatchWriter& batch) const {
  // A storage chunk without filters asks for no scratch, and makes do with the thread's.
  const codecs::MutableBytes room = format_.filters.empty() ? scratch : pipeline_.entrance(scratch);
  if (!layout().device_costs || std::ssize(room) < format_.plain_bytes() + 2 * detail::page_bytes)
    return false;
  std::vector<Index> positions;
  std::vector<Placement> placements;
  for_each_placement(
      region, to, to_strides,
      [&](const Index& position, const Placement& placement, const Shape& /*shape*/) {
        positions.push_back(position);
        placements.push_back(placement);
      });
  for (std::size_t done = 0; done < positions.size();) {
    for (const auto& encoded : get_for_batch(std::span(positions).subspan(done), room, batch)) {
      const std::int64_t bytes = format_.plain_bytes_at(positions[done]);
      const Placement& placement = placements[done++];
      if (encoded) {
        batch.place(pipeline_.add_tasks(encoded->bytes, encoded->skipped, batch, bytes), placement);
      } else {
        batch.place_absent(format_.fill, bytes, placement);
      }
    }
  }
  return true;
}

bool ChunkedReader::read_part(const Index& position, const Placement& placement,
                              std::span<std::byte> scratch) const try {
  const auto& [to, runs, within] = placement;
  const std::optional<Encoded> encoded = get(position, pipeline_.entrance(scratch));
  if (!encoded) return false;
  const bool all_in_one_run = runs.bytes == format_.plain_bytes();
  const codecs::Bytes plain =
      pipeline_.decode(encoded->bytes, encoded->skipped, scratch, all_in_one_run ? to : nullptr,
                       format_.plain_bytes_at(position));
  if (plain.data() != to) runs.copy(to, plain.data() + within);
  return true;
} catch (Error& error) {
  error.locate("could not decode the storage chunk at " + to_string(format_.origin_of(position)));
  throw;
}

void ChunkedReader::require_room(std::uint64_t encoded_bytes) const {
  const std::int64_t plain = format_.plain_bytes();
  if (std::cmp_less_equal(encoded_bytes, format_.filters.empty() ? plain : codecs::room_for(plain)))
    return;
  throw IoError(fmt::format("it is said to take {} bytes, for {} of data", encoded_bytes, plain));
}

}  // namespace headrace::io
