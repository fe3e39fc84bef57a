#pragma once

#include <filesystem>
#include <vector>

#include <headrace/metadata.hpp>

#include "file.hpp"

namespace headrace::tiff {

/// The pages that make one array, in row-major order.
struct Series {
  std::vector<Page> pages;
  std::vector<io::InputFile> files;
  Metadata metadata;
  std::optional<long double> no_data;
};

/// What a description says about a file's pages.
struct Description {
  /// The axes that count the pages. Those of length 1 are dropped later.
  std::vector<Axis> leading;
  Axis y{};
  Axis x{};
  /// For each page of the series, the name of its file if that is another, and its number there. It
  /// is empty if they are the file's first pages.
  std::vector<std::pair<std::string, std::int64_t>> places{};
  Attributes attributes{};
};

/// Returns nothing unless the first page has OME-XML that describes it.
/// @throws IoError if that lacks planes, or names a file outside the folder.
std::optional<Description> describe_ome(const Pages& pages, const std::string& own_name);

/// Follows tifffile in which pages it takes, and in the shape that it gives them.
/// @throws IoError
Series first_series(const std::filesystem::path& path);

}  // namespace headrace::tiff
