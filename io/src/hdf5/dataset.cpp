#include "dataset.hpp"

#include <array>
#include <climits>

#include <fmt/format.h>

#include <headrace/detail/text.hpp>
#include <headrace/error.hpp>

#include "catalogue.hpp"
#include "file.hpp"
#include "filters.hpp"

namespace headrace::hdf5 {
namespace {

using Dimensions = std::array<hsize_t, H5S_MAX_RANK>;

/// Newer versions of libhdf5 do not say which file an external link failed to find.
std::string link_target(hid_t file, const std::string& name) {
  H5L_info_t link{};
  if (H5Lget_info(file, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_EXTERNAL) {
    return "the dataset";
  }
  std::vector<char> value(link.u.val_size);
  const char* target_file = nullptr;
  const char* target = nullptr;
  check(H5Lget_val(file, name.c_str(), value.data(), value.size(), H5P_DEFAULT), "read a link");
  check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &target_file, &target),
        "read a link");
  return fmt::format("{}::{}, to which it links", target_file, target);
}

Handle open_dataset(hid_t file, const std::string& name) {
  Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  if (dataset.valid()) return dataset;
  const std::string cause = last_error();
  if (!has_link(file, name)) {
    std::vector<std::string> names;
    for (const DatasetLink& link : dataset_links(file)) names.push_back(link.name);
    throw IoError(fmt::format("there is no such dataset{}; 'headrace info' lists those of a file",
                              detail::suggestion_for(name, names)));
  }
  if (Handle(H5Gopen2(file, name.c_str(), H5P_DEFAULT)).valid()) {
    throw IoError("it is a group, not a dataset; 'headrace info' lists the datasets of a file");
  }
  throw IoError(fmt::format("could not open {}: {}", link_target(file, name), cause));
}

}  // namespace

Dataset::Dataset(hid_t file, const std::string& name) : Dataset(open_dataset(file, name)) {}

Dataset::Dataset(Handle dataset)
    : handle(std::move(dataset)),
      type(H5Dget_type(handle), "read the dataset's type"),
      creation(H5Dget_create_plist(handle), "read the dataset's properties"),
      layout(check(H5Pget_layout(creation), "read the dataset's layout")) {
  const Handle space(H5Dget_space(handle), "read the dataset's shape");
  Dimensions sizes{};
  Dimensions limits{};
  const int rank = check(H5Sget_simple_extent_dims(space, sizes.data(), limits.data()),
                         "read the dataset's shape");
  extents.assign(sizes.begin(), sizes.begin() + rank);
  if (H5Sget_simple_extent_type(space) == H5S_NULL) extents = {0};
  for (int axis = 0; axis < rank; ++axis) {
    if (limits.at(axis) == H5S_UNLIMITED) unlimited_axes.push_back(axis);
  }

  if (layout != H5D_CHUNKED) return;
  check(H5Pget_chunk(creation, rank, sizes.data()), "read the dataset's storage chunk");
  storage_chunk.assign(sizes.begin(), sizes.begin() + rank);
  filters = filters_of(creation);
}

Encoding Dataset::require_readable() const {
  const auto encoding = encoding_of(type);
  if (!encoding)
    throw IoError(fmt::format("its type is {}, and only real numbers can be read", kind_of(type)));
  try {
    size_of(shape(), encoding->dtype);
  } catch (const UsageError& limit) {
    throw IoError(limit.what());
  }
  for (const auto& [id, name, parameters] : filters) {
    if (codecs::find_codec(id) || H5Zfilter_avail(id) > 0) continue;
    throw IoError(
        fmt::format("it needs filter {} ({}), which is not installed; set HDF5_PLUGIN_PATH "
                    "to a folder that holds the plugin",
                    id, name));
  }
  return *encoding;
}

std::int64_t Dataset::storage_chunk_bytes() const {
  return size_of(Shape(storage_chunk), DType::uint8) * static_cast<std::int64_t>(H5Tget_size(type));
}

Files Dataset::files() const {
  if (is_open_for_writing(open_file_of(handle))) return {};
  Files all{file_of(handle)};
  for (int i = 0; i < H5Pget_external_count(creation); ++i) {
    std::array<char, PATH_MAX + 1> name{};
    check(H5Pget_external(creation, i, PATH_MAX, name.data(), nullptr, nullptr),
          "read the dataset's properties");
    all.emplace_back(name.data());
  }
  return all;
}

StoredValue Dataset::fill_value() const {
  H5D_fill_value_t status{};
  H5D_fill_time_t time{};
  check(H5Pfill_value_defined(creation, &status), "read the fill value");
  check(H5Pget_fill_time(creation, &time), "read the fill value");
  StoredValue value{};
  if (status == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER) {
    check(H5Pget_fill_value(creation, type, value.data()), "read the fill value");
  }
  return value;
}

}  // namespace headrace::hdf5
