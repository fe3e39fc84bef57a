#include "dataset.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>

#include <fmt/format.h>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "file.hpp"
#include "filters.hpp"
#include "hdf5/reading/catalogue.hpp"
#include "matlab.hpp"
#include "records.hpp"

namespace headrace::hdf5 {
namespace {

using Dimensions = std::array<hsize_t, H5S_MAX_RANK>;

Handle open_existing(hid_t file, const std::string& name, hid_t access) {
  Handle dataset = try_open_dataset(file, name, access);
  if (dataset.valid()) return dataset;
  const std::string cause = last_error();
  if (!has_link(file, name)) {
    std::vector<std::string> names;
    for (const DatasetLink& link : dataset_links(file)) names.push_back(link.name);
    throw IoError(fmt::format("there is no such dataset{}; 'headrace info' lists those of a file",
                              toolkit::suggestion_for(name, names)));
  }
  if (Handle(H5Gopen2(file, name.c_str(), H5P_DEFAULT)).valid()) {
    throw IoError("it is a group, not a dataset; 'headrace info' lists the datasets of a file");
  }
  // Newer versions of libhdf5 do not say which file an external link failed to find.
  const std::optional<std::string> target = external_target(file, name);
  throw IoError(fmt::format("could not open {}: {}",
                            target ? *target + ", to which it links" : "the dataset", cause));
}

/// Asking a virtual dataset for its dataspace would have libhdf5 open its sources, all at once.
Handle stored_space(const Dataset& dataset) {
  constexpr std::string_view action = "read the dataset's shape";
  std::size_t mappings = 0;
  if (dataset.layout == H5D_VIRTUAL)
    check(H5Pget_virtual_count(dataset.creation, &mappings), action);
  return {mappings > 0 ? H5Pget_virtual_vspace(dataset.creation, 0) : H5Dget_space(dataset.handle),
          action};
}

/// A part of a dataset's bytes that lies in a file of its own.
struct ExternalPart {
  std::filesystem::path file;
  std::int64_t offset;
  hsize_t bytes;
};

std::vector<ExternalPart> external_parts(const Dataset& dataset) {
  constexpr std::string_view action = "read the dataset's properties";
  std::vector<ExternalPart> parts;
  for (int i = 0; i < H5Pget_external_count(dataset.creation); ++i) {
    const Handle access(H5Dget_access_plist(dataset.handle), action);
    const std::filesystem::path prefix = text_from(
        [&](char* text, std::size_t size) { return H5Pget_efile_prefix(access, text, size); });
    std::array<char, PATH_MAX + 1> name{};
    std::int64_t offset = 0;
    hsize_t bytes = 0;
    check(H5Pget_external(dataset.creation, i, PATH_MAX, name.data(), &offset, &bytes), action);
    parts.push_back({prefix / name.data(), offset, bytes});
  }
  return parts;
}

/// libhdf5 reads zeros past the end of an external file.
void require_external_bytes(const std::vector<ExternalPart>& parts, hsize_t wanted) {
  for (const auto& [file, offset, most] : parts) {
    if (wanted == 0) return;
    const hsize_t bytes = std::min(wanted, most);
    const std::int64_t size = detail::open_regular_file(file).status().st_size;
    if (std::cmp_less(size - offset, bytes)) {
      throw IoError(fmt::format("its external storage {} has {} bytes, but should have {}",
                                file.string(), size, offset + bytes));
    }
    wanted -= bytes;
  }
}

/// Refuses a header whose shape has been damaged, by which other bytes would pass for values.
void require_storage(const Dataset& dataset) {
  for (std::size_t axis = 0; axis < dataset.max_extents.size(); ++axis) {
    if (std::cmp_less_equal(dataset.extents[axis], dataset.max_extents[axis])) continue;
    throw IoError(fmt::format("it is corrupt: axis {} has the extent {}, past its maximum of {}",
                              axis, dataset.extents[axis], dataset.max_extents[axis]));
  }
  require_untruncated(open_file_of(dataset.handle));
  if (dataset.layout != H5D_CONTIGUOUS && dataset.layout != H5D_COMPACT) return;
  const hsize_t wanted = dataset.shape().product() * H5Tget_size(dataset.type);
  if (const auto parts = external_parts(dataset); !parts.empty())
    return require_external_bytes(parts, wanted);
  if (const hsize_t stored = H5Dget_storage_size(dataset.handle); stored > 0 && stored < wanted) {
    throw IoError(fmt::format("it is corrupt: its shape {} takes {} bytes, but {} are stored",
                              to_string(dataset.shape()), wanted, stored));
  }
}

}  // namespace

Dataset::Dataset(hid_t file, const std::string& name, hid_t access)
    : Dataset(open_existing(file, name, access)) {}

Dataset::Dataset(Handle dataset)
    : handle(std::move(dataset)),
      type(H5Dget_type(handle), "read the dataset's type"),
      creation(H5Dget_create_plist(handle), "read the dataset's properties"),
      layout(check(H5Pget_layout(creation), "read the dataset's layout")) {
  const Handle space = stored_space(*this);
  Dimensions sizes{};
  Dimensions limits{};
  const int rank = check(H5Sget_simple_extent_dims(space, sizes.data(), limits.data()),
                         "read the dataset's shape");
  extents.assign(sizes.begin(), sizes.begin() + rank);
  max_extents.assign(limits.begin(), limits.begin() + rank);
  if (H5Sget_simple_extent_type(space) == H5S_NULL) extents = {0};
  for (int axis = 0; axis < rank; ++axis) {
    if (limits.at(axis) == H5S_UNLIMITED) unlimited_axes.push_back(axis);
  }

  if (const std::optional<EmptyArray> empty = matlab_empty_array(handle)) {
    type = type_for(empty->dtype);
    extents = empty->extents;
    max_extents.clear();
    unlimited_axes.clear();
    return;
  }

  if (layout != H5D_CHUNKED) return;
  check(H5Pget_chunk(creation, rank, sizes.data()), "read the dataset's storage chunk");
  storage_chunk.assign(sizes.begin(), sizes.begin() + rank);
  filters = filters_of(creation);
}

Encoding Dataset::require_readable() const {
  std::optional<Encoding> encoding = number_encoding_of(type);
  if (!encoding) encoding = record_encoding_of(type);
  if (!encoding)
    throw IoError(fmt::format("its type is {}, and only numbers can be read", kind_of(type)));
  try {
    size_of(shape(), encoding->dtype);
  } catch (const UsageError& limit) {
    throw IoError(limit.what());
  }
  require_no_matlab_object(handle);
  require_storage(*this);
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

io::Stamps Dataset::stamps() const {
  using Appends = io::Stamp::Appends;
  const Handle file = open_file_of(handle);
  if (is_open_for_writing(file)) return {};
  io::Stamps all{io::Stamp(file_of(handle), has_swmr_writer(file) ? Appends::yes : Appends::no)};
  for (const ExternalPart& part : external_parts(*this)) all.emplace_back(part.file);
  return all;
}

StoredValue Dataset::fill_value() const {
  H5D_fill_value_t status{};
  H5D_fill_time_t time{};
  check(H5Pfill_value_defined(creation, &status), "read the fill value");
  check(H5Pget_fill_time(creation, &time), "read the fill value");
  StoredValue value(H5Tget_size(type));
  if (status == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER) {
    check(H5Pget_fill_value(creation, type, value.data()), "read the fill value");
  }
  return value;
}

}  // namespace headrace::hdf5
