#pragma once

#include <cstdint>
#include <vector>

#include <headrace/index.hpp>

namespace headrace::io {

/// Where an array's storage chunks lie in its files. A contiguous array has one.
class ChunkIndex {
 public:
  struct Entry {
    std::int64_t number;  ///< It counts the grid's storage chunks in row-major order.
    std::int64_t address;
    std::int64_t bytes = 0;
    unsigned skipped = 0;  ///< It has a bit for each filter that was not applied.
    int file = 0;
  };

  /// @param counts is the shape of the grid.
  ChunkIndex(const Shape& counts, std::vector<Entry> entries);

  /// Returns null if the storage chunk at this position in the grid was never written.
  [[nodiscard]] const Entry* find(const Index& position) const;

  /// Returns the bytes of the longest storage chunk.
  [[nodiscard]] std::int64_t longest() const { return longest_; }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  Shape counts_;
  std::int64_t longest_ = 0;
  std::vector<Entry> entries_;  ///< They are sorted by number.
};

}  // namespace headrace::io
