#pragma once

#include <memory>
#include <optional>

#include <headrace/detail/file/reader.hpp>

#include "chunk_index.hpp"
#include "chunked/chunked_reader.hpp"

namespace headrace::hdf5 {

/// Gets a dataset's storage chunks on any number of threads. libhdf5 supplies their addresses or,
/// where it cannot list those, the bytes of one at a time. The dataset outlives it.
class DirectReader final : public io::ChunkedReader {
 public:
  static bool can_read(const Dataset& dataset, const Encoding& encoding);

  /// Says what a reader of the dataset would, without listing its storage chunks.
  static Layout layout_for(const Dataset& dataset);

  /// @param addresses are those that an earlier reader of the dataset listed, if there was one.
  explicit DirectReader(const Dataset& dataset,
                        std::shared_ptr<const ChunkIndex> addresses = nullptr);

  /// Returns null if libhdf5 cannot list them.
  [[nodiscard]] const std::shared_ptr<const ChunkIndex>& addresses() const { return addresses_; }

  [[nodiscard]] Layout layout() const override { return layout_; }

 protected:
  [[nodiscard]] std::optional<Encoded> get(const Index& position,
                                           codecs::MutableBytes room) const override;
  [[nodiscard]] std::vector<std::optional<Encoded>> get_for_batch(
      std::span<const Index> positions, codecs::MutableBytes room,
      io::BatchWriter& batch) const override;
  [[nodiscard]] bool read_part(const Index& position, const io::Placement& placement,
                               std::span<std::byte> scratch) const override;

 private:
  [[nodiscard]] unsigned skipped_at(const Index& position, unsigned noted) const;

  const Dataset& dataset_;
  bool raw_edges_;  ///< Whether storage chunks that reach past an edge skip the filters.
  std::shared_ptr<const ChunkIndex> addresses_;
  detail::Reader file_;
  Layout layout_;
};

}  // namespace headrace::hdf5
