#pragma once

#include <memory>

#include <headrace/detail/file/reader.hpp>

#include "file_cache.hpp"
#include "stamp.hpp"

namespace headrace::io {

/// A file that any number of threads read by address.
struct OpenFile {
  /// Takes a file that stays open for as long as its source lives.
  static std::shared_ptr<const OpenFile> lasting(detail::Descriptor file);
  /// The same for one that another owns.
  static std::shared_ptr<const OpenFile> borrowed(int descriptor);
  /// Takes one of many files, which is closed again soon.
  static std::shared_ptr<const OpenFile> one_of_many(detail::Descriptor file);

  detail::Descriptor owned;
  detail::Reader reader;
};

/// An input that is either held open, or opened through the cache of files whenever it is needed.
class InputFile {
 public:
  explicit InputFile(Stamp stamp, std::shared_ptr<const OpenFile> held = nullptr)
      : stamp_(std::move(stamp)), held_(std::move(held)) {}

  [[nodiscard]] const Stamp& stamp() const { return stamp_; }
  [[nodiscard]] bool is_held() const { return held_ != nullptr; }

  /// The caller has a FilePermit, unless the file is held.
  /// @throws IoError if the file is gone, or has changed since it was stamped.
  [[nodiscard]] std::shared_ptr<const OpenFile> open() const;

 private:
  Stamp stamp_;
  std::shared_ptr<const OpenFile> held_;
  std::unique_ptr<CachedFile<OpenFile>> cached_ = std::make_unique<CachedFile<OpenFile>>();
};

}  // namespace headrace::io
