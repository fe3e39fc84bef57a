#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "chunk_index.hpp"
#include "chunked_reader.hpp"
#include "input_file.hpp"

namespace headrace::io {

/// Reads storage chunks that are ranges of files, on any number of threads. A format derives from
/// it, and supplies `locator`.
class AddressedReader : public ChunkedReader {
 protected:
  struct Located {
    std::shared_ptr<const OpenFile> file;
    std::int64_t address;
    std::int64_t bytes;
    unsigned skipped = 0;
  };

  /// Returns nothing if the storage chunk at a position in the grid was never written.
  using Locator = std::function<std::optional<Located>(const Index& position)>;

  /// @param are_files_held is false if a locator must be used with a FilePermit.
  AddressedReader(ChunkFormat format, bool are_files_held)
      : ChunkedReader(std::move(format)), are_files_held_(are_files_held) {}

  /// Returns a locator for one thread. It may keep its latest file, since threads that took locks
  /// for each storage chunk would spend half of their time asleep.
  [[nodiscard]] virtual Locator locator() const = 0;

  [[nodiscard]] std::optional<Encoded> get(const Index& position,
                                           codecs::MutableBytes room) const final;
  [[nodiscard]] std::vector<std::optional<Encoded>> get_for_batch(std::span<const Index> positions,
                                                                  codecs::MutableBytes room,
                                                                  BatchWriter& batch) const final;
  [[nodiscard]] bool read_part(const Index& position, const Placement& placement,
                               std::span<std::byte> scratch) const final;

 private:
  [[nodiscard]] std::optional<FilePermit> permit() const;
  [[nodiscard]] Encoded fetch(const Located& chunk, codecs::MutableBytes room) const;

  bool are_files_held_;
};

/// Makes a reader for storage chunks whose addresses have all been listed.
/// @param is_contiguous says that the one storage chunk means nothing to the planner.
std::unique_ptr<ChunkedReader> indexed_reader(ChunkFormat format,
                                              std::shared_ptr<const ChunkIndex> index,
                                              std::vector<InputFile> files,
                                              bool is_contiguous = false);

}  // namespace headrace::io
