#include "table.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/flat_files.hpp>
#include <headrace/tables.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/zarr.hpp>

#include "flat/npy.hpp"
#include "hdf5/reading/catalogue.hpp"
#include "hdf5/reading/source.hpp"
#include "location.hpp"
#include "tiff/source.hpp"
#include "zarr/source.hpp"

namespace headrace::io {
namespace {

template <auto Open>
std::shared_ptr<Sink> open_bare_sink(Format::Path file, const std::string& /*dataset*/,
                                     const SinkOptions& options) {
  return Open(file, options);
}

template <auto Open>
StoredSourcePtr open_bare_source(Format::Path file, const std::string& /*dataset*/,
                                 std::string_view slices) {
  return Open(file, slices);
}

template <auto Describe>
std::vector<DatasetInfo> list_bare_array(Format::Path file) {
  return {Describe(file)};
}

/// HDF5 comes first, and stands for any file that no other format claims.
const std::vector<Format>& formats() {
  static const std::vector<Format> table{
      {.endings = {".h5", ".nc"},
       .shown = 2,
       .open_sink =
           [](Format::Path file, const std::string& dataset, const SinkOptions& options) {
             return hdf5_sink(file, dataset.empty() ? "/data" : dataset, options);
           },
       .open_source = hdf5::open_dataset,
       .list_datasets = hdf5::list_datasets,
       .describe_dataset = hdf5::describe_dataset,
       .children_of = hdf5::children_of},
      {.endings = {".zarr"},
       .open_sink = zarr_sink,
       .recognises = [](Format::Path file,
                        std::string_view start) { return start.empty() && zarr::is_store(file); },
       .open_source = zarr::open_array,
       .list_datasets = zarr::list_datasets,
       .describe_dataset = zarr::describe_dataset,
       .children_of = zarr::children_of},
      {.endings = {".npy"},
       .open_sink = open_bare_sink<npy_sink>,
       .recognises = [](Format::Path /*file*/,
                        std::string_view start) { return flat::is_npy(start); },
       .open_source = open_bare_source<flat::open_npy>,
       .list_datasets = list_bare_array<flat::describe_npy>},
      {.endings = {".tif", ".tiff"},
       .open_sink = open_bare_sink<tiff_sink>,
       .recognises = [](Format::Path /*file*/,
                        std::string_view start) { return tiff::is_tiff(start); },
       .open_source = open_bare_source<tiff::open_tiff>,
       .list_datasets = list_bare_array<tiff::describe_tiff>},
      {.endings = {".png"}, .open_sink = open_bare_sink<png_sink>},
      {.endings = {".csv"}, .open_sink = open_bare_sink<csv_sink>}};
  return table;
}

template <class Predicate>
const Format& first_that(const Predicate& claims) {
  const auto found = std::ranges::find_if(formats(), claims);
  return found == formats().end() ? formats().front() : *found;
}

}  // namespace

const Format& hdf5_format() { return formats().front(); }

const Format& format_of_input(const std::filesystem::path& file) {
  std::string start;
  if (std::error_code unseen; !std::filesystem::is_directory(file, unseen)) {
    const detail::Descriptor opened = detail::open_regular_file(file);
    start.resize(std::min<std::int64_t>(8, opened.status().st_size));
    opened.read(0, std::as_writable_bytes(std::span(start)));
  }
  return first_that(
      [&](const Format& each) { return each.recognises && each.recognises(file, start); });
}

std::string ending_of(const std::filesystem::path& file) {
  return toolkit::lower_case((file / "").parent_path().extension().string());
}

const Format& format_of_output(const std::filesystem::path& file) {
  const std::string ending = ending_of(file);
  return first_that(
      [&](const Format& each) { return std::ranges::count(each.endings, ending) > 0; });
}

std::string endings_of_outputs() {
  std::vector<std::string_view> endings;
  for (const Format& format : formats())
    std::ranges::copy(std::span(format.endings).first(format.shown), std::back_inserter(endings));
  return fmt::format("{} or {}", fmt::join(endings.begin(), endings.end() - 1, ", "),
                     endings.back());
}

}  // namespace headrace::io

namespace headrace {

std::vector<DatasetInfo> list_datasets(const std::filesystem::path& file) {
  return io::format_of_input(file).list_datasets(file);
}

DatasetInfo describe_dataset(const std::filesystem::path& file, const std::string& dataset) {
  const io::Format& format = io::format_of_input(file);
  if (format.has_datasets()) return format.describe_dataset(file, dataset);
  io::require_no_dataset(file, dataset);
  return format.list_datasets(file)[0];
}

std::vector<BrokenLink> list_broken_links(const std::filesystem::path& file) {
  if (&io::format_of_input(file) != &io::hdf5_format()) return {};
  return hdf5::list_broken_links(file);
}

}  // namespace headrace
