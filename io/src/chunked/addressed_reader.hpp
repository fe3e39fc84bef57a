#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "chunk_index.hpp"
#include "chunked_reader.hpp"
#include "input_file.hpp"

namespace headrace::io {

/// Reads storage chunks that are ranges of files, on any number of threads. A format derives from
/// it, and supplies `locate`.
class AddressedReader : public ChunkedReader {
 protected:
  struct Located {
    std::shared_ptr<const OpenFile> file;
    std::int64_t address;
    std::int64_t bytes;
    unsigned skipped = 0;
  };

  struct Files {
    bool are_held;    ///< If they are not, `locate` is called with a FilePermit.
    bool are_shared;  ///< Whether a file may hold several storage chunks.
  };

  AddressedReader(ChunkFormat format, Files files)
      : ChunkedReader(std::move(format)), files_(files) {}

  /// Returns nothing if the storage chunk at this position in the grid was never written.
  [[nodiscard]] virtual std::optional<Located> locate(const Index& position) const = 0;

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

  Files files_;
};

/// Makes a reader for storage chunks whose addresses have all been listed.
/// @param is_contiguous says that the one storage chunk means nothing to the planner.
std::unique_ptr<ChunkedReader> indexed_reader(ChunkFormat format,
                                              std::shared_ptr<const ChunkIndex> index,
                                              std::vector<InputFile> files,
                                              bool is_contiguous = false);

}  // namespace headrace::io
