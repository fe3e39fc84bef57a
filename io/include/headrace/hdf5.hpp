#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/metadata.hpp>
#include <headrace/sink.hpp>
#include <headrace/sink_options.hpp>
#include <headrace/source.hpp>

namespace headrace {

/// A dataset of numbers, or part of one. The file stays open, read-only, while the source lives. A
/// compound dataset gives its records, and a name such as `/particles/mass` one of its members.
/// @param dataset may be empty for the file's NeXus signal, its only data variable, or all frames
/// of a detector's master.
/// @param slices are NumPy's, such as `100:900, ..., ::-1, None, 5`.
/// @throws IoError, UsageError for slices that are malformed or do not suit the dataset.
std::shared_ptr<Source> hdf5_source(const std::filesystem::path& file,
                                    const std::string& dataset = "", std::string_view slices = "");

/// A dataset. It is written under a temporary name, so the file is either as it was or
/// complete. An existing file, which may be an input's, keeps all of its other objects.
/// @throws IoError at once if the destination cannot be written or is taken, UsageError.
std::shared_ptr<Sink> hdf5_sink(const std::filesystem::path& file,
                                const std::string& dataset = "/data",
                                const SinkOptions& options = {});

struct DatasetInfo {
  std::string name;
  std::vector<std::int64_t> shape;
  std::string type;    ///< NumPy's name if it is numeric, and otherwise a word such as `string`.
  std::string layout;  ///< `contiguous`, `chunked`, `compact`, `virtual` or `external`; also
                       ///< `sharded`, `strips` or `tiles`.
  std::vector<std::int64_t> storage_chunk;
  std::vector<std::string> filters;
  std::optional<std::int64_t> bytes;  ///< Once read, if it is numeric and within the limits.
  std::int64_t stored_bytes = 0;
  bool direct = false;  ///< Whether many threads read it, rather than libhdf5 on one.
  std::string problem;  ///< Why it cannot be read. Empty if it can.
  /// The share of its storage chunks that was ever written, if that is known.
  std::optional<double> written_share;
  std::vector<std::string> members;  ///< A compound has these, which are numeric.
  Metadata metadata;                 ///< It has no axes if the dataset cannot be read.
  Attributes attributes;             ///< Only `describe_dataset` gives these, as they are stored.
};

/// Every dataset that a link in the file leads to, in the order of their names, or the one array of
/// a `.npy` or TIFF file. Of a Zarr store it gives every array.
/// @throws IoError
std::vector<DatasetInfo> list_datasets(const std::filesystem::path& file);

/// @throws IoError if there is no such dataset.
DatasetInfo describe_dataset(const std::filesystem::path& file, const std::string& dataset);

/// A soft or an external link that leads to no object.
struct BrokenLink {
  std::string name;
  std::string target;
};

/// @throws IoError
std::vector<BrokenLink> list_broken_links(const std::filesystem::path& file);

}  // namespace headrace
