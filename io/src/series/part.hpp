#pragma once

// A series is opened in three steps. `examine` opens every part, on many threads, compares it with
// the first and closes it again. `put_in_order` sorts the parts, and `series_source` joins them. A
// part keeps the addresses of its storage chunks, so that reading it later needs no format's
// library.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "chunked/stored_source.hpp"
#include "file_cache.hpp"

namespace headrace::series {

/// One file or dataset of a series.
struct Part {
  /// Returns its reader, which keeps what it needs open. The caller has a FilePermit.
  /// @throws IoError if it has changed.
  [[nodiscard]] std::shared_ptr<const io::ArrayReader> reader() const;

  std::string name;
  std::function<io::StoredSourcePtr()> open;
  /// Parts that have the same one, which is not empty, lie in one group and share its variables.
  std::string group{};

  // `examine` sets the rest.
  std::int64_t length = 0;
  bool has_new_axis = false;
  bool big_endian = false;
  /// It has only what may differ between the parts, and holds no file open.
  Metadata metadata = Metadata();
  std::shared_ptr<const Packing> packing{};
  io::Stamps stamps{};
  std::shared_ptr<const io::ArrayReader> detached{};
  /// One that has no detached reader is opened again through the cache.
  std::unique_ptr<io::CachedFile<io::StoredSource>> cached{};
};

/// What all parts have in common.
struct Common {
  DType dtype;
  Metadata
      metadata;  ///< It is the first part's, without the attributes in which any other differs.
  Layout layout;
};

/// Returns a packing without its mask, which would have to be read.
Packing packing_of_numbers(const Metadata& metadata, DType stored);

/// @param stacks gives every part a new first axis.
/// @throws IoError that names the first part which cannot be read, or is unlike the first.
Common examine(std::vector<Part>& parts, bool stacks);

/// Sorts the parts by the coordinate of their first axis.
/// @return false, and leaves them as they are, if there is none.
/// @throws IoError that names two parts which repeat a coordinate, or overlap.
bool put_in_order(std::vector<Part>& parts);

/// @param order has the old place of each part.
void rearrange(std::vector<Part>& parts, const std::vector<std::size_t>& order);

}  // namespace headrace::series
