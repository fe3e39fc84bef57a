#pragma once

#include <cstdint>
#include <vector>

#include <headrace/toolkit/grid.hpp>

#include "hdf5/dataset.hpp"

namespace headrace::hdf5 {

/// Where a dataset's storage chunks lie in its file. A contiguous dataset has one.
class ChunkIndex {
 public:
  struct Entry {
    std::int64_t number;  ///< The storage chunk's number in the grid.
    std::int64_t address;
    std::int64_t bytes = 0;
    unsigned skipped = 0;  ///< A bit for each filter that was not applied.
  };

  /// Whether libhdf5 gives the addresses rightly, and in good time.
  static bool can_list(const Dataset& dataset);

  explicit ChunkIndex(const Dataset& dataset);

  /// Returns null if the storage chunk at this position in the grid was never written.
  [[nodiscard]] const Entry* find(const Index& position) const;

  /// Returns the bytes of the longest storage chunk.
  [[nodiscard]] std::int64_t longest() const { return longest_; }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  void list_chunks(hid_t dataset);

  toolkit::Grid grid_;
  std::int64_t longest_ = 0;
  std::vector<Entry> entries_;  ///< Sorted by number.
};

}  // namespace headrace::hdf5
