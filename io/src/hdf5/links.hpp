#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "library.hpp"

// The Lock is held for all of these. Failures are thrown as IoError.
namespace headrace::hdf5 {

/// Calls `body(absolute_name, type)` for every link in the file.
void visit_links(hid_t file, const std::function<void(const std::string&, H5L_type_t)>& body);

/// The absolute names of all hard links in a file. A group that has several is entered once.
std::vector<std::string> hard_links(hid_t file);

/// The same for all names of one object, and for no other object of its file.
hobj_ref_t address_of(hid_t location, const std::string& name = ".");

/// Returns an absolute name of an object in the file that stores it, which is empty if it has none.
std::string name_in_file(hid_t object);

/// Where a soft or an external link leads, as a user would write it. Nothing for a hard link.
std::optional<std::string> target_of_link(hid_t file, const std::string& name);

/// The other hard links to the dataset of this name.
std::vector<std::string> other_names(hid_t file, const std::string& dataset);

}  // namespace headrace::hdf5
