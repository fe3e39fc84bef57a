#include "node.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/units.hpp>

#include "atomic_file.hpp"
#include "atomic_folder.hpp"
#include "stray_files.hpp"

namespace headrace::zarr {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t max_document_bytes = 64 * MiB;
constexpr int max_document_depth = 64;
constexpr std::int64_t max_folders = 1 << 17;
constexpr int max_folder_depth = 16;

constexpr std::array<std::string_view, 3> bare_words{"NaN", "Infinity", "-Infinity"};

std::string marked(std::string_view word) { return fmt::format(R"("\u0001{}")", word); }

std::optional<Json> read_document(const fs::path& path) {
  if (std::error_code unseen; !fs::exists(path, unseen) && !unseen) return std::nullopt;
  const detail::Descriptor file = detail::open_regular_file(path);
  try {
    std::string text(std::min<std::int64_t>(file.status().st_size, max_document_bytes + 1), '\0');
    file.read(0, std::as_writable_bytes(std::span(text)));
    return parse_document(text);
  } catch (Error& error) {
    error.locate(path);
    throw;
  }
}

void visit_below(const fs::path& root, const fs::path& path, int depth, std::int64_t& folders_left,
                 const std::function<bool(const fs::path&, const Node&)>& visit) {
  for (const std::string& name : entries_of(root / path)) {
    const fs::path folder = root / path / name;
    if (std::error_code unseen; !is_plain_name(name) || !fs::is_directory(folder, unseen)) continue;
    if (--folders_left < 0 || depth == max_folder_depth) {
      throw IoError(fmt::format(
          "it has more than {} folders, or more than {} within each other; name an array",
          max_folders, max_folder_depth));
    }
    // Some writers leave out the documents of groups.
    const std::optional<Node> node = read_node(folder);
    if (node ? visit(path / name, *node) && !node->is_array : !fs::is_symlink(folder))
      visit_below(root, path / name, depth + 1, folders_left, visit);
  }
}

}  // namespace

const char* Node::document_name() const {
  if (version == 3) return "zarr.json";
  return is_array ? ".zarray" : ".zgroup";
}

Json parse_document(std::string_view text) {
  if (std::ssize(text) > max_document_bytes)
    throw IoError("it is longer than the limit of " + format_bytes(max_document_bytes));
  std::string strict;
  bool is_quoted = false;
  for (int depth = 0; !text.empty();) {
    const auto* word = std::ranges::find_if(
        bare_words, [&](auto each) { return !is_quoted && text.starts_with(each); });
    if (word != bare_words.end()) {
      strict += marked(*word);
      text.remove_prefix(word->size());
      continue;
    }
    const char letter = text[0];
    const std::string_view taken = text.substr(0, is_quoted && letter == '\\' ? 2 : 1);
    strict += taken;
    text.remove_prefix(taken.size());
    is_quoted = is_quoted != (letter == '"');
    if (!is_quoted && (letter == ']' || letter == '}')) --depth;
    if (!is_quoted && (letter == '[' || letter == '{') && ++depth > max_document_depth)
      throw IoError(fmt::format("it is nested deeper than the limit of {}", max_document_depth));
  }
  Json document;
  with_metadata_errors([&] { document = Json::parse(strict); });
  if (!document.is_object()) throw IoError("its metadata is malformed: it is no JSON object");
  return document;
}

std::optional<Node> read_node(const fs::path& folder) {
  if (std::error_code unseen; !fs::is_directory(folder, unseen)) return std::nullopt;
  Node node;
  if (std::optional<Json> document = read_document(folder / "zarr.json")) {
    node.document = std::move(*document);
    node.is_array = field(node.document, "node_type") == "array";
    if (field(node.document, "attributes").is_object())
      node.attributes = node.document["attributes"];
    node.document.erase("attributes");
    if (!node.is_array && field(node.document, "node_type") != "group")
      throw IoError((folder / "zarr.json").string() + ": its node_type is neither array nor group");
  } else {
    document = read_document(folder / ".zarray");
    node.version = 2;
    node.is_array = document.has_value();
    if (!document) document = read_document(folder / ".zgroup");
    if (!document) return std::nullopt;
    node.document = std::move(*document);
    node.attributes = read_document(folder / ".zattrs").value_or(Json::object());
  }
  if (const Json& version = field(node.document, "zarr_format"); version != node.version) {
    throw IoError(fmt::format("{}: its zarr_format is {}, and not {}",
                              (folder / node.document_name()).string(), version.dump(),
                              node.version));
  }
  return node;
}

void write_document(const fs::path& file, const Json& document) {
  std::string text = document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  for (const std::string_view word : bare_words) {
    const std::string mark = marked(word);
    // Padding keeps the text in place, however many there are.
    for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark, at))
      text.replace(at, mark.size(), fmt::format("{:{}}", word, mark.size()));
  }
  io::with_io_errors([&] { fs::create_directories(file.parent_path()); });
  io::AtomicFile next(file);
  next.file().write(0, std::as_bytes(std::span(text)));
  next.install(false);
}

void write_node(const fs::path& folder, const Node& node) {
  Json document = node.document;
  if (node.version == 3) {
    document["attributes"] = node.attributes;
  } else {
    write_document(folder / ".zattrs", node.attributes);
  }
  write_document(folder / node.document_name(), document);
}

Node group_node(int version, Json attributes) {
  Node node{version, false, {{"zarr_format", version}}, std::move(attributes)};
  if (version == 3) node.document["node_type"] = "group";
  return node;
}

bool is_document(const std::string& name) {
  return name == "zarr.json" || name == ".zarray" || name == ".zgroup" || name == ".zattrs" ||
         name == ".zmetadata";
}

bool is_plain_name(const std::string& name) {
  return name.find_first_not_of('.') != std::string::npos && !is_document(name) &&
         name.find('/') == std::string::npos && name.find('\0') == std::string::npos;
}

fs::path path_within(const std::string& path) {
  fs::path within;
  for (const fs::path& step : fs::path(path).relative_path()) {
    if (step.empty() || step == ".") continue;
    if (!is_plain_name(step)) throw IoError(fmt::format("'{}' is no path within the store", path));
    within /= step;
  }
  return within;
}

std::vector<std::string> entries_of(const fs::path& folder) {
  std::vector<std::string> names;
  io::with_io_errors([&] {
    for (const fs::path& entry : fs::directory_iterator(folder)) {
      if (!io::is_stray(entry.filename().string())) names.push_back(entry.filename());
    }
  });
  std::ranges::sort(names);
  return names;
}

void visit_nodes(const fs::path& folder,
                 const std::function<bool(const fs::path&, const Node&)>& visit) {
  std::int64_t folders_left = max_folders;
  io::with_io_errors([&] { visit_below(folder, {}, 0, folders_left, visit); });
}

const Json& field(const Json& object, const char* name) {
  static const Json absent;
  const auto found = object.find(name);
  return found == object.end() ? absent : *found;
}

void with_metadata_errors(const std::function<void()>& body) try {
  body();
} catch (const Json::exception& error) {
  const std::string_view reason = error.what();
  throw IoError(fmt::format("its metadata is malformed: {}", reason.substr(reason.find(']') + 2)));
} catch (const UsageError& limit) {
  throw IoError(limit.what());
}

}  // namespace headrace::zarr
