#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "codecs/pipeline.hpp"
#include "library.hpp"
#include "types.hpp"

namespace headrace::hdf5 {

using Files = std::vector<std::filesystem::path>;

using StoredValue = std::array<std::byte, 8>;

/// An open dataset of any type, and what its header says. The Lock is held for all uses of it.
struct Dataset {
  /// @throws IoError if there is no such dataset.
  Dataset(hid_t file, const std::string& name);
  explicit Dataset(Handle dataset);

  /// @return how its elements are decoded.
  /// @throws IoError if it is not numeric, is past a limit, or needs a filter that is absent.
  [[nodiscard]] Encoding require_readable() const;

  [[nodiscard]] Shape shape() const { return Shape(extents); }
  [[nodiscard]] std::int64_t storage_chunk_bytes() const;

  /// What unwritten elements read as. The type must be plain.
  [[nodiscard]] StoredValue fill_value() const;

  /// Its own file and those of external storage. Empty if this program has its own open for
  /// writing, and so changes it in ways that need not touch the dataset.
  [[nodiscard]] Files files() const;

  Handle handle;
  Handle type;
  Handle creation;
  H5D_layout_t layout;
  std::vector<std::int64_t> extents;  ///< A dataset with no dataspace has one axis, of length 0.
  std::vector<int> unlimited_axes;
  std::vector<std::int64_t> storage_chunk;
  std::vector<codecs::Filter> filters;
};

}  // namespace headrace::hdf5
