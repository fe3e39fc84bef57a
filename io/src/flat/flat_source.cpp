#include "flat_source.hpp"

#include <algorithm>

#include <headrace/signature.hpp>

#include "input_file.hpp"

namespace headrace::flat {
namespace {

Index reversed(const Index& index) {
  Index result;
  for (int axis = index.rank() - 1; axis >= 0; --axis) result.push_back(index[axis]);
  return result;
}

/// The planner takes runs to go along the last axes. This tells it of a file whose go along the
/// first.
Shape column_run(Shape shape) {
  std::int64_t elements = 1 << 12;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = std::clamp<std::int64_t>(shape[axis], 1, elements);
    elements /= shape[axis];
  }
  return shape;
}

class FlatReader final : public io::ArrayReader {
 public:
  FlatReader(io::InputFile file, const RawFormat& format, bool column_major)
      : file_(std::move(file)), format_(format), column_major_(column_major) {}

  [[nodiscard]] Layout layout() const override {
    return {.storage_chunk = column_major_ ? column_run(format_.shape) : Shape{}};
  }

  void read(const io::Region& region, std::byte* to, std::span<std::byte> scratch) const override {
    const auto in_file_order = [&](const Index& index) {
      return column_major_ ? reversed(index) : index;
    };
    const std::int64_t item = size_of(format_.dtype);
    Index strides = row_major_strides(in_file_order(format_.shape), item);
    if (strides.rank() > 0) strides[0] += format_.gap;
    std::int64_t offset = format_.offset + format_.gap;
    for (int axis = 0; axis < strides.rank(); ++axis) {
      offset += in_file_order(region.start)[axis] * strides[axis];
      strides[axis] *= in_file_order(region.step)[axis];
    }
    file_.open()->reader.read({in_file_order(region.count),
                               in_file_order(row_major_strides(region.count, item)), strides, item},
                              to, offset, scratch);
  }

  [[nodiscard]] Detached detached() const override {
    return {std::make_unique<FlatReader>(io::InputFile(file_.stamp()), format_, column_major_)};
  }

 private:
  io::InputFile file_;
  RawFormat format_;
  bool column_major_;
};

}  // namespace

io::StoredSourcePtr flat_source(const std::filesystem::path& path, detail::Descriptor file,
                                const RawFormat& format, bool column_major,
                                std::string_view slices) {
  const io::Stamp stamp(path);
  const auto signature = [=](const std::string& selection) {
    return signature_of(stamp.signature(), selection, format.shape, format.big_endian,
                        format.offset, column_major) +
           (format.gap > 0 ? signature_of(format.gap) : "");
  };
  return std::make_shared<io::StoredSource>(
      io::StoredArray{
          .name = path,
          .dtype = format.dtype,
          .big_endian = format.big_endian,
          .metadata = Metadata(format.shape),
          .reader = std::make_unique<FlatReader>(
              io::InputFile(stamp, io::OpenFile::lasting(std::move(file))), format, column_major),
          .stamps = {stamp},
          .signature = signature},
      slices);
}

}  // namespace headrace::flat
