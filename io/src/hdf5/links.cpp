#include "links.hpp"

#include <fmt/format.h>

#include "file.hpp"

namespace headrace::hdf5 {
namespace {

/// One link has two paths if its group has.
bool is_same_link(hid_t file, const std::filesystem::path& one,
                  const std::filesystem::path& other) {
  return one.filename() == other.filename() &&
         address_of(file, one.parent_path()) == address_of(file, other.parent_path());
}

}  // namespace

void visit_links(hid_t file, const std::function<void(const std::string&, H5L_type_t)>& body) {
  const auto start = std::bind_front(H5Lvisit, file, H5_INDEX_NAME, H5_ITER_INC);
  const auto visit = [&](hid_t, const char* name, const H5L_info_t* link, void*) {
    body(std::string("/") + name, link->type);
  };
  check(iterate(start, visit), "list the file's objects");
}

std::vector<std::string> hard_links(hid_t file) {
  std::vector<std::string> names;
  visit_links(file, [&](const std::string& name, H5L_type_t type) {
    if (type == H5L_TYPE_HARD) names.push_back(name);
  });
  return names;
}

hobj_ref_t address_of(hid_t location, const std::string& name) {
  hobj_ref_t address{};
  check(H5Rcreate(&address, location, name.c_str(), H5R_OBJECT, H5I_INVALID_HID),
        "examine an object");
  return address;
}

std::string name_in_file(hid_t object) {
  // An identifier remembers the links by which it was opened, which may lie in another file.
  const hobj_ref_t address = address_of(object);
  return text_from([&](char* text, std::size_t size) {
    return H5Rget_name(object, H5R_OBJECT, &address, text, size);
  });
}

std::optional<std::string> target_of_link(hid_t file, const std::string& name) {
  H5L_info_t link{};
  if (H5Lget_info(file, name.c_str(), &link, H5P_DEFAULT) < 0 ||
      (link.type != H5L_TYPE_SOFT && link.type != H5L_TYPE_EXTERNAL)) {
    return std::nullopt;
  }
  std::vector<char> value(link.u.val_size);
  check(H5Lget_val(file, name.c_str(), value.data(), value.size(), H5P_DEFAULT), "read a link");
  if (link.type == H5L_TYPE_SOFT) return std::filesystem::path(name).parent_path() / value.data();
  const char* target_file = nullptr;
  const char* target = nullptr;
  check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &target_file, &target),
        "read a link");
  return fmt::format("{}::{}", target_file, target);
}

std::vector<std::string> other_names(hid_t file, const std::string& dataset) {
  const Handle object(H5Dopen2(file, dataset.c_str(), H5P_DEFAULT));
  if (!object.valid() || link_count(object) == 1) return {};
  const hobj_ref_t address = address_of(object);
  std::vector<std::string> names = hard_links(file);
  std::erase_if(names, [&](const std::string& name) {
    return address_of(file, name) != address || is_same_link(file, name, dataset);
  });
  return names;
}

}  // namespace headrace::hdf5
