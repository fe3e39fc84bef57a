#include "file_cache.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <unordered_map>

#include <unistd.h>

#include <headrace/error.hpp>

namespace headrace::io {
namespace {

/// A file takes two or three descriptors, and most of the limit is left to the rest of the program.
std::int64_t affordable_files() { return std::max<std::int64_t>(sysconf(_SC_OPEN_MAX) / 16, 1); }

class FileCache {
 public:
  /// It is never destroyed, since a static source may outlive any other static object.
  static FileCache& instance() {
    static FileCache& cache = *new FileCache;
    return cache;
  }

  void take_permit() {
    std::unique_lock lock(mutex_);
    permit_returned_.wait(lock, [&] { return permits_ < affordable_files(); });
    ++permits_;
  }

  void return_permit() {
    const std::scoped_lock lock(mutex_);
    --permits_;
    permit_returned_.notify_one();
  }

  std::shared_ptr<void> find(const AnyCachedFile* key) {
    const std::scoped_lock lock(mutex_);
    return touch(key);
  }

  /// Returns the file that is now in the cache, which another thread may have opened meanwhile.
  std::shared_ptr<void> add(const AnyCachedFile* key, const std::shared_ptr<void>& file) {
    const std::scoped_lock lock(mutex_);
    if (std::shared_ptr<void> earlier = touch(key)) return earlier;
    // Both are allocated before either is listed, so that a failure leaves them in step.
    Entries added{{key, file}};
    places_.emplace(key, added.begin());
    entries_.splice(entries_.end(), added);
    return file;
  }

  // Closing may take a library's lock, so the files below are destroyed after the mutex is
  // released.

  void remove(const AnyCachedFile* key) {
    Entries closing;
    const std::scoped_lock lock(mutex_);
    if (const auto place = places_.find(key); place != places_.end()) take(place->second, closing);
  }

  /// Closes the files that have been idle longest, until `count` are open or all are in use.
  /// @return whether it closed any.
  bool trim_to(std::int64_t count) {
    Entries closing;
    const std::scoped_lock lock(mutex_);
    for (auto next = entries_.begin(); next != entries_.end() && std::ssize(entries_) > count;) {
      if (const auto entry = next++; entry->file.use_count() == 1) take(entry, closing);
    }
    return !closing.empty();
  }

 private:
  struct Entry {
    const AnyCachedFile* key;
    std::shared_ptr<void> file;
  };
  using Entries = std::list<Entry>;

  std::shared_ptr<void> touch(const AnyCachedFile* key) {
    const auto place = places_.find(key);
    if (place == places_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, place->second);
    return place->second->file;
  }

  void take(Entries::iterator entry, Entries& closing) {
    places_.erase(entry->key);
    closing.splice(closing.end(), entries_, entry);
  }

  std::mutex mutex_;
  std::condition_variable permit_returned_;
  std::int64_t permits_ = 0;
  Entries entries_;  ///< The one that was used last comes last.
  /// All threads look a file up for each storage chunk, so the mutex is not held for a search.
  std::unordered_map<const AnyCachedFile*, Entries::iterator> places_;
};

thread_local int permits_of_thread = 0;

}  // namespace

FilePermit::FilePermit() {
  if (permits_of_thread == 0) FileCache::instance().take_permit();
  ++permits_of_thread;
}

FilePermit::~FilePermit() {
  if (--permits_of_thread == 0) FileCache::instance().return_permit();
}

AnyCachedFile::~AnyCachedFile() { FileCache::instance().remove(this); }

std::shared_ptr<void> AnyCachedFile::find_any() const { return FileCache::instance().find(this); }

std::shared_ptr<void> AnyCachedFile::get_any(
    const std::function<std::shared_ptr<void>()>& open) const {
  FileCache& cache = FileCache::instance();
  if (std::shared_ptr<void> file = cache.find(this)) return file;
  cache.trim_to(std::min(affordable_files(), max_idle_files) - 1);
  try {
    return cache.add(this, open());
  } catch (const IoError&) {
    // The rest of the program may have left fewer descriptors than the cache counted on.
    if (!cache.trim_to(0)) throw;
  }
  return cache.add(this, open());
}

}  // namespace headrace::io
