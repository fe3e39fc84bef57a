#pragma once

#include <memory>
#include <string>

#include <headrace/source.hpp>

#include "array_reader.hpp"
#include "selection.hpp"

namespace headrace::io {

/// A selection of a stored array, in the host's byte order. A file format derives from it, and
/// supplies the reader, the metadata and the signature.
class StoredSource : public Source {
 public:
  StoredSource(std::string name, const Selection& selection, DType dtype, bool big_endian)
      : Source(std::move(name), selection.shape(), dtype),
        selection_(selection),
        big_endian_(big_endian) {}

  [[nodiscard]] Layout layout() const final;
  void read(const Block& piece, std::span<std::byte> scratch) const final;
  [[nodiscard]] std::unique_ptr<DeviceDecoder> device_decoder(const Block& buffer) const final;

 protected:
  [[nodiscard]] const Selection& selection() const { return selection_; }
  [[nodiscard]] virtual const ArrayReader& reader() const = 0;

 private:
  class Decoder;

  Selection selection_;
  bool big_endian_;
};

}  // namespace headrace::io
