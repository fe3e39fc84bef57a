#pragma once

#include <memory>
#include <optional>

#include <headrace/hdf5.hpp>

#include "chunked/stored_source.hpp"
#include "series.hpp"

namespace headrace::tiff {

/// Which of an array's axes are those of a page. One of length 1 may be absent.
struct PageAxes {
  int leading;  ///< So many axes come before them.
  std::optional<int> y{};
  std::optional<int> x{};
  std::optional<int> interleaved_samples{};
  std::optional<int> planar_samples{};
};

/// Returns nothing unless the shape ends with that of a page, axes of length 1 aside.
std::optional<PageAxes> find_page_axes(const Shape& shape, const PageFormat& format);

/// Sets an array's type and its reader, and says in `info` how it is stored.
/// @throws IoError for a type or an encoding that cannot be read.
void add_reader(io::StoredArray& array, DatasetInfo& info, Series series);

}  // namespace headrace::tiff
