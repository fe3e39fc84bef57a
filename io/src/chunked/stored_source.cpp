#include "stored_source.hpp"

#include <headrace/error.hpp>

#include "byte_order.hpp"

namespace headrace::io {

class StoredSource::Decoder final : public DeviceDecoder {
 public:
  Decoder(const StoredSource& source, const Block& buffer)
      : source_(source),
        buffer_(buffer),
        batches_(static_cast<int>(size_of(buffer.dtype)), source.big_endian_) {}

  bool upload(const Box& box, Uploader& uploader, std::span<std::byte> scratch) override try {
    const Region region = source_.selection_.region_of(box);
    const Index strides = row_major_strides(buffer_.box.shape, size_of(buffer_.dtype));
    Index stored_strides = Index::filled(region.count.rank(), 0);
    for (int axis = 0; axis < box.rank(); ++axis)
      stored_strides[source_.selection_.stored_axis(axis)] = strides[axis];
    BatchWriter batch(batches_, uploader);
    if (!source_.reader().add_to_batch(region, buffer_.address_of(box.origin), stored_strides,
                                       scratch, batch))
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

Layout StoredSource::layout() const {
  Layout layout = selection_.layout(reader().layout());
  // Only the host makes a bool of any byte.
  if (dtype() == DType::boolean) layout.device_costs.reset();
  return layout;
}

void StoredSource::read(const Block& piece, std::span<std::byte> scratch) const {
  reader().read(selection_.region_of(piece.box), piece.data, scratch);
  make_native(piece, big_endian_);
}

std::unique_ptr<DeviceDecoder> StoredSource::device_decoder(const Block& buffer) const {
  return std::make_unique<Decoder>(*this, buffer);
}

}  // namespace headrace::io
