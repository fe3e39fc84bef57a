#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include <headrace/layout.hpp>

#include "device_codecs/decoding/batch_writer.hpp"
#include "region.hpp"

namespace headrace::io {

using device_codecs::BatchWriter;
using device_codecs::Placement;

/// One way to get a stored array's elements, in the byte order in which they are stored. Unless its
/// layout is serial, many threads may use it at once.
class ArrayReader {
 public:
  virtual ~ArrayReader() = default;

  /// Returns the layout of the whole array.
  [[nodiscard]] virtual Layout layout() const = 0;

  /// Writes the region densely to `to`.
  virtual void read(const Region& region, std::byte* to, std::span<std::byte> scratch) const = 0;

  /// Adds the region's storage chunks to a batch that a device decodes.
  /// @param to is in the device's memory, and its strides are in bytes.
  /// @return false, or throws IoError, if the region is left to `read`.
  [[nodiscard]] virtual bool add_to_batch(const Region& /*region*/, std::byte* /*to*/,
                                          const Index& /*to_strides*/,
                                          std::span<std::byte> /*scratch*/,
                                          BatchWriter& /*batch*/) const {
    return false;
  }

  struct Detached {
    std::unique_ptr<ArrayReader> reader;
    std::int64_t index_bytes = 0;  ///< What it holds in order to find its storage chunks.
  };

  /// Returns a reader of the same array that outlives this one, and holds no file open. Its callers
  /// need a FilePermit. There is none if the format's library must keep the file.
  [[nodiscard]] virtual Detached detached() const { return {}; }
};

}  // namespace headrace::io
