#include "record_reader.hpp"

#include <algorithm>
#include <cstring>

#include <headrace/detail/host_memory.hpp>
#include <headrace/units.hpp>

namespace headrace::io {
namespace {

using Field = RecordSelection::Field;

/// So many records stay in a core's cache between being read and being taken apart.
constexpr std::int64_t tile_bytes = 512 * KiB;

/// Returns whole rows and planes of a shape, as far as so many elements go.
Shape tile_within(Shape shape, std::int64_t elements) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const std::int64_t extent = std::clamp<std::int64_t>(shape[axis], 1, elements);
    elements = extent == shape[axis] ? elements / extent : 1;
    shape[axis] = extent;
  }
  return shape;
}

void make_field_native(const Field& field, std::byte* records, std::int64_t count,
                       std::int64_t record_bytes) {
  const bool is_bool = field.dtype == DType::boolean;
  if (!field.big_endian && !is_bool) return;
  const std::int64_t width = size_of(field.dtype) / (is_complex(field.dtype) ? 2 : 1);
  for (std::int64_t i = 0; i < count; ++i) {
    std::byte* word = records + i * record_bytes + field.from;
    for (const std::byte* end = word + field.count * size_of(field.dtype); word < end;
         word += width) {
      if (is_bool) *word = static_cast<std::byte>(*word != std::byte{});
      std::reverse(word, word + width);
    }
  }
}

class RecordReader final : public ArrayReader {
 public:
  RecordReader(std::unique_ptr<ArrayReader> records, RecordSelection selection)
      : records_(std::move(records)),
        selection_(std::move(selection)),
        stored_(records_->layout()) {}

  [[nodiscard]] Layout layout() const override {
    Layout layout = stored_;
    for (const std::int64_t extent : selection_.extents) {
      if (layout.storage_chunk.rank() > 0) layout.storage_chunk.push_back(extent);
      if (layout.offset.rank() > 0) layout.offset.push_back(0);
    }
    layout.scratch_bytes = least_buffer_bytes() + least_scratch_bytes();
    layout.device_costs.reset();
    return layout;
  }

  void read(const Region& region, std::byte* to, std::span<std::byte> scratch) const override {
    const std::int64_t spare = std::ssize(scratch) - least_scratch_bytes();
    const std::int64_t buffer_bytes =
        std::max(least_buffer_bytes(),
                 std::min(tile_bytes, spare / 2) / detail::page_bytes * detail::page_bytes);
    const int rank = region.count.rank() - selection_.extents.rank();
    const Region rows = region.leading(rank);

    // A tile is one storage chunk if that is decoded whole, and otherwise what the buffer holds.
    const bool follows_chunks = stored_.decoded_whole && stored_.storage_chunk.rank() > 0;
    const Region counted = follows_chunks ? rows : Region::of(Box::whole(rows.count));
    const Shape unit = follows_chunks
                           ? stored_.storage_chunk
                           : tile_within(rows.count, buffer_bytes / selection_.record_bytes);
    if (is_struct(selection_.dtype)) std::memset(to, 0, size_of(region.count, selection_.dtype));
    counted.for_each_part(unit, [&](const Box& tile) {
      records_->read(rows.part(tile), scratch.data(), scratch.subspan(buffer_bytes));
      for (const Field& field : selection_.fields) {
        make_field_native(field, scratch.data(), tile.size(), selection_.record_bytes);
        copy_field(field, region, tile, scratch.data(), to);
      }
    });
  }

  [[nodiscard]] Detached detached() const override {
    Detached records = records_->detached();
    if (records.reader) records.reader = record_reader(std::move(records.reader), selection_);
    return records;
  }

 private:
  [[nodiscard]] std::int64_t least_buffer_bytes() const {
    const std::int64_t records = stored_.decoded_whole ? stored_.storage_chunk.product() : 1;
    return round_up(records * selection_.record_bytes, detail::page_bytes);
  }

  [[nodiscard]] std::int64_t least_scratch_bytes() const {
    return std::max(stored_.scratch_bytes, 3 * detail::page_bytes);
  }

  void copy_field(const Field& field, const Region& region, const Box& tile, const std::byte* from,
                  std::byte* to) const {
    const std::int64_t item = size_of(field.dtype);
    const Index to_strides = row_major_strides(region.count, size_of(selection_.dtype));
    for (int axis = 0; axis < tile.rank(); ++axis) to += tile.origin[axis] * to_strides[axis];

    Shape shape = tile.shape;
    Index from_strides = row_major_strides(shape, selection_.record_bytes);
    for (const std::int64_t stride : row_major_strides(selection_.extents, item)) {
      const int axis = shape.rank();
      from += region.start[axis] * stride;
      from_strides.push_back(region.step[axis] * stride);
      shape.push_back(region.count[axis]);
    }
    const std::int64_t bytes = selection_.extents.rank() > 0 ? item : item * field.count;
    toolkit::Runs(shape, to_strides, from_strides, bytes).copy(to + field.to, from + field.from);
  }

  std::unique_ptr<ArrayReader> records_;
  RecordSelection selection_;
  Layout stored_;
};

}  // namespace

std::unique_ptr<ArrayReader> record_reader(std::unique_ptr<ArrayReader> records,
                                           RecordSelection selection) {
  return std::make_unique<RecordReader>(std::move(records), std::move(selection));
}

}  // namespace headrace::io
