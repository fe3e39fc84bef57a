#pragma once

// Arrays from the names of files.

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/cast.hpp>
#include <headrace/join.hpp>
#include <headrace/location.hpp>
#include <headrace/unpack.hpp>

namespace headrace {

/// The numbers that a source's stored values stand for. `AnyArray(source)` is those as they are.
inline AnyArray unpack(const std::shared_ptr<const Source>& source) {
  const AnyArray stored(source);
  return unpack(stored, source->packing());
}

/// The array at `FILE::DATASET[SLICES]`, unpacked if netCDF's attributes say so.
/// @throws what `open_source` does.
inline AnyArray open(std::string_view location) { return unpack(open_source(location)); }

/// The same as `T`. The conversion, if there is one, happens on the device. A table's records are
/// read as a struct that declares the same members in the same order.
template <Element T>
Array<T> open(std::string_view location) {
  return cast<T>(open(location));
}

/// A dataset as `T`, for names that are to be taken literally.
/// @throws what `hdf5_source` does.
template <Element T>
Array<T> open(const std::filesystem::path& file, const std::string& dataset) {
  return cast<T>(unpack(hdf5_source(file, dataset)));
}

/// Returns, by location, the arrays of those locations that are members of a table which others of
/// them name too. A pass reads each such table once.
inline std::map<std::string, AnyArray> open_shared_members(
    const std::vector<std::string>& locations) {
  std::map<std::string, AnyArray> members;
  for (const auto& [source, offsets] : shared_tables(locations)) {
    const AnyArray records(source);
    for (const auto& [location, offset] : offsets) {
      const std::shared_ptr<const Source> alone = open_source(location);
      members.emplace(location,
                      member(records, offset, alone->dtype()).with_metadata(alone->metadata()));
    }
  }
  return members;
}

/// Opens several locations as `open` does, but members of one table come from one read.
inline std::vector<AnyArray> open_together(const std::vector<std::string>& locations) {
  const std::map<std::string, AnyArray> members = open_shared_members(locations);
  std::vector<AnyArray> arrays;
  arrays.reserve(locations.size());
  for (const std::string& location : locations)
    arrays.push_back(members.contains(location) ? members.at(location) : open(location));
  return arrays;
}

}  // namespace headrace
