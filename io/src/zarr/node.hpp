#pragma once

// A Zarr store is a tree of folders, each a group or an array with a JSON document. `Node` is one
// of those in either version, `ArrayFormat` is what an array's document says about its storage
// chunks, and `chunk_reader` finds these in their files or shards. `labels.hpp` and `ome.hpp` map
// the attributes to metadata.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

namespace headrace::zarr {

using Json = nlohmann::json;

struct Node {
  /// Returns the name of the document that makes the folder a node.
  [[nodiscard]] const char* document_name() const;

  int version = 3;
  bool is_array = false;
  Json document = Json::object();  ///< It lacks the attributes.
  Json attributes = Json::object();
};

/// Python writes NaN and the infinities as bare words, which JSON lacks. They are read as strings
/// that begin with this, and written back as they were.
inline constexpr char bare_word_mark = '\x01';

/// @throws IoError if it is malformed, or past the limits on length and depth.
Json parse_document(std::string_view text);

/// Returns nothing if the folder is neither a group nor an array.
/// @throws IoError
std::optional<Node> read_node(const std::filesystem::path& folder);

/// Each document replaces an earlier one in one step.
/// @throws IoError
void write_node(const std::filesystem::path& folder, const Node& node);
void write_document(const std::filesystem::path& file, const Json& document);

Node group_node(int version, Json attributes = Json::object());

/// Whether a name is that of a document, in either version.
bool is_document(const std::string& name);

/// Whether a name leads to an entry of its own folder, and could not be taken for a document.
bool is_plain_name(const std::string& name);

/// Returns a path within a store without its outer slashes.
/// @throws IoError if it would lead outside.
std::filesystem::path path_within(const std::string& path);

/// Returns the names in a folder, sorted, without stray files.
std::vector<std::string> entries_of(const std::filesystem::path& folder);

/// Calls `visit(path, node)` for the nodes below a folder, and passes over what lies below those
/// for which it returns false.
/// @throws IoError past the limit on their number.
void visit_nodes(const std::filesystem::path& folder,
                 const std::function<bool(const std::filesystem::path&, const Node&)>& visit);

/// Returns a member of an object, or null if either is absent.
const Json& field(const Json& object, const char* name);

/// Runs `body`, and throws JSON's errors and the limits on arrays as IoError.
void with_metadata_errors(const std::function<void()>& body);

}  // namespace headrace::zarr
