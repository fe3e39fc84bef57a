#include "file.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/error.hpp>

#include "foreign_formats.hpp"

namespace headrace::hdf5 {
namespace {

constexpr std::string_view lacks_signature = "signature not found";

std::string explained(const std::string& cause) {
  const auto says = [&](std::string_view words) { return cause.find(words) != std::string::npos; };
  if (says(lacks_signature)) return "it is not an HDF5 file";
  if (says("unable to lock")) {
    return "another process, or h5py in this one, has it open for writing; close it, or set "
           "HDF5_USE_FILE_LOCKING=FALSE to go ahead anyway";
  }
  if (says("already open for write")) {
    return "another process has it open for writing, or died while it had; after a crash, run "
           "h5clear -s on it";
  }
  return cause;
}

[[noreturn]] void throw_unopened(const std::filesystem::path& path, const std::string& reason) {
  throw IoError(fmt::format("could not open {}: {}", path.string(), reason));
}

unsigned intent_of(hid_t file) {
  unsigned intent = 0;
  check(H5Fget_intent(file, &intent), "read the file's properties");
  return intent;
}

hsize_t user_block_bytes(hid_t file) {
  hsize_t bytes = 0;
  check(H5Pget_userblock(Handle(H5Fget_create_plist(file), "read the file's properties"), &bytes),
        "read the file's properties");
  return bytes;
}

bool is_open_for_swmr(hid_t file) { return (intent_of(file) & H5F_ACC_SWMR_READ) != 0; }

/// With file locking off, newer versions of libhdf5 open a SWMR writer's file as if it were at
/// rest.
bool should_be_open_for_swmr(hid_t object) {
  const Handle file = open_file_of(object);
  return !is_open_for_swmr(file) && has_swmr_writer(file);
}

/// Calls `open(access)`, and then again with properties that open other files for SWMR.
template <class Open>
Handle open_through_links(hid_t access, const Open& open) {
  if (Handle object(open(access)); object.valid() && !should_be_open_for_swmr(object))
    return object;
  const hid_t first_errors = H5Eget_current_stack();
  Handle object;
  if (const Handle swmr(access == H5P_DEFAULT ? H5Pcreate(H5P_DATASET_ACCESS) : H5Pcopy(access));
      H5Pset_elink_acc_flags(swmr, H5F_ACC_RDONLY | H5F_ACC_SWMR_READ) >= 0) {
    object = Handle(open(swmr));
  }
  H5Eset_current_stack(first_errors);
  return object;
}

}  // namespace

Handle open_to_read(const std::filesystem::path& path) {
  // The system says best why a path cannot be opened, and libhdf5 would hang on a pipe.
  detail::open_regular_file(path);
  const Lock lock;
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  if (!file.valid()) throw_unopened(path, explained(last_error()));
  return file;
}

Handle open_input(const std::filesystem::path& path) {
  const auto refuse_foreign_format = [&] {
    if (const auto explanation = io::explain_foreign_format(path))
      throw_unopened(path, *explanation);
  };
  if (std::error_code unseen; std::filesystem::is_directory(path, unseen)) refuse_foreign_format();
  detail::open_regular_file(path);
  const Lock lock;
  if (Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
      file.valid() && !should_be_open_for_swmr(file))
    return file;
  const std::string cause = last_error();
  if (cause.find(lacks_signature) != std::string::npos) {
    refuse_foreign_format();
    throw_unopened(path, fmt::format("{}; {}", explained(cause), io::formats_that_are_read));
  }
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, H5P_DEFAULT));
  if (!file.valid()) throw_unopened(path, explained(cause));
  try {
    require_untruncated(file);
  } catch (const IoError& error) {
    throw_unopened(path, error.what());
  }
  return file;
}

Handle open_object(hid_t location, const std::string& name) {
  return open_through_links(H5P_DEFAULT,
                            [&](hid_t access) { return H5Oopen(location, name.c_str(), access); });
}

Handle try_open_dataset(hid_t location, const std::string& name, hid_t access) {
  return open_through_links(access,
                            [&](hid_t tried) { return H5Dopen2(location, name.c_str(), tried); });
}

std::vector<std::string> members_of(hid_t group) {
  std::vector<std::string> names;
  const auto start = std::bind_front(H5Literate, group, H5_INDEX_NAME, H5_ITER_INC, nullptr);
  check(iterate(start, [&](hid_t, const char* name, auto...) { names.emplace_back(name); }),
        "list a group");
  return names;
}

std::optional<std::string> external_target(hid_t location, const std::string& name) {
  H5L_info_t link{};
  if (H5Lget_info(location, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_EXTERNAL)
    return std::nullopt;
  std::vector<char> value(link.u.val_size);
  const char* file = nullptr;
  const char* object = nullptr;
  check(H5Lget_val(location, name.c_str(), value.data(), value.size(), H5P_DEFAULT), "read a link");
  check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file, &object), "read a link");
  return fmt::format("{}::{}", file, object);
}

std::vector<std::string> lineage(const std::string& name) {
  std::vector<std::string> paths;
  std::string path;
  for (const auto& part : std::filesystem::path(name).relative_path()) {
    if (!part.empty() && part != ".") paths.push_back(path += "/" + part.string());
  }
  return paths;
}

std::string absolute_name(const std::string& name) {
  const auto paths = lineage(name);
  return paths.empty() ? "/" : paths.back();
}

bool has_link(hid_t file, const std::string& name) {
  const Lock lock;
  return std::ranges::all_of(lineage(name), [&](const std::string& path) {
    return H5Lexists(file, path.c_str(), H5P_DEFAULT) > 0;
  });
}

unsigned link_count(hid_t object) {
  H5O_info_t info{};
#if H5_VERSION_GE(1, 12, 0)
  check(H5Oget_info3(object, &info, H5O_INFO_BASIC), "examine an object");
#else
  check(H5Oget_info2(object, &info, H5O_INFO_BASIC), "examine an object");
#endif
  return info.rc;
}

Handle open_file_of(hid_t object) { return {H5Iget_file_id(object), "find an object's file"}; }

bool is_open_for_writing(hid_t file) { return (intent_of(file) & H5F_ACC_RDWR) != 0; }

bool has_swmr_writer(hid_t file) {
  if (is_open_for_writing(file) || !has_default_driver(file)) return false;
  // libhdf5 has no call that gives the superblock's status flags, so they are read from the file.
  constexpr std::size_t version_at = 8;
  constexpr std::size_t flags_at = 11;
  constexpr std::uint8_t swmr_write_flag = 4;
  std::array<std::uint8_t, flags_at + 1> superblock{};
  detail::DescriptorView(descriptor_of(file))
      .read(static_cast<std::int64_t>(user_block_bytes(file)),
            std::as_writable_bytes(std::span(superblock)));
  return superblock[version_at] >= 3 && (superblock[flags_at] & swmr_write_flag) != 0;
}

void require_untruncated(hid_t file) {
  if (!is_open_for_swmr(file) || !has_default_driver(file) || has_swmr_writer(file)) return;
  haddr_t end = 0;
  check(H5Fget_eoa(file, &end), "read the file's properties");
  const auto bytes = detail::DescriptorView(descriptor_of(file)).status().st_size;
  if (std::cmp_less(bytes, end))
    throw IoError(fmt::format("the file is truncated: it has {} of {} bytes", bytes, end));
}

bool has_default_driver(hid_t file) {
  const Handle access(H5Fget_access_plist(file), "read the file's properties");
  return H5Pget_driver(access) == H5FD_SEC2;
}

int descriptor_of(hid_t file) {
  void* descriptor = nullptr;
  check(H5Fget_vfd_handle(file, H5P_DEFAULT, &descriptor), "find the dataset's file");
  return *static_cast<int*>(descriptor);
}

bool has_user_block(hid_t object) { return user_block_bytes(open_file_of(object)) > 0; }

std::filesystem::path file_of(hid_t object) {
  return text_from([&](char* text, std::size_t size) { return H5Fget_name(object, text, size); });
}

}  // namespace headrace::hdf5
