#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <headrace/sink_options.hpp>

#include "atomic_folder.hpp"

namespace headrace::zarr {

/// The place of an output in a store. Failures are thrown as IoError.
class Destination {
 public:
  /// How an output would be installed, as the store stands.
  struct Plan {
    /// The folder, within the store, that is added or replaced as a whole. Without one, the array
    /// and its variables join a group that has others.
    std::optional<std::filesystem::path> whole{};
    bool replaces = false;
    std::vector<std::string> siblings{};  ///< They are what that group has.

    friend bool operator==(const Plan&, const Plan&) = default;
  };

  /// @param array is empty if the output is the whole store.
  /// @throws IoError if it is taken, UsageError.
  Destination(const std::filesystem::path& store, const std::string& array,
              const SinkOptions& options);

  [[nodiscard]] const std::filesystem::path& store() const { return store_; }
  [[nodiscard]] const std::filesystem::path& array() const { return array_; }
  [[nodiscard]] int version() const { return version_; }
  [[nodiscard]] bool is_image() const { return is_image_; }

  /// @throws IoError if the output would take the place of anything but an array that may be
  /// replaced.
  [[nodiscard]] Plan plan() const;

  /// @param tree stands for the store, and has the output in its place.
  void install(const Plan& plan, const io::AtomicFolder& folder,
               const std::filesystem::path& tree) const;

 private:
  [[nodiscard]] Plan plan_for_store() const;

  std::filesystem::path store_;
  std::filesystem::path array_;
  bool force_;
  bool is_image_;
  int version_ = 3;
};

/// Copies the documents of all nodes below a group into the group's own, where xarray looks first.
void consolidate(const std::filesystem::path& group);

}  // namespace headrace::zarr
