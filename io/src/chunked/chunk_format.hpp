#pragma once

// An array that is stored in storage chunks, whatever the file format. The format says how the
// array is cut and encoded, and gets or puts the encoded bytes of one storage chunk. The rest is
// written once, here: `ChunkedReader` and `ChunkedWriter` walk the grid, run the codecs and fill
// what was never written, and `StoredSource` makes a Source of a reader.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <headrace/layout.hpp>

#include "codecs/pipeline.hpp"

namespace headrace::io {

struct ChunkFormat {
  /// An array that is stored in one run of bytes has a single storage chunk.
  Shape storage_chunk;
  std::int64_t element_bytes;
  std::vector<codecs::Filter> filters{};  ///< They are in the order of encoding.
  std::vector<std::byte> fill{};          ///< A storage chunk that is absent holds this element.
  /// The axes within a storage chunk, from the slowest to the fastest. None means row-major order.
  std::vector<int> order{};

  /// The end of an axis at which storage chunks are cut short, as TIFF's last strip is. They are
  /// one element thick along all axes before it.
  struct Cut {
    int axis;
    std::int64_t extent;
  };
  std::optional<Cut> cut{};

  [[nodiscard]] std::int64_t plain_bytes() const { return storage_chunk.product() * element_bytes; }

  [[nodiscard]] std::int64_t plain_bytes_at(const Index& position) const {
    if (!cut) return plain_bytes();
    const std::int64_t unit = storage_chunk[cut->axis];
    return plain_bytes() / unit * std::min(unit, cut->extent - position[cut->axis] * unit);
  }

  /// Returns values that belong to the axes in the order in which those are stored.
  [[nodiscard]] Index in_stored_order(const Index& index) const {
    Index stored = index;
    for (int place = 0; const int axis : order) stored[place++] = index[axis];
    return stored;
  }

  [[nodiscard]] Index origin_of(Index position) const {
    for (int axis = 0; axis < position.rank(); ++axis) position[axis] *= storage_chunk[axis];
    return position;
  }
};

}  // namespace headrace::io
