#include "location.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "atomic_file.hpp"
#include "flat/unprocessed.hpp"
#include "hdf5/file.hpp"
#include "table.hpp"

namespace headrace {
namespace {

/// A shell leaves `~` alone within quotes, which slices need.
std::string with_home(const std::string& file) {
  const char* home = std::getenv("HOME");
  std::error_code unseen;
  if (!file.starts_with("~/") || home == nullptr || std::filesystem::exists("~", unseen))
    return file;
  return home + file.substr(1);
}

/// HDF5 under one of these endings would mislead people and their programs.
void require_no_foreign_ending(const std::string& file) {
  constexpr std::string_view endings =
      " .arrow .avi .bin .bmp .btf .bz2 .cbf .ccp4 .czi .dcm .dm3 .dm4 .edf .eps .exr .feather"
      " .fit .fits .gif .grb .grb2 .grib .grib2 .gz .h4 .hdf4 .html .jp2 .jpeg .jpg .json .lif .mat"
      " .md .mha .mhd .mkv .mov .mp4 .mrc .mrcs .n5 .nc3 .nd2 .nii .npz .nrrd .parquet .pdf .pgm"
      " .pickle .pkl .ppm .pt .pth .raw .rec .safetensors .svg .tar .tf8 .tgz .tsv .txt .vti .vtk"
      " .wav .webp .xls .xlsx .xml .xz .yaml .yml .zip .zst ";
  const std::string ending = io::ending_of(file);
  if (ending.empty() || endings.find(" " + ending + " ") == std::string_view::npos) return;
  throw UsageError(file + ": Headrace does not write " + ending + " files; end the name in " +
                   io::endings_of_outputs());
}

/// The folder of an array can be read as a source, but as a destination it would be an HDF5 file.
void require_outside_stores(const std::filesystem::path& file) {
  for (std::filesystem::path store; const std::filesystem::path& step : file.parent_path()) {
    store /= step;
    const std::filesystem::path within = file.lexically_relative(store);
    if (io::ending_of(store) != ".zarr" || !io::ending_of(file).empty() || within == ".") continue;
    throw UsageError(fmt::format("write two colons before an array of a store, as in {}::{}",
                                 store.string(), within.string()));
  }
}

}  // namespace

void io::require_two_colons(const std::string& file) {
  std::error_code unseen;
  const std::size_t colon = file.find(':', file.find_last_of('/', file.find(':')) + 1);
  if (colon == std::string::npos || std::filesystem::exists(file, unseen)) return;
  const std::filesystem::path before = file.substr(0, colon);
  constexpr std::string_view endings = " .h5 .hdf5 .hdf .he5 .nc .nc4 .nx .nxs ";
  const std::string ending = toolkit::lower_case(before.extension().string());
  if (endings.find(" " + ending + " ") == std::string_view::npos &&
      !std::filesystem::is_regular_file(before, unseen)) {
    return;
  }
  throw UsageError("write two colons before a dataset, as in " + before.string() + ":" +
                   file.substr(colon));
}

Location io::split_location(std::string_view text) {
  Location location{std::string(text), {}};
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (const auto close = text.find(']', i); text[i] == '[' && close != std::string_view::npos) {
      i = close;
    } else if (text.substr(i).starts_with("::")) {
      location = {std::string(text.substr(0, i)), std::string(text.substr(i + 2))};
      break;
    }
  }
  if (location.file.empty()) {
    throw UsageError("'" + std::string(text) + "' names no file; write FILE or FILE::DATASET");
  }
  location.file = with_home(location.file);
  return location;
}

std::string io::take_slices(std::string& name) {
  const auto open = name.rfind('[');
  if (!name.ends_with(']') || open == std::string::npos) return {};
  std::string slices = name.substr(open + 1, name.size() - open - 2);
  name.resize(open);
  return slices;
}

void io::require_no_dataset(const std::string& file, const std::string& dataset) {
  if (!dataset.empty())
    throw UsageError(file + " holds one array and no datasets; leave out ::" + dataset);
}

Location parse_location(std::string_view text) {
  if (std::error_code unseen; std::filesystem::exists(text, unseen)) return {std::string(text), {}};
  Location location = io::split_location(text);
  io::require_two_colons(location.file);
  return location;
}

std::filesystem::path resume_folder_for(std::string_view destination) {
  const auto [file, dataset] = io::split_location(destination);
  std::string name = hdf5::absolute_name(dataset);
  if (name == "/" || name == "/data") name.clear();
  std::ranges::replace(name, '/', '-');
  if (!name.empty()) name[0] = '.';
  return io::writable_place((std::filesystem::path(file) / "").parent_path()) += name + ".resume";
}

std::string save_unprocessed(const Feed& feed, std::string_view destination) {
  return flat::save_held_frames(*feed.ring(), io::split_location(destination).file);
}

bool holds_attributes(std::string_view destination) {
  const std::filesystem::path file = io::split_location(destination).file;
  const bool is_image =
      io::ending_of(file) == ".zarr" && io::ending_of((file / "").parent_path().stem()) == ".ome";
  return io::format_of_output(file).has_datasets() && !is_image;
}

std::shared_ptr<Sink> open_sink(std::string_view location, const SinkOptions& options) {
  const auto [file, dataset] = io::split_location(location);
  if (std::string name(location); io::take_slices(name).find(':') != std::string::npos) {
    throw UsageError(
        "a destination is written whole, and takes no slices; slice the source instead");
  }
  io::require_two_colons(file);
  require_outside_stores(file);
  const io::Format& format = io::format_of_output(file);
  if (!format.has_datasets()) io::require_no_dataset(file, dataset);
  if ((options.zarr_format || options.levels) && io::ending_of(file) != ".zarr")
    throw UsageError(file +
                     ": --zarr-format and --levels are for a name that ends in .zarr or .ome.zarr");
  // What a file holds says more than its ending does, so an error about that comes first.
  if (std::error_code unseen; !std::filesystem::is_regular_file(file, unseen))
    require_no_foreign_ending(file);
  auto sink = format.open_sink(file, dataset, options);
  require_no_foreign_ending(file);
  return sink;
}

}  // namespace headrace
