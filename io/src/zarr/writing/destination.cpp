#include "destination.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <unistd.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "atomic_file.hpp"
#include "stray_files.hpp"
#include "zarr/labels.hpp"
#include "zarr/ome.hpp"

namespace headrace::zarr {
namespace {

namespace fs = std::filesystem;

constexpr const char* consolidated_field = "consolidated_metadata";

bool is_vacant(const fs::path& path) {
  std::error_code unseen;
  return !fs::exists(fs::symlink_status(path, unseen)) ||
         (fs::is_directory(path, unseen) && entries_of(path).empty());
}

/// Returns a file in an array's folder that is neither a document nor a storage chunk.
std::optional<std::string> foreign_entry_in(const fs::path& array) {
  std::optional<std::string> foreign;
  io::with_io_errors([&] {
    for (fs::recursive_directory_iterator entry(array), end; entry != end && !foreign; ++entry) {
      const std::string name = entry->path().filename();
      const bool is_key =
          name.find_first_not_of("0123456789.", name.starts_with('c') ? 1 : 0) == std::string::npos;
      if (io::is_stray(name)) {
        entry.disable_recursion_pending();
      } else if (!is_key && (entry.depth() > 0 || !is_document(name))) {
        foreign = entry->path().lexically_relative(array);
      }
    }
  });
  return foreign;
}

void require_replaceable(const fs::path& folder) {
  const std::optional<Node> node = read_node(folder);
  if (!node)
    throw IoError(
        "it exists and is no Zarr array, so not even --force replaces it; choose another name");
  if (!node->is_array)
    throw IoError("it is a group, and --force replaces only an array; choose another name");
  if (const std::optional<std::string> name = foreign_entry_in(folder))
    throw IoError(fmt::format(
        "it holds {}, which is no part of a Zarr array; move that, or choose another name", *name));
}

/// Other arrays would silently lose their coordinates, or get wrong ones.
void require_no_dependants(const fs::path& group, const std::string& array) {
  for (const std::string& name : entries_of(group)) {
    const std::optional<Sibling> sibling = name == array ? std::nullopt : read_sibling(group, name);
    if (sibling && std::ranges::count(variables_named_by(sibling->node), array) > 0)
      throw IoError(
          fmt::format("it describes {}, and is never replaced; choose another name", name));
  }
}

/// @param group and `array` are paths within the store, and the node is the group's.
void require_no_level(const Node& node, const fs::path& group, const fs::path& array) {
  const std::vector<fs::path> levels = levels_of(node);
  const auto is_it = [&](const fs::path& level) { return group / level == array; };
  if (levels.size() < 2 || std::ranges::none_of(levels, is_it)) return;
  throw IoError(
      "it is one level of an image, and the others would keep their values; write a new .ome.zarr");
}

/// Whether a group has nothing but the arrays of some names.
bool holds_only(const fs::path& group, const std::set<std::string>& names) {
  return std::ranges::all_of(entries_of(group), [&](const std::string& name) {
    if (is_document(name)) return true;
    const std::optional<Node> node = names.contains(name) ? read_node(group / name) : std::nullopt;
    return node && node->is_array && !fs::is_symlink(group / name) &&
           !foreign_entry_in(group / name);
  });
}

/// Whether a group has nothing but one array, and the variables that describe that.
bool holds_only_array(const fs::path& group, const std::string& array) {
  std::set<std::string> names;
  for (std::vector waiting{array}; !waiting.empty();) {
    const std::string name = waiting.back();
    waiting.pop_back();
    const std::optional<Node> node =
        is_plain_name(name) && names.insert(name).second ? read_node(group / name) : std::nullopt;
    if (node) std::ranges::copy(variables_named_by(*node), std::back_inserter(waiting));
  }
  return !is_vacant(group / array) && holds_only(group, names);
}

/// Removes a group's copy of the documents below it, which would soon describe other values.
/// @return whether it had one.
bool unconsolidate(const fs::path& group) {
  std::optional<Node> node = read_node(group);
  if (!node) return false;
  if (node->version == 2) return unlink((group / ".zmetadata").c_str()) == 0;
  if (field(node->document, consolidated_field).is_null()) return false;
  node->document.erase(consolidated_field);
  write_node(group, *node);
  return true;
}

/// Readers do without the copy, so a malformed node elsewhere is no reason to fail a finished job.
void consolidate_if_possible(const fs::path& group) try {
  consolidate(group);
} catch (const IoError&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace

Destination::Destination(const fs::path& store, const std::string& array,
                         const SinkOptions& options)
    : store_(io::writable_place((store / "").parent_path())),
      array_(path_within(array)),
      force_(options.force),
      is_image_(toolkit::lower_case((store / "").parent_path().string()).ends_with(".ome.zarr")) {
  if (is_image_ && !array_.empty())
    throw UsageError("an OME-Zarr image is the whole store; leave out ::" + array);
  const std::optional<Node> root = array_.empty() ? std::nullopt : read_node(store_);
  version_ = options.zarr_format.value_or(root ? root->version : 3);
  if (version_ != 2 && version_ != 3)
    throw UsageError(fmt::format("Zarr has the formats 2 and 3, and no {}", version_));
  std::ignore = plan();
}

Destination::Plan Destination::plan_for_store() const {
  if (is_vacant(store_)) return {fs::path()};
  const std::optional<Node> node = read_node(store_);
  if (!node || node->is_array) {
    require_replaceable(store_);
  } else if (const std::vector<fs::path> levels = levels_of(*node); !levels.empty()) {
    if (!holds_only(store_, {levels.begin(), levels.end()}))
      throw IoError(
          "it holds more than the levels of an image, so not even --force replaces it; choose "
          "another name");
  } else if (!holds_only_array(store_, "data")) {
    throw IoError(
        fmt::format("it is a group, and --force replaces only an array; name one, as in {}::data",
                    store_.filename().string()));
  }
  return {fs::path(), true};
}

Destination::Plan Destination::plan() const {
  Plan plan;
  if (array_.empty()) plan = plan_for_store();
  fs::path group;
  for (const fs::path& step : array_) {
    if (is_vacant(store_ / group)) return {group};
    const std::optional<Node> node = read_node(store_ / group);
    const std::string name = group.empty() ? "the store" : group.string();
    if (!node || node->is_array)
      throw IoError(name + " is no Zarr group, so no array can be added to it");
    if (node->version != version_)
      throw UsageError(
          fmt::format("{} has Zarr's format {}, and not {}", name, node->version, version_));
    require_no_level(*node, group, array_);
    group /= step;
  }
  if (!array_.empty()) {
    const fs::path parent = store_ / array_.parent_path();
    if (access(parent.c_str(), W_OK) != 0) detail::throw_system_error("write to its group");
    plan = {.replaces = !is_vacant(store_ / array_), .siblings = entries_of(parent)};
    if (plan.replaces) require_replaceable(store_ / array_);
    if (holds_only_array(parent, array_.filename())) plan.whole = array_.parent_path();
    if (plan.replaces && !plan.whole) require_no_dependants(parent, array_.filename());
  }
  if (plan.replaces && !force_)
    throw IoError("it exists already; choose another name, or replace it with --force");
  if (plan.replaces && access((store_ / array_).c_str(), W_OK) != 0)
    detail::throw_system_error("write to it");
  return plan;
}

void Destination::install(const Plan& plan, const io::AtomicFolder& folder,
                          const fs::path& tree) const {
  const auto install = [&](const fs::path& within) {
    within.empty() ? folder.install(tree, store_) : folder.install(tree / within, store_ / within);
  };
  std::vector<fs::path> consolidated;
  for (fs::path group; const fs::path& step : plan.whole.value_or(array_)) {
    if (unconsolidate(store_ / group)) consolidated.push_back(store_ / group);
    group /= step;
  }
  try {
    // A variable means nothing to the group's other arrays, so it can come before its own.
    for (const std::string& name :
         plan.whole ? std::vector<std::string>() : entries_of(tree / array_.parent_path())) {
      if (!is_document(name) && name != array_.filename()) install(array_.parent_path() / name);
    }
    install(plan.whole.value_or(array_));
  } catch (const IoError&) {
    std::ranges::for_each(consolidated, consolidate_if_possible);
    throw;
  }
  std::ranges::for_each(consolidated, consolidate_if_possible);
}

void consolidate(const fs::path& group) {
  std::optional<Node> root = read_node(group);
  if (!root) return;
  Json all = Json::object();
  const auto add = [&](const fs::path& path, const Node& node) {
    if (node.version != root->version) return false;
    if (node.version == 2) {
      all[(path / node.document_name()).string()] = node.document;
      all[(path / ".zattrs").string()] = node.attributes;
    } else if (!path.empty()) {
      all[path.string()] = node.document;
      all[path.string()]["attributes"] = node.attributes;
      all[path.string()].erase(consolidated_field);
    }
    return true;
  };
  add({}, *root);
  visit_nodes(group, add);
  if (root->version == 2)
    return write_document(group / ".zmetadata",
                          {{"metadata", all}, {"zarr_consolidated_format", 1}});
  root->document[consolidated_field] = {
      {"kind", "inline"}, {"must_understand", false}, {"metadata", all}};
  write_node(group, *root);
}

}  // namespace headrace::zarr
