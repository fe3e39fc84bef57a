#pragma once

#include <optional>
#include <vector>

#include "array_reader.hpp"
#include "chunk_format.hpp"

namespace headrace::io {

/// Reads any region of an array from its storage chunks, and decodes those on the calling thread or
/// on a device. A file format derives from it, and supplies `get`.
class ChunkedReader : public ArrayReader {
 public:
  /// @param encoded_bytes is the length of the longest storage chunk, if that is known.
  static Layout layout_of(const ChunkFormat& format,
                          std::optional<std::int64_t> encoded_bytes = {});

  explicit ChunkedReader(ChunkFormat format);

  [[nodiscard]] Layout layout() const override { return layout_of(format_); }

  void read(const Region& region, std::byte* to, std::span<std::byte> scratch) const final {
    read(region, to, row_major_strides(region.count, format_.element_bytes), scratch);
  }

  /// @param to_strides are in bytes.
  void read(const Region& region, std::byte* to, const Index& to_strides,
            std::span<std::byte> scratch) const;

  [[nodiscard]] bool add_to_batch(const Region& region, std::byte* to, const Index& to_strides,
                                  std::span<std::byte> scratch, BatchWriter& batch) const final;

 protected:
  struct Encoded {
    codecs::Bytes bytes;
    unsigned skipped = 0;  ///< It has a bit for each filter that was not applied.
  };

  [[nodiscard]] const ChunkFormat& format() const { return format_; }

  /// Returns the storage chunk at a position in the grid, or nothing if it was never written.
  /// @param room may take its bytes, once `require_room` has passed their count.
  [[nodiscard]] virtual std::optional<Encoded> get(const Index& position,
                                                   codecs::MutableBytes room) const = 0;

  /// Gets the first of some storage chunks for a device, and as many of the next as it likes.
  /// A format overrides this to put them where the batch has room, which saves a copy.
  [[nodiscard]] virtual std::vector<std::optional<Encoded>> get_for_batch(
      std::span<const Index> positions, codecs::MutableBytes room, BatchWriter& /*batch*/) const {
    return {get(positions[0], room)};
  }

  /// Puts a part of a storage chunk in its place. By default it gets and decodes all of that. A
  /// format overrides this if it can read a part of one that has no filters.
  /// @return false if the storage chunk was never written.
  [[nodiscard]] virtual bool read_part(const Index& position, const Placement& placement,
                                       std::span<std::byte> scratch) const;

  /// @throws IoError if no encoding of a storage chunk takes so many bytes.
  void require_room(std::uint64_t encoded_bytes) const;

 private:
  /// Calls `body(position, placement, shape)` for each storage chunk that the region touches: its
  /// position in the grid, where its part goes, and the shape of that.
  template <class Body>
  void for_each_placement(const Region& region, std::byte* to, const Index& to_strides,
                          const Body& body) const;

  ChunkFormat format_;
  codecs::Pipeline pipeline_;
};

}  // namespace headrace::io
