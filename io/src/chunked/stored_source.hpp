#pragma once

#include <functional>
#include <memory>
#include <string>

#include <headrace/source.hpp>

#include "array_reader.hpp"
#include "selection.hpp"
#include "stamp.hpp"

namespace headrace::io {

/// A whole array, as a file format has opened it.
struct StoredArray {
  std::string name;
  DType dtype;
  bool big_endian = false;
  Metadata metadata;  ///< It has the shape.
  std::unique_ptr<const ArrayReader> reader{};
  Stamps stamps{};
  /// Whether the reader opens files by their names, which must therefore stay.
  bool opens_by_name = false;
  /// Returns the source's signature, given that of its selection.
  std::function<std::string(const std::string& selection)> signature{};

  /// How it takes part in a series.
  enum class Kind : std::uint8_t {
    frames,        ///< It is joined along its first axis.
    single_image,  ///< It gets a new first axis.
    whole_set,     ///< It has other files' frames too, and so takes no part.
  };
  Kind kind = Kind::frames;
};

/// A selection of a stored array, in the host's byte order.
class StoredSource : public Source {
 public:
  /// @throws UsageError for slices that are malformed or do not suit the array.
  StoredSource(StoredArray array, std::string_view slices);

  [[nodiscard]] Layout layout() const final;
  [[nodiscard]] Metadata metadata() const final { return metadata_; }
  void read(const Block& piece, std::span<std::byte> scratch) const final;
  [[nodiscard]] std::unique_ptr<DeviceDecoder> device_decoder(const Block& buffer) const final;
  [[nodiscard]] std::string signature() const override;
  void verify() const final;

  [[nodiscard]] const StoredArray& whole() const { return array_; }

 protected:
  [[nodiscard]] const Selection& selection() const { return selection_; }

  /// A format whose reader depends on the selection sets that in its constructor.
  StoredArray array_;

 private:
  class Decoder;

  StoredSource(const Selection& selection, StoredArray& array, std::string_view slices);

  Selection selection_;
  Metadata metadata_;
};

using StoredSourcePtr = std::shared_ptr<StoredSource>;

}  // namespace headrace::io
