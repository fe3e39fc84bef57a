#include "source.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/error.hpp>
#include <headrace/signature.hpp>
#include <headrace/toolkit/grid.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/zarr.hpp>

#include "atomic_folder.hpp"
#include "chunk_reader.hpp"
#include "labels.hpp"
#include "ome.hpp"
#include "stray_files.hpp"

namespace headrace {
namespace zarr {
namespace {

namespace fs = std::filesystem;

/// Returns a path whose last part is the folder's name, and whose parent is the folder above.
fs::path folder_of(const fs::path& store, const fs::path& within) {
  std::error_code unseen;
  const fs::path root = fs::canonical(store, unseen);
  if (unseen) throw IoError(fmt::format("could not open {}: {}", store.string(), unseen.message()));
  return within.empty() ? root : root / within;
}

/// Returns the images below a group, or else the arrays that describe no other.
std::vector<std::string> data_below(const fs::path& folder) {
  std::vector<std::string> images;
  std::vector<std::string> arrays;
  std::set<std::string> variables;
  visit_nodes(folder, [&](const fs::path& path, const Node& node) {
    if (!levels_of(node).empty()) {
      images.push_back(path);
      return false;
    }
    if (!node.is_array) return true;
    arrays.push_back(path);
    for (const std::string& name : variables_named_by(node))
      variables.insert(path.parent_path() / name);
    return true;
  });
  const auto is_variable = [&](const std::string& name) { return variables.contains(name); };
  if (!std::ranges::all_of(arrays, is_variable)) std::erase_if(arrays, is_variable);
  std::ranges::copy(arrays, std::back_inserter(images));
  return images;
}

[[noreturn]] void throw_absent(const fs::path& store, const fs::path& within) {
  std::vector<std::string> names;
  visit_nodes(store, [&](const fs::path& path, const Node& /*node*/) {
    return names.push_back(path), true;
  });
  throw IoError(fmt::format("there is no such array{}; 'headrace info' lists those of a store",
                            toolkit::suggestion_for(within.string(), names)));
}

/// Returns the array that a path means, which may be that of an image or of a group with one array.
std::pair<fs::path, Node> find_array(const fs::path& store, const fs::path& within) {
  const fs::path folder = folder_of(store, within);
  if (std::error_code unseen; !fs::is_directory(folder, unseen)) throw_absent(store, within);
  const std::optional<Node> node = read_node(folder);
  if (node && node->is_array) return {within, *node};
  if (const auto levels = node ? levels_of(*node) : std::vector<fs::path>(); !levels.empty()) {
    const std::optional<Node> finest = read_node(folder / levels[0]);
    if (!finest || !finest->is_array)
      throw IoError(fmt::format("its level '{}' is missing", levels[0].string()));
    return {within / levels[0], *finest};
  }

  std::vector<std::string> names = data_below(folder);
  if (names.size() == 1) return find_array(store, within / names[0]);
  if (names.empty()) throw IoError("it holds no Zarr array");
  throw IoError(fmt::format("it holds {} arrays; choose one, as in {}::{}, from {}", names.size(),
                            store.string(), (within / names[0]).string(), toolkit::listed(names)));
}

/// Calls `body(path)` for each file of an array that is no document.
template <class Body>
void for_each_file(const fs::path& folder, const Body& body) {
  io::with_io_errors([&] {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      const std::string name = entry.path().filename();
      if (!entry.is_directory() && !is_document(name) && !io::is_stray(name)) body(entry.path());
    }
  });
}

/// A sum of digests does not depend on the order in which a folder lists its files.
std::uint64_t digest_of_files(const fs::path& folder) {
  std::uint64_t sum = 0;
  for_each_file(folder, [&](const fs::path& file) {
    std::uint64_t digest = 0xcbf29ce484222325;
    for (const unsigned char letter : io::Stamp(file).signature())
      digest = (digest ^ letter) * 0x100000001b3;
    sum += digest;
  });
  return sum;
}

Metadata metadata_of(const fs::path& folder, const Node& node, const ArrayFormat& format) {
  if (format.text != ArrayFormat::Text::none)
    throw IoError("its type is string, and only numbers can be read");
  Metadata metadata = read_labels(folder, node, format);
  read_image_axes(folder, metadata);
  return metadata;
}

std::string location_of(const fs::path& store, const fs::path& within) {
  return within.empty() ? store.string() : fmt::format("{}::{}", store.string(), within.string());
}

DatasetInfo describe(const fs::path& store, const fs::path& within, const Node& node) {
  const fs::path folder = folder_of(store, within);
  DatasetInfo info;
  info.name = within.empty() ? folder.filename() : within;
  info.type = "unknown";
  try {
    const ArrayFormat format = parse_array_format(node);
    const Shape& unit = format.chunks.storage_chunk;
    info.shape.assign(format.shape.begin(), format.shape.end());
    info.type = format.text == ArrayFormat::Text::none ? to_string(format.dtype) : "string";
    info.layout = format.sharding ? "sharded" : "chunked";
    info.storage_chunk.assign(unit.begin(), unit.end());
    for (const codecs::Filter& filter : format.chunks.filters) info.filters.push_back(filter.name);
    double files = 0;
    for_each_file(folder, [&](const fs::path& file) {
      info.stored_bytes += io::Stamp(file).bytes();
      ++files;
    });
    const auto chunks = static_cast<double>(toolkit::Grid(Box::whole(format.shape), unit).size());
    if (!format.sharding && chunks > 0) info.written_share = std::min(files / chunks, 1.0);
    info.metadata = metadata_of(folder, node, format);
    info.bytes = size_of(format.shape, format.dtype);
    info.direct = true;
  } catch (const IoError& error) {
    info.problem = error.what();
  }
  return info;
}

}  // namespace

bool is_store(const fs::path& folder) {
  std::error_code unseen;
  if (!fs::is_directory(folder, unseen)) return false;
  const auto has = [&](const char* name) { return fs::exists(folder / name, unseen); };
  return has("zarr.json") || has(".zarray") || has(".zgroup") ||
         toolkit::lower_case((folder / "").parent_path().extension().string()) == ".zarr";
}

io::StoredSourcePtr open_array(const fs::path& store, const std::string& array,
                               std::string_view slices) {
  std::string location = location_of(store, array);
  try {
    const auto [within, node] = find_array(store, path_within(array));
    location = location_of(store, within);
    const fs::path folder = folder_of(store, within);
    const io::Stamp stamp(folder / node.document_name());
    const ArrayFormat format = parse_array_format(node);
    return std::make_shared<io::StoredSource>(
        io::StoredArray{
            .name = location,
            .dtype = format.dtype,
            .big_endian = format.big_endian,
            .metadata = metadata_of(folder, node, format),
            .reader = chunk_reader(folder, format),
            // The storage chunks of a store that is being removed would read as its fill value.
            .stamps = {stamp},
            .opens_by_name = true,
            .signature =
                [=](const std::string& selection) {
                  return signature_of(stamp.signature(), digest_of_files(folder), selection);
                }},
        slices);
  } catch (Error& error) {
    error.locate(location);
    throw;
  }
}

std::vector<DatasetInfo> list_datasets(const fs::path& store) {
  if (const std::optional<Node> root = read_node(store); root && root->is_array)
    return {describe(store, {}, *root)};
  std::vector<DatasetInfo> arrays;
  visit_nodes(store, [&](const fs::path& path, const Node& node) {
    if (node.is_array) arrays.push_back(describe(store, path, node));
    return true;
  });
  return arrays;
}

DatasetInfo describe_dataset(const fs::path& store, const std::string& array) try {
  const auto [within, node] = find_array(store, path_within(array));
  DatasetInfo info = describe(store, within, node);
  info.attributes = attributes_in(node.attributes);
  if (const Attributes::Value* fill = info.metadata.attributes.find("_FillValue"))
    info.attributes.put("_FillValue", *fill);
  return info;
} catch (Error& error) {
  error.locate(location_of(store, array));
  throw;
}

std::vector<std::string> children_of(const fs::path& store, const std::string& group) {
  const fs::path folder = store / path_within(group);
  if (std::error_code unseen; !fs::is_directory(folder, unseen)) return {};
  if (const std::optional<Node> node = read_node(folder); node && node->is_array) return {};
  std::vector<std::string> names = entries_of(folder);
  std::erase_if(names, [&](const std::string& name) { return !is_store(folder / name); });
  return names;
}

}  // namespace zarr

std::shared_ptr<Source> zarr_source(const std::filesystem::path& store, const std::string& array,
                                    std::string_view slices) {
  return zarr::open_array(store, array, slices);
}

}  // namespace headrace
