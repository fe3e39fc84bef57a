#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/source.hpp>
#include <headrace/units.hpp>

namespace headrace {

/// All but `bitshuffle_lz4` shuffle the bytes first. Readers need a plugin for all but `gzip`.
struct Compression {
  enum class Method : std::uint8_t { none, gzip, zstd, lz4, bitshuffle_lz4 };

  Method method{Method::none};
  /// gzip takes 0 to 9 (4 by default), and zstd 1 to 22 (3 by default). The others take none.
  std::optional<int> level{};
};

/// Reads `none`, `gzip[:N]`, `zstd[:N]`, `lz4` or `bitshuffle-lz4`, in any case.
/// @throws UsageError
Compression parse_compression(std::string_view text);

/// Gives an output the metadata of a source in place of the array's own: its attributes, and the
/// names and coordinates of the axes that survive.
struct Heritage {
  std::shared_ptr<const Source> source{};
  /// For each axis of the output, the source's axis that it is, or nothing. By default, the same
  /// axes if the shapes are equal, and otherwise none.
  std::optional<std::vector<std::optional<int>>> axes{};
  /// Whether the values are the stored ones, of which `scale_factor` and the like still hold.
  bool as_stored{false};
};

struct SinkOptions {
  /// Whether an existing dataset, Zarr array, `.npy` or TIFF file may be replaced. A group never
  /// is.
  bool force{false};
  /// Whether a new file reaches the disk before it gets its name. One that replaces another always
  /// does.
  bool sync{false};

  // The rest is for HDF5 and Zarr. Other formats refuse what says how to store the values.

  /// It is cut to the array's shape. Without it or compression, the dataset is contiguous.
  std::optional<Shape> storage_chunk{};
  Compression compression{};
  /// The number of files beside the destination that hold the data, behind a virtual dataset.
  /// There are fewer if the first axis longer than 1 has fewer planes or storage chunks. A Zarr
  /// array gets about so many shards.
  std::optional<int> shards{};
  Heritage heritage{};
  /// Recorded in the attribute `headrace_command`, unless it is empty.
  std::string command{};
  /// The most that a compressed dataset's storage chunk takes, decoded, if its shape is not given.
  std::int64_t default_storage_chunk_bytes{MiB};
  /// It is 2 or 3. By default it is that of the store that the array joins, and otherwise 3.
  std::optional<int> zarr_format{};
  /// How many levels an OME-Zarr image has. By default the last has no side longer than 256.
  std::optional<int> levels{};
};

}  // namespace headrace
