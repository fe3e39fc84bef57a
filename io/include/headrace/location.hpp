#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/flat_files.hpp>
#include <headrace/hdf5.hpp>

namespace headrace {

struct Location {
  std::string file;
  std::string dataset;  ///< It is empty if none is named.
};

/// Splits `FILE::DATASET`. As in all locations, a leading `~/` is the home folder.
/// @throws UsageError
Location parse_location(std::string_view text);

/// Opens `FILE::DATASET[SLICES]`, in which the dataset and the slices are optional. A file or
/// dataset whose real name ends in brackets wins over reading them as slices. Formats are told
/// apart by their content. A pattern, such as `era_*.nc::t2m`, opens a series as `open_series`
/// does.
/// @param raw if it is given, the file is read as bare elements.
/// @throws IoError, UsageError
std::shared_ptr<Source> open_source(std::string_view location,
                                    const std::optional<RawFormat>& raw = std::nullopt);

struct SourceOptions {
  /// If it is given, each file is read as bare elements.
  std::optional<RawFormat> raw{};
  /// Whether the files are joined along a new first axis, as single images always are.
  bool stack{false};
  /// The location that the job writes. A series that has it among its parts is refused, since that
  /// is most often the result of an earlier run.
  std::optional<std::string> destination{};
};

/// Opens the files and datasets of some locations as one array, joined along its first axis. They
/// go in the order of that axis's coordinate, or else of their names, with `2` before `10`. Each
/// keeps its own packing. Only a single location may have slices, which apply to the whole series.
/// @throws IoError that names a file which is unlike the first, repeats a coordinate, cannot be
/// read, or is missing from the numbers that a single pattern matches. UsageError.
std::shared_ptr<Source> open_series(const std::vector<std::string>& locations,
                                    const SourceOptions& options = {});

/// Returns the names of a series's files or datasets in their order, and none for another source.
std::vector<std::string> parts_of(const Source& source);

/// The members of one table that several locations name, as the structs of one source.
struct SharedTable {
  std::shared_ptr<const Source> records;
  std::map<std::string, std::int64_t> offsets;  ///< They are in bytes, by location.
};

/// `open_together` makes arrays of these.
std::vector<SharedTable> shared_tables(const std::vector<std::string>& locations);

/// Opens `FILE::DATASET`, or `FILE` for its `/data`. A file is HDF5 unless its name ends in `.npy`,
/// `.csv`, `.png`, `.tif`, `.tiff` or `.zarr`.
/// @throws IoError, UsageError for slices, for a dataset in a format that has none, or for the
/// ending of a format that Headrace does not write.
std::shared_ptr<Sink> open_sink(std::string_view location, const SinkOptions& options = {});

/// Where a job for this destination may keep its journal: `out.h5.resume` beside `out.h5`, and
/// `out.h5.scan-mean.resume` for its dataset `/scan/mean`.
std::filesystem::path resume_folder_for(std::string_view destination);

/// After the run of a feed has failed, saves the frames that it had not finished with, as they
/// came, in a new `.npy` file. That lies beside the destination, or else in the temporary folder.
/// @return words for the error that say which frames are where, or nothing if none were left.
std::string save_unprocessed(const Feed& feed, std::string_view destination);

/// Whether the readers of a destination heed its attributes, so that values can stay packed there.
bool holds_attributes(std::string_view destination);

}  // namespace headrace
