#pragma once

// The file formats, in one table. Opening a location and listing a file both go through it, so a
// new format needs a row here and nothing else outside its own folder.

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/hdf5.hpp>

#include "chunked/stored_source.hpp"

namespace headrace::io {

struct Format {
  using Path = const std::filesystem::path&;

  /// Whether a file holds datasets that have names and attributes, rather than one bare array.
  [[nodiscard]] bool has_datasets() const { return describe_dataset != nullptr; }

  /// A destination with one of these endings is of this format. Messages show the first
  /// `shown` of them.
  std::vector<std::string_view> endings;
  std::size_t shown = 1;
  std::shared_ptr<Sink> (*open_sink)(Path file, const std::string& dataset,
                                     const SinkOptions& options) = nullptr;

  // These are null if the format is only written.
  /// @param start has the file's first bytes, and none of a folder.
  bool (*recognises)(Path file, std::string_view start) = nullptr;
  StoredSourcePtr (*open_source)(Path file, const std::string& dataset,
                                 std::string_view slices) = nullptr;
  std::vector<DatasetInfo> (*list_datasets)(Path file) = nullptr;

  // These are null if a file holds one bare array.
  DatasetInfo (*describe_dataset)(Path file, const std::string& dataset) = nullptr;
  std::vector<std::string> (*children_of)(Path file, const std::string& group) = nullptr;
};

const Format& hdf5_format();

/// Tells by a file's content. Any other file is left to HDF5, whose error says what it is instead.
const Format& format_of_input(const std::filesystem::path& file);

/// Tells by the ending of a file's name. Any other ending stands for HDF5.
const Format& format_of_output(const std::filesystem::path& file);

/// Returns the ending of a name in lower case, whatever slashes follow it.
std::string ending_of(const std::filesystem::path& file);

/// Returns words such as `.h5, .nc or .npy`.
std::string endings_of_outputs();

}  // namespace headrace::io
