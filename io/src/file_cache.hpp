#pragma once

// A source that is made of many files cannot keep them all open, since each takes descriptors and
// memory. It holds a CachedFile for each of them, and takes a FilePermit around each read. One
// cache serves the whole process, because the limit on descriptors is the process's.

#include <cstdint>
#include <functional>
#include <memory>

namespace headrace::io {

/// An open HDF5 file takes over half a megabyte, which no budget counts.
inline constexpr std::int64_t max_idle_files = 64;

/// Lets a thread use cached files, one at a time. Its constructor waits while the other threads
/// may be using all the descriptors that the cache can spare, so take it before any lock. A thread
/// that has a permit gets further ones at once.
class FilePermit {
 public:
  FilePermit();
  FilePermit(const FilePermit&) = delete;
  FilePermit& operator=(const FilePermit&) = delete;
  ~FilePermit();
};

/// The place in the cache of one file, in whatever form its format keeps it open. The file is
/// closed when the cache needs its place and no thread is using it, or when this is destroyed. Any
/// thread may call it.
class AnyCachedFile {
 public:
  AnyCachedFile() = default;
  AnyCachedFile(const AnyCachedFile&) = delete;
  AnyCachedFile& operator=(const AnyCachedFile&) = delete;
  ~AnyCachedFile();

 protected:
  [[nodiscard]] std::shared_ptr<void> find_any() const;
  [[nodiscard]] std::shared_ptr<void> get_any(
      const std::function<std::shared_ptr<void>()>& open) const;
};

template <class Open>
class CachedFile : AnyCachedFile {
 public:
  /// Returns the file if it is open, and otherwise null.
  [[nodiscard]] std::shared_ptr<Open> find() const {
    return std::static_pointer_cast<Open>(find_any());
  }

  /// Returns the file, which `open()` makes unless it is open. It stays open while the caller holds
  /// the result. The cache holds no lock while it opens or closes a file.
  template <class Opener>
  [[nodiscard]] std::shared_ptr<Open> get(const Opener& open) const {
    return std::static_pointer_cast<Open>(get_any(open));
  }
};

}  // namespace headrace::io
