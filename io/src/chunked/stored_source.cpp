#include "stored_source.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/error.hpp>

#include "byte_order.hpp"

namespace headrace::io {

namespace {

void reverse_along(const Block& block, int axis) {
  const std::int64_t step = row_major_strides(block.box.shape, size_of(block.dtype))[axis];
  const std::int64_t line = step * block.box.shape[axis];
  for (std::byte* first = block.data; first < block.data + block.bytes(); first += line) {
    for (std::byte *low = first, *high = first + line - step; low < high; low += step, high -= step)
      std::swap_ranges(low, low + step, high);
  }
}

}  // namespace

class StoredSource::Decoder final : public DeviceDecoder {
 public:
  Decoder(const StoredSource& source, const Block& buffer)
      : source_(source),
        buffer_(buffer),
        batches_(static_cast<int>(size_of(buffer.dtype)), source.array_.big_endian) {}

  bool upload(const Box& box, Uploader& uploader, std::span<std::byte> scratch) override try {
    const Region region = source_.selection_.region_of(box);
    const Index strides = row_major_strides(buffer_.box.shape, size_of(buffer_.dtype));
    Index stored_strides = Index::filled(region.count.rank(), 0);
    std::byte* to = buffer_.address_of(box.origin);
    for (int axis = 0; axis < box.rank(); ++axis) {
      const bool reversed = source_.selection_.is_reversed(axis);
      if (reversed) to += (box.shape[axis] - 1) * strides[axis];
      if (const std::optional<int> stored = source_.selection_.stored_axis(axis))
        stored_strides[*stored] = reversed ? -strides[axis] : strides[axis];
    }

    BatchWriter batch(batches_, uploader);
    if (!source_.array_.reader->add_to_batch(region, to, stored_strides, scratch, batch))
      return false;
    batch.flush();
    return true;
  } catch (const IoError&) {
    return false;
  }

  const std::uint32_t* finish(Uploader& uploader) override { return batches_.finish(uploader); }
  void launch(CudaStream stream) const override { batches_.launch(stream); }

 private:
  const StoredSource& source_;
  Block buffer_;
  device_codecs::BatchList batches_;
};

StoredSource::StoredSource(StoredArray array, std::string_view slices)
    : StoredSource(Selection(array.metadata.shape(), slices), array, slices) {}

StoredSource::StoredSource(const Selection& selection, StoredArray& array, std::string_view slices)
    : Source(slices.empty() ? array.name : fmt::format("{}[{}]", array.name, slices),
             selection.shape(), array.dtype),
      array_(std::move(array)),
      selection_(selection),
      metadata_(selection.of(array_.metadata)) {}

Layout StoredSource::layout() const {
  Layout layout = selection_.layout(array_.reader->layout());
  // Only the host makes a bool of any byte, or swaps the halves of an element apart.
  if (dtype() == DType::boolean || (is_complex(dtype()) && array_.big_endian))
    layout.device_costs.reset();
  return layout;
}

void StoredSource::read(const Block& piece, std::span<std::byte> scratch) const {
  array_.reader->read(selection_.region_of(piece.box), piece.data, scratch);
  make_native(piece, array_.big_endian);
  for (int axis = 0; axis < piece.box.rank(); ++axis) {
    if (selection_.is_reversed(axis)) reverse_along(piece, axis);
  }
}

std::string StoredSource::signature() const { return array_.signature(selection_.signature()); }

void StoredSource::verify() const {
  for (const Stamp& stamp : array_.stamps)
    array_.opens_by_name ? stamp.verify_by_name() : stamp.verify();
}

std::unique_ptr<DeviceDecoder> StoredSource::device_decoder(const Block& buffer) const {
  return std::make_unique<Decoder>(*this, buffer);
}

}  // namespace headrace::io
