#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "codecs/pipeline.hpp"
#include "library.hpp"
#include "stamp.hpp"
#include "types.hpp"

namespace headrace::hdf5 {

/// One element, in the type that a dataset stores.
using StoredValue = std::vector<std::byte>;

/// An open dataset of any type, and what its header says. The Lock is held for all uses of it.
struct Dataset {
  /// @param access are the dataset's access properties.
  /// @throws IoError if there is no such dataset.
  Dataset(hid_t file, const std::string& name, hid_t access = H5P_DEFAULT);
  explicit Dataset(Handle dataset);

  /// @return how its elements are decoded.
  /// @throws IoError if it holds no numbers, is past a limit, needs a filter that is absent, or
  /// has less storage than its shape needs.
  [[nodiscard]] Encoding require_readable() const;

  [[nodiscard]] Shape shape() const { return Shape(extents); }
  [[nodiscard]] std::int64_t storage_chunk_bytes() const;

  /// What unwritten elements read as.
  [[nodiscard]] StoredValue fill_value() const;

  /// Stamps its own file and those of external storage. There are none if this program has its own
  /// open for writing, and so changes it in ways that need not touch the dataset.
  [[nodiscard]] io::Stamps stamps() const;

  Handle handle;
  Handle type;
  Handle creation;
  H5D_layout_t layout;
  /// A dataset with no dataspace has one axis, of length 0. A virtual one has the extents that are
  /// stored with it, which its sources may since have outgrown; see VirtualDataset.
  std::vector<std::int64_t> extents;
  std::vector<hsize_t> max_extents;
  std::vector<int> unlimited_axes;
  std::vector<std::int64_t> storage_chunk;
  std::vector<codecs::Filter> filters;
};

}  // namespace headrace::hdf5
