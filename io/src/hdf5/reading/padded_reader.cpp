#include <vector>

#include <headrace/host_array.hpp>
#include <headrace/toolkit/runs.hpp>

#include "byte_order.hpp"
#include "dataset_reader.hpp"
#include "hdf5/netcdf.hpp"

namespace headrace::hdf5 {
namespace {

class PaddedReader final : public io::ArrayReader {
 public:
  PaddedReader(std::unique_ptr<io::ArrayReader> stored, const Dataset& dataset,
               const Encoding& encoding)
      : stored_(std::move(stored)),
        extents_(Box::whole(dataset.shape())),
        dtype_(encoding.dtype),
        fill_(std::vector{fill_of(dataset)}, dtype_) {
    // Swapping the bytes again gives the stored order.
    io::make_native({fill_.bytes().data(), dtype_, Box::whole({1})}, encoding.big_endian);
  }

  [[nodiscard]] Layout layout() const override { return stored_->layout(); }

  void read(const io::Region& region, std::byte* to, std::span<std::byte> scratch) const override {
    const std::optional<Box> share = region.share_in(extents_);
    if (share && share->shape == region.count) return stored_->read(region, to, scratch);

    const Block all{to, dtype_, Box::whole(region.count)};
    const std::int64_t item = size_of(dtype_);
    toolkit::Runs(region.count, row_major_strides(region.count, item),
                  Index::filled(region.count.rank(), 0), item)
        .copy(to, fill_.bytes().data());
    if (!share) return;
    std::vector<std::byte> part(size_of(share->shape, dtype_));
    stored_->read({region.start, region.step, share->shape}, part.data(), scratch);
    copy_box(all, {part.data(), dtype_, *share}, *share);
  }

  [[nodiscard]] bool add_to_batch(const io::Region& region, std::byte* to, const Index& to_strides,
                                  std::span<std::byte> scratch,
                                  io::BatchWriter& batch) const override {
    const std::optional<Box> share = region.share_in(extents_);
    return share && share->shape == region.count &&
           stored_->add_to_batch(region, to, to_strides, scratch, batch);
  }

 private:
  std::unique_ptr<io::ArrayReader> stored_;
  Box extents_;
  DType dtype_;
  HostArray fill_;
};

}  // namespace

std::unique_ptr<io::ArrayReader> padded_reader(std::unique_ptr<io::ArrayReader> stored,
                                               const Dataset& dataset, const Encoding& encoding) {
  return std::make_unique<PaddedReader>(std::move(stored), dataset, encoding);
}

}  // namespace headrace::hdf5
