#include "catalogue.hpp"

#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/error.hpp>
#include <headrace/hdf5.hpp>
#include <headrace/toolkit/text.hpp>

#include "direct_reader.hpp"
#include "hdf5/attributes.hpp"
#include "hdf5/file.hpp"
#include "hdf5/links.hpp"
#include "hdf5/metadata/attribute_values.hpp"
#include "hdf5/metadata/metadata_reader.hpp"
#include "hdf5/netcdf.hpp"
#include "hdf5/nexus.hpp"
#include "hdf5/records.hpp"
#include "hdf5/scales.hpp"
#include "hdf5/virtual/virtual_reader.hpp"

namespace headrace::hdf5 {

namespace {

/// Lists the links that lead to a dataset, and those whose object does not open.
std::vector<DatasetLink> candidate_links(hid_t file) {
  std::vector<DatasetLink> links;
  visit_links(file, [&](const std::string& name, H5L_type_t type) {
    const Handle object = open_object(file, name);
    if (!object.valid() || H5Iget_type(object) == H5I_DATASET)
      links.push_back({name, type == H5L_TYPE_SOFT, object.valid()});
  });
  return links;
}

std::string layout_name(const Dataset& dataset) {
  switch (dataset.layout) {
    case H5D_COMPACT: return "compact";
    case H5D_CHUNKED: return "chunked";
    case H5D_VIRTUAL: return "virtual";
    default: return H5Pget_external_count(dataset.creation) > 0 ? "external" : "contiguous";
  }
}

/// Returns nothing if libhdf5 cannot tell.
std::optional<double> written_share_of(const Dataset& dataset) {
  if (dataset.layout == H5D_VIRTUAL || dataset.shape().product() == 0) return std::nullopt;
  if (dataset.layout != H5D_CHUNKED) return H5Dget_storage_size(dataset.handle) > 0 ? 1 : 0;
  double all = 1;
  for (std::size_t axis = 0; axis < dataset.extents.size(); ++axis)
    all *= static_cast<double>(ceil_div(dataset.extents[axis], dataset.storage_chunk[axis]));
  hsize_t written = 0;
  const Handle space(H5Dget_space(dataset.handle));
  if (H5Dget_num_chunks(dataset.handle, space, &written) < 0) return std::nullopt;
  return std::min(static_cast<double>(written) / all, 1.0);
}

DatasetInfo describe(hid_t file, const std::string& name, MetadataReader& reader) {
  DatasetInfo info;
  info.name = std::filesystem::path(name).parent_path() / netcdf_name_of(name);
  try {
    Dataset dataset(file, name);
    info.shape = dataset.extents;
    const auto encoding = number_encoding_of(dataset.type);
    info.type = encoding ? to_string(encoding->dtype) : kind_of(dataset.type);
    info.layout = layout_name(dataset);
    info.storage_chunk = dataset.storage_chunk;
    for (const codecs::Filter& filter : dataset.filters) info.filters.push_back(filter.name);
    info.stored_bytes = static_cast<std::int64_t>(H5Dget_storage_size(dataset.handle));
    if (encoding) info.bytes = size_of(dataset.shape(), encoding->dtype);
    const Encoding readable = dataset.require_readable();
    info.written_share = written_share_of(dataset);
    const auto mapped =
        dataset.layout == H5D_VIRTUAL ? std::make_unique<VirtualDataset>(dataset) : nullptr;
    info.metadata = reader.read(name, dataset);
    const Shape shape = info.metadata.shape();
    info.shape.assign(shape.begin(), shape.end());
    const auto element_bytes = static_cast<std::int64_t>(H5Tget_size(dataset.type));
    info.bytes = encoding ? size_of(shape, readable.dtype)
                          : size_of({shape.product(), element_bytes}, DType::uint8);
    if (!encoding && H5Tget_class(dataset.type) == H5T_COMPOUND)
      info.members = numeric_members_of(dataset.type);
    if (!mapped) {
      info.direct = can_read_directly(dataset, readable);
      return info;
    }
    const io::Region whole = io::Region::of(Box::whole(dataset.shape()));
    mapped->examine(whole);
    mapped->require(whole);
    info.direct = can_read_directly(*mapped, readable, whole);
  } catch (const Error& error) {
    info.problem = error.what();
  }
  return info;
}

std::string only_numeric_dataset(hid_t file) {
  std::vector<std::string> names;
  std::vector<std::string> describing;
  std::vector<std::string> others;
  std::vector<std::string> referred_to = variables_of(file, "/");
  // A link to a missing file may be what the user means, so it must not yield to another dataset.
  for (const auto& [name, soft, opens] : candidate_links(file)) {
    if (!opens && !soft) names.push_back(name);
    if (!opens || soft) continue;
    const Dataset dataset(file, name);
    std::ranges::copy(variables_of(file, name), std::back_inserter(referred_to));
    if (!encoding_of(dataset.type) &&
        (number_encoding_of(dataset.type) || record_encoding_of(dataset.type)))
      others.push_back(name);
    if (!encoding_of(dataset.type) || is_placeholder(dataset.handle)) continue;
    (is_scale(dataset.handle) ? describing : names).push_back(name);
  }
  const std::set<std::string> variables(referred_to.begin(), referred_to.end());
  const auto is_data = [&](const std::string& name) { return !variables.contains(name); };
  if (std::ranges::any_of(names, is_data) || !describing.empty())
    std::erase_if(names, std::not_fn(is_data));
  // Complex numbers and tables count only in a file that has no data of real numbers.
  if (names.empty()) names = others.empty() ? describing : others;
  for (std::string& name : names)
    name = std::filesystem::path(name).parent_path() / netcdf_name_of(name);
  if (names.size() == 1) return names[0];
  const std::string path = file_of(file).string();
  if (names.empty()) throw IoError(path + " holds no numeric dataset");
  throw IoError(fmt::format("{} holds {} numeric datasets; choose one, as in {}::{}, from {}", path,
                            names.size(), path, names[0], toolkit::listed(names)));
}

}  // namespace

std::vector<DatasetLink> dataset_links(hid_t file) {
  std::vector<DatasetLink> links = candidate_links(file);
  std::erase_if(links, [&](const DatasetLink& link) {
    return !link.opens && target_of_link(file, link.name).has_value();
  });
  return links;
}

std::string default_dataset(hid_t file) {
  const std::optional<std::string> signal = nexus_signal(file);
  if (!signal) return only_numeric_dataset(file);
  const std::vector<std::string> parts = numbered_parts(file, *signal);
  if (parts.size() <= 1) return *signal;
  const std::string path = file_of(file).string();
  throw IoError(fmt::format(
      "{} holds its frames in {} datasets, {} to {}; choose one, as in {}::{}, or read that file "
      "alone for all of them",
      path, parts.size(), parts.front(), parts.back(), path, *signal));
}

std::vector<std::string> frames_of_master(const std::filesystem::path& file) {
  const Lock lock;
  const Handle handle = open_input(file);
  const std::string signal = nexus_signal(handle).value_or("/entry/data/data_000001");
  std::vector<std::string> parts = numbered_parts(handle, signal);
  const bool is_master =
      parts.size() > 1 && (nexus_signal(handle) || nexus_class(handle, "/entry/data") == "NXdata");
  if (!is_master) return {};
  std::set<std::int64_t> numbers;
  const std::size_t digits = signal.find_last_not_of("0123456789") + 1;
  for (const std::string& part : parts)
    numbers.insert(toolkit::to_integer(part.substr(digits)).value_or(0));
  for (std::int64_t number = *numbers.begin(); number < *numbers.rbegin(); ++number) {
    if (numbers.contains(number)) continue;
    throw IoError(fmt::format("{}::{}{:0{}} is missing from the frames of that master",
                              file.string(), signal.substr(0, digits), number,
                              signal.size() - digits));
  }
  return parts;
}

std::vector<std::string> children_of(const std::filesystem::path& file, const std::string& group) {
  const Lock lock;
  const Handle handle = open_input(file);
  const Handle object = open_object(handle, absolute_name(group));
  if (!object.valid()) return {};
  if (H5Iget_type(object) == H5I_GROUP) return members_of(object);
  if (H5Iget_type(object) != H5I_DATASET) return {};
  const Handle type(H5Dget_type(object), "read the dataset's type");
  return H5Tget_class(type) == H5T_COMPOUND ? numeric_members_of(type) : std::vector<std::string>();
}

}  // namespace headrace::hdf5

namespace headrace {

std::vector<DatasetInfo> hdf5::list_datasets(const std::filesystem::path& file) {
  const hdf5::Lock lock;
  const hdf5::Handle handle = hdf5::open_input(file);
  hdf5::MetadataReader reader(handle);
  std::vector<DatasetInfo> datasets;
  for (const hdf5::DatasetLink& link : hdf5::dataset_links(handle)) {
    // The variable of the same name stands for such a dimension.
    if (hdf5::stored_name_of(handle, link.name) == link.name)
      datasets.push_back(hdf5::describe(handle, link.name, reader));
  }
  return datasets;
}

DatasetInfo hdf5::describe_dataset(const std::filesystem::path& file, const std::string& dataset) {
  const hdf5::Lock lock;
  const hdf5::Handle handle = hdf5::open_input(file);
  const std::string name = hdf5::stored_name_of(handle, hdf5::absolute_name(dataset));
  try {
    const hdf5::Dataset existing(handle, name);
    hdf5::MetadataReader reader(handle);
    DatasetInfo info = hdf5::describe(handle, name, reader);
    info.attributes = hdf5::read_attributes(existing.handle);
    for (const char* record : {"headrace_command", "headrace_version"}) {
      if (const auto text = hdf5::Attribute(existing.handle, record).text())
        info.attributes.set(record, *text);
    }
    return info;
  } catch (Error& error) {
    error.locate(fmt::format("{}::{}", file.string(), name));
    throw;
  }
}

std::vector<BrokenLink> hdf5::list_broken_links(const std::filesystem::path& file) {
  const hdf5::Lock lock;
  const hdf5::Handle handle = hdf5::open_input(file);
  std::vector<BrokenLink> links;
  for (const hdf5::DatasetLink& link : hdf5::candidate_links(handle)) {
    if (const auto target = link.opens ? std::nullopt : hdf5::target_of_link(handle, link.name))
      links.push_back({link.name, *target});
  }
  return links;
}

}  // namespace headrace
