#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "dataset.hpp"

namespace headrace::hdf5 {

/// The datasets that a virtual dataset is made of, open.
class VirtualSources {
 public:
  /// @throws IoError that names a source which is missing, where libhdf5 would silently read fill
  /// values.
  /// @param depth how many virtual datasets lead to this one.
  explicit VirtualSources(const Dataset& dataset, int depth = 0);

  /// By mapping. Null where a name is a pattern, and the dataset ends where its matches do.
  [[nodiscard]] const std::vector<const Dataset*>& by_mapping() const { return by_mapping_; }

  /// All that hold their values, in the order of the mappings, those behind other virtual datasets
  /// too.
  [[nodiscard]] const Files& files() const { return files_; }

 private:
  Dataset open(const Dataset& owner, const std::string& file, const std::string& name, int depth);

  Files files_;
  std::map<std::pair<std::string, std::string>, Dataset> by_name_;
  std::vector<const Dataset*> by_mapping_;
};

/// The names of the file and the dataset of each mapping, as they are stored.
std::vector<std::pair<std::string, std::string>> mapped_names(hid_t creation);

/// A name as a mapping stores it, in which a percent sign is special.
std::string escaped_for_mapping(const std::string& name);

}  // namespace headrace::hdf5
