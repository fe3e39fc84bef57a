#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/sink.hpp>

#include "stamp.hpp"

namespace headrace::io {

/// The next version of a file. It has no name until it is installed or kept, so not even a kill
/// leaves it behind. Failures are thrown as IoError, and a request to stop as Cancelled.
class AtomicFile {
 public:
  /// Starts empty.
  /// @param model is the file whose permissions it takes, if that exists. By default it is the
  /// destination.
  explicit AtomicFile(std::filesystem::path destination, std::stop_token stop = {},
                      const std::filesystem::path& model = {});

  /// The one that an earlier run kept, and of which the delivery has the checkpoint.
  AtomicFile(std::filesystem::path destination, const Delivery& delivery,
             const std::filesystem::path& model = {});

  /// An empty one for a run's results. If those are irreplaceable and the destination's folder
  /// cannot take them, it lies in the temporary folder. It is then stale, and can only be salvaged.
  [[nodiscard]] static std::unique_ptr<AtomicFile> for_results(
      const std::filesystem::path& destination, const Delivery& delivery,
      const std::filesystem::path& model = {});

  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Returns a path by which this process can open the file.
  [[nodiscard]] std::filesystem::path path() const;
  [[nodiscard]] const detail::Descriptor& file() const { return file_; }

  /// Takes the destination's contents, as a reflink where the file system has them.
  void copy_destination() const;

  /// Whether the destination has appeared, gone or been changed since this began.
  [[nodiscard]] bool is_stale() const { return Stamp(destination_).signature() != original_; }
  void mark_stale() { original_.clear(); }

  /// Says where an array's elements begin in it. If the delivery may be resumed, the file moves
  /// into its folder.
  void hold_elements(const Delivery& delivery, std::int64_t offset);
  [[nodiscard]] std::int64_t elements_offset() const { return elements_offset_; }

  /// As a Sink's, once it holds elements.
  [[nodiscard]] std::string checkpoint(const std::stop_token& stop) const;

  /// Puts it on the disk if asked, or if the destination holds anything.
  void settle(bool sync) const;

  /// Settles it, and renames it over the destination.
  void install(bool sync);
  [[nodiscard]] bool installed() const { return name_ == destination_; }

  /// Gives it a new name beside the destination instead, and returns that.
  [[nodiscard]] std::filesystem::path salvage();

 private:
  static std::unique_ptr<AtomicFile> in_temporary_folder(const std::filesystem::path& name,
                                                         const std::stop_token& stop);

  void move_to(const std::filesystem::path& name);

  std::filesystem::path destination_;
  std::filesystem::path model_;
  std::stop_token stop_;
  std::string original_;                 ///< The destination's signature when this began.
  std::optional<std::string> obstacle_;  ///< Why it is not in its real destination's folder.
  std::filesystem::path name_;
  bool temporary_ = false;  ///< Whether that name goes with this object.
  detail::Descriptor file_;
  std::int64_t elements_offset_ = 0;
};

/// An output must be on the disk if it cannot be made again: a job that may be resumed deletes its
/// journal at the end, and a stream has gone by.
inline bool must_sync(bool asked, const Delivery& delivery) {
  return asked || !delivery.folder.empty() || delivery.irreplaceable ||
         is_open_ended(delivery.shape);
}

/// Returns a name such as `out.partial-3fa2c1d0.h5`, which readers know by its ending.
std::filesystem::path salvage_name(const std::filesystem::path& destination);

/// What a Sink's `salvage` says.
/// @param frames is nothing for an array that is complete.
std::string salvage_note(const std::filesystem::path& file, std::optional<std::int64_t> frames);

/// Where a path leads, so that a symbolic link stays one and its target is replaced.
/// @throws IoError unless a file can be made there.
std::filesystem::path writable_place(const std::filesystem::path& file);

/// Keeps other jobs from installing files in the destination's folder while the result lives.
/// @throws Cancelled
detail::Descriptor lock_folder_of(const std::filesystem::path& destination,
                                  const std::stop_token& stop);

}  // namespace headrace::io
