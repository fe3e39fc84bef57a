#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <headrace/accumulate.hpp>
#include <headrace/align.hpp>
#include <headrace/calc.hpp>
#include <headrace/cast.hpp>
#include <headrace/checkup.hpp>
#include <headrace/complex.hpp>
#include <headrace/convert.hpp>
#include <headrace/device_codec.hpp>
#include <headrace/error_reporter.hpp>
#include <headrace/filters.hpp>
#include <headrace/flat_files.hpp>
#include <headrace/flatfield.hpp>
#include <headrace/for_each.hpp>
#include <headrace/forwarding_sink.hpp>
#include <headrace/gaussian.hpp>
#include <headrace/generate.hpp>
#include <headrace/hdf5.hpp>
#include <headrace/heat.hpp>
#include <headrace/histogram.hpp>
#include <headrace/iterate.hpp>
#include <headrace/join.hpp>
#include <headrace/location.hpp>
#include <headrace/map.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/memory.hpp>
#include <headrace/metadata.hpp>
#include <headrace/passes.hpp>
#include <headrace/percentiles.hpp>
#include <headrace/project.hpp>
#include <headrace/rearrangement.hpp>
#include <headrace/reduce.hpp>
#include <headrace/reduce_by_key.hpp>
#include <headrace/rescale.hpp>
#include <headrace/runtime.hpp>
#include <headrace/scaling.hpp>
#include <headrace/scan.hpp>
#include <headrace/select.hpp>
#include <headrace/signature.hpp>
#include <headrace/slice.hpp>
#include <headrace/sort.hpp>
#include <headrace/stats.hpp>
#include <headrace/stencil.hpp>
#include <headrace/tables.hpp>
#include <headrace/transpose.hpp>
#include <headrace/units.hpp>
#include <headrace/unpack.hpp>
#include <headrace/words.hpp>

namespace headrace {

/// The numbers that a source's stored values stand for. `AnyArray(source)` is those as they are.
inline AnyArray unpack(const std::shared_ptr<const Source>& source) {
  const AnyArray stored(source);
  return unpack(stored, source->packing());
}

/// The array at `FILE::DATASET[SLICES]`, unpacked if netCDF's attributes say so.
/// @throws what `open_source` does.
inline AnyArray open(std::string_view location) { return unpack(open_source(location)); }

/// The same as `T`. The conversion, if there is one, happens on the device.
template <Element T>
Array<T> open(std::string_view location) {
  return cast<T>(open(location));
}

/// A dataset as `T`, for names that are to be taken literally.
/// @throws what `hdf5_source` does.
template <Element T>
Array<T> open(const std::filesystem::path& file, const std::string& dataset) {
  return cast<T>(unpack(hdf5_source(file, dataset)));
}

}  // namespace headrace
