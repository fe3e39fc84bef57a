#include "virtual_sources.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include <fmt/format.h>

#include <headrace/detail/text.hpp>
#include <headrace/error.hpp>

#include "file.hpp"

namespace headrace::hdf5 {
namespace {

namespace fs = std::filesystem;

/// Looks where libhdf5 does, in its order.
fs::path find_source(fs::path name, const fs::path& owner) {
  if (name == ".") return owner;
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(std::exchange(name, name.filename()));
  if (const char* prefixes = std::getenv("HDF5_VDS_PREFIX")) {
    constexpr std::string_view origin = "${ORIGIN}";
    for (const std::string_view prefix : detail::split(prefixes, ':')) {
      const bool relative = prefix.starts_with(origin);
      const fs::path rest = prefix.substr(relative ? origin.size() : 0);
      places.push_back((relative ? owner.parent_path() / rest.relative_path() : rest) / name);
    }
  }
  places.push_back(owner.parent_path() / name);
  places.push_back(name);
  places.push_back(fs::weakly_canonical(owner).parent_path() / name);

  for (const fs::path& place : places) {
    if (std::error_code unseen; fs::exists(place, unseen)) return place;
  }
  throw IoError(
      fmt::format("it is virtual, and its source {} is missing; put that beside {}, or set "
                  "HDF5_VDS_PREFIX to its folder",
                  name.string(), owner.filename().string()));
}

/// Nothing, if it is a pattern.
std::optional<std::string> unescaped(const std::string& name) {
  std::string plain;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '%') {
      ++i;
      if (name[i] != '%') return std::nullopt;
    }
    plain += name[i];
  }
  return plain;
}

}  // namespace

Dataset VirtualSources::open(const Dataset& owner, const std::string& file, const std::string& name,
                             int depth) {
  const fs::path path = find_source(file, file_of(owner.handle));
  const Handle source = file == "." ? open_file_of(owner.handle) : open_to_read(path);
  const std::string place =
      fmt::format("it is virtual, and its source {}::{}", path.string(), name);
  if (!has_link(source, name)) throw IoError(place + " is missing");
  try {
    Dataset dataset(source, name);
    std::ignore = dataset.require_readable();
    std::ranges::copy(dataset.files(), std::back_inserter(files_));
    if (dataset.layout == H5D_VIRTUAL)
      std::ranges::copy(VirtualSources(dataset, depth + 1).files_, std::back_inserter(files_));
    return dataset;
  } catch (Error& error) {
    error.locate(place + " cannot be read");
    throw;
  }
}

VirtualSources::VirtualSources(const Dataset& dataset, int depth) {
  constexpr int max_depth = 4;
  if (depth > max_depth) throw IoError("virtual datasets lead in a circle, or too deep");
  for (const auto& names : mapped_names(dataset.creation)) {
    const auto file = unescaped(names.first);
    const auto name = unescaped(names.second);
    if (file && name && !by_name_.contains(names))
      by_name_.emplace(names, open(dataset, *file, *name, depth));
    by_mapping_.push_back(file && name ? &by_name_.at(names) : nullptr);
  }
}

std::vector<std::pair<std::string, std::string>> mapped_names(hid_t creation) {
  std::size_t count = 0;
  check(H5Pget_virtual_count(creation, &count), "read the virtual dataset's sources");
  std::vector<std::pair<std::string, std::string>> names(count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto text_of = [&](auto get) {
      return text_from([&](char* text, std::size_t size) { return get(creation, i, text, size); });
    };
    names[i] = {text_of(H5Pget_virtual_filename), text_of(H5Pget_virtual_dsetname)};
  }
  return names;
}

std::string escaped_for_mapping(const std::string& name) {
  std::string escaped;
  for (const char letter : name) escaped.append(letter == '%' ? 2 : 1, letter);
  return escaped;
}

}  // namespace headrace::hdf5
