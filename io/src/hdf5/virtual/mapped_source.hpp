#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "file_cache.hpp"
#include "hdf5/reading/direct_reader.hpp"
#include "virtual_sources.hpp"

namespace headrace::hdf5 {

class VirtualDataset;

/// What the sources of a virtual dataset need to know of it.
struct SourceOwner {
  std::filesystem::path path;
  Handle file;  ///< Only the outermost virtual dataset keeps its file open.
  Handle type;
  int depth;  ///< How many virtual datasets lead to this one.
};

/// One source of a virtual dataset. It remembers what its header says, and is open only while the
/// cache of files has room for it.
class MappedSource {
 public:
  /// What `examine` finds.
  struct Facts {
    /// Why it cannot be read, as the rest of a sentence that begins with its name. Empty if it can.
    std::string problem;
    Shape shape;
    io::Stamps stamps;
    /// The layout of a direct reader, if one can read it and it has its owner's type.
    std::optional<Layout> direct;
    std::int64_t decoding_bytes = 0;  ///< What `H5Dread` takes for it.
  };

  /// The owner outlives it.
  MappedSource(SourceNames names, const SourceOwner& owner);
  ~MappedSource();

  /// Reads its header, unless that has been done. The Lock is held.
  /// @throws IoError only if virtual datasets lead in a circle.
  const Facts& examine();

  /// They are empty until it has been examined.
  [[nodiscard]] const Facts& facts() const { return facts_; }

  /// Null, unless it has been examined and is virtual itself.
  [[nodiscard]] VirtualDataset* nested() const { return nested_.get(); }

  /// `FILE::DATASET`, with the file's path once that has been found.
  [[nodiscard]] std::string name() const;

  /// Returns the dataset, which stays open while the result is held. The caller holds the Lock.
  /// @throws IoError if the file cannot be opened again, or has changed.
  [[nodiscard]] std::shared_ptr<const Dataset> dataset() const;

  /// The same for its direct reader. The caller has a FilePermit, and does not hold the Lock.
  [[nodiscard]] std::shared_ptr<const io::ChunkedReader> reader() const;

 private:
  struct Open {
    Dataset dataset;
    std::mutex mutex{};  ///< Guards the making of the reader.
    std::unique_ptr<io::ChunkedReader> reader{};
  };

  void read_header();
  [[nodiscard]] std::shared_ptr<Open> open() const;
  [[nodiscard]] bool is_in_open_owner() const;

  SourceNames names_;
  const SourceOwner& owner_;
  bool examined_ = false;
  std::optional<std::filesystem::path> path_;
  Facts facts_;
  std::unique_ptr<VirtualDataset> nested_;
  io::CachedFile<Open> cached_;
  /// These outlast the open file, since listing them costs far more than opening it again.
  mutable std::shared_ptr<const io::ChunkIndex> addresses_;
};

}  // namespace headrace::hdf5
