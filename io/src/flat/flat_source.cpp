#include "flat_source.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/detail/file/reader.hpp>
#include <headrace/signature.hpp>

#include "byte_order.hpp"
#include "selection.hpp"
#include "stamp.hpp"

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

class FlatSource final : public Source {
 public:
  FlatSource(std::string name, io::Stamp stamp, detail::Descriptor file, const Contents& contents,
             const io::Selection& selection)
      : Source(std::move(name), selection.shape(), contents.format.dtype),
        stamp_(std::move(stamp)),
        contents_(contents),
        selection_(selection),
        descriptor_(std::move(file)),
        file_(descriptor_.number()) {}

  [[nodiscard]] Layout layout() const override {
    if (!contents_.column_major) return {};
    return selection_.layout({.storage_chunk = column_run(contents_.format.shape)});
  }

  void read(const Block& piece, std::span<std::byte> scratch) const override {
    const auto in_file_order = [&](const Index& index) {
      return contents_.column_major ? reversed(index) : index;
    };
    const io::Region region = selection_.region_of(piece.box);
    const std::int64_t item = size_of(dtype());
    Index strides = row_major_strides(in_file_order(contents_.format.shape), item);
    std::int64_t offset = contents_.offset;
    for (int axis = 0; axis < strides.rank(); ++axis) {
      offset += in_file_order(region.start)[axis] * strides[axis];
      strides[axis] *= in_file_order(region.step)[axis];
    }
    file_.read({in_file_order(region.count), in_file_order(row_major_strides(region.count, item)),
                strides, item},
               piece.data, offset, scratch);
    io::make_native(piece, contents_.format.big_endian);
  }

  [[nodiscard]] std::string signature() const override {
    return signature_of(stamp_.signature(), selection_.signature(), contents_.format.shape,
                        contents_.format.big_endian, contents_.offset, contents_.column_major);
  }

  void verify() const override { stamp_.verify(); }

 private:
  io::Stamp stamp_;
  Contents contents_;
  io::Selection selection_;
  detail::Descriptor descriptor_;
  detail::Reader file_;
};

}  // namespace

std::shared_ptr<Source> flat_source(const std::filesystem::path& path, detail::Descriptor file,
                                    const Contents& contents, std::string_view slices) {
  return std::make_shared<FlatSource>(
      slices.empty() ? path.string() : fmt::format("{}[{}]", path.string(), slices),
      io::Stamp(path), std::move(file), contents, io::Selection(contents.format.shape, slices));
}

}  // namespace headrace::flat
