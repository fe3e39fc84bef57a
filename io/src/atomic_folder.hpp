#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/sink.hpp>

namespace headrace::io {

/// A private folder beside a destination, in which an output of many files is put together. It is
/// removed with all that is still in it. One that a kill has left is removed by the next job for
/// that destination on that machine. Failures are thrown as IoError.
class AtomicFolder {
 public:
  /// All ranks of the delivery make it together, and then share it.
  AtomicFolder(const std::filesystem::path& destination, const Delivery& delivery);
  AtomicFolder(const AtomicFolder&) = delete;
  AtomicFolder& operator=(const AtomicFolder&) = delete;
  ~AtomicFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Puts all that has been written on the disk.
  void sync() const;

  /// Gives something in it a name outside. What had that name moves into the folder instead, in one
  /// step where the file system can.
  void install(const std::filesystem::path& staged, const std::filesystem::path& name) const;

  /// Gives something in it a new name beside the destination, and returns that.
  [[nodiscard]] std::filesystem::path salvage(const std::filesystem::path& staged) const;

 private:
  void create_beside(const std::filesystem::path& destination, const std::stop_token& stop);
  void require_intact() const;

  std::filesystem::path path_;
  std::filesystem::path destination_;
  bool is_owner_;              ///< The first rank makes it, installs from it and removes it.
  detail::Descriptor folder_;  ///< The first rank holds a lock on it, which shows it to be in use.
  std::optional<std::string> obstacle_;  ///< Why it is not beside the destination.
};

/// Opens a file to write it, and makes it and its folders if they are absent.
/// @throws IoError
detail::Descriptor open_to_write(const std::filesystem::path& file);

/// Closes a file that was written, since a network file system may report a failure only then.
/// @throws IoError
void require_written(const detail::Descriptor& file);

/// Runs `body`, and throws the errors of `std::filesystem` as IoError.
void with_io_errors(const std::function<void()>& body);

}  // namespace headrace::io
