// From locations to sources: which files and datasets they mean, and whether those are a series.

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "flat/flat_source.hpp"
#include "hdf5/file.hpp"
#include "hdf5/reading/catalogue.hpp"
#include "hdf5/reading/source.hpp"
#include "location.hpp"
#include "series/pattern.hpp"
#include "series/source.hpp"
#include "table.hpp"
#include "tiff/numbered_name.hpp"

namespace headrace {
namespace {

namespace fs = std::filesystem;

bool is_present(const std::string& file) {
  std::error_code unseen;
  return fs::exists(fs::symlink_status(file, unseen));
}

struct Wanted {
  std::string file;
  std::string dataset;
  std::string slices;
};

bool has_dataset(const std::string& file, const std::string& dataset) {
  const io::Format& format = io::format_of_input(file);
  const fs::path path = dataset;
  return format.has_datasets() && std::ranges::count(format.children_of(file, path.parent_path()),
                                                     path.filename().string()) > 0;
}

/// Brackets such as `[1-3]` are a pattern's, since no slice has a dash after a digit.
bool ends_with_slices(const std::string& name) {
  const std::size_t open = name.rfind('[');
  if (!name.ends_with(']') || open == std::string::npos) return false;
  const std::size_t dash = name.find('-', open);
  return dash == std::string::npos || std::isalnum(static_cast<unsigned char>(name[dash - 1])) == 0;
}

/// A file or a dataset whose real name ends in brackets wins over reading them as slices.
Wanted parse_source(std::string_view location, const SourceOptions& options) {
  auto [file, dataset] = io::split_location(location);
  std::string slices;
  if (dataset.empty() && !is_present(file) && ends_with_slices(file))
    slices = io::take_slices(file);
  io::require_two_colons(file);
  if (options.raw) io::require_no_dataset(file, dataset);
  if (ends_with_slices(dataset) && !(is_present(file) && has_dataset(file, dataset)))
    slices = io::take_slices(dataset);
  return {file, dataset, slices};
}

io::StoredSourcePtr open_one(const Wanted& wanted, const std::optional<RawFormat>& raw) {
  const auto& [file, dataset, slices] = wanted;
  if (raw) return flat::open_raw(file, *raw, slices);
  const io::Format& format = io::format_of_input(file);
  if (!format.has_datasets()) io::require_no_dataset(file, dataset);
  return format.open_source(file, dataset, slices);
}

/// Returns the datasets of a file that a name means, or none if it means just one.
std::vector<std::string> datasets_in(const std::string& file, const std::string& dataset) {
  if (dataset.empty())
    return &io::format_of_input(file) == &io::hdf5_format() ? hdf5::frames_of_master(file)
                                                            : std::vector<std::string>();
  if (!toolkit::has_wildcards(dataset) || has_dataset(file, dataset)) return {};
  const io::Format& format = io::format_of_input(file);
  if (!format.has_datasets()) return {};
  std::vector<std::string> names = series::matches_of(
      dataset, [&](const std::string& group) { return format.children_of(file, group); });
  if (names.empty())
    throw IoError(
        fmt::format("no dataset of {} matches {}; 'headrace info' lists them", file, dataset));
  return names;
}

/// Whether writing to a destination may replace a file's dataset, or its only array.
bool may_replace(const Location& destination, const std::string& file, const std::string& dataset) {
  const auto place_of = [](const std::string& name) { return (fs::path(name) / "").parent_path(); };
  const fs::path written = place_of(destination.file);
  const std::string name = place_of(file).filename();
  const std::optional<tiff::NumberedName> planes = tiff::NumberedName::in(written.filename());
  if (std::error_code unseen;
      (name != written.filename() && !(planes && planes->number_in(name))) ||
      !fs::equivalent(file, written.parent_path() / name, unseen))
    return false;
  return dataset.empty() ||
         hdf5::absolute_name(dataset) ==
             hdf5::absolute_name(destination.dataset.empty() ? "data" : destination.dataset);
}

/// Collects the files and datasets that some locations mean.
class PartList {
 public:
  explicit PartList(const SourceOptions& options) : raw_(options.raw), stacks_(options.stack) {
    if (options.destination) destination_ = io::split_location(*options.destination);
  }

  void add(const Wanted& wanted) {
    if (is_present(wanted.file) || !toolkit::has_wildcards(wanted.file))
      return add_file(wanted.file, wanted.dataset);
    const std::vector<std::string> files = series::matches_of(wanted.file, series::files_in);
    if (files.empty()) throw IoError("no file matches " + wanted.file);
    has_matches_ = true;
    for (const std::string& file : files) add_file(file, wanted.dataset);
  }

  /// Whether a pattern or a master has given any of them.
  [[nodiscard]] bool has_matches() const { return has_matches_; }

  /// Only a single array may be replaced by its own result.
  void require_apart_from_destination() const {
    if (!replaced_ || !destination_) return;
    const std::string& name = parts_[*replaced_].name;
    if (parts_.size() > 1) {
      throw UsageError(name +
                       " is both the destination and a part of the series; write the result where "
                       "the series does not reach");
    }
    if (tiff::NumberedName::in(fs::path(destination_->file).filename())) {
      throw UsageError(
          fmt::format("{} is both a source and one of the files of {}; choose another name", name,
                      destination_->file));
    }
  }

  [[nodiscard]] std::vector<series::Part> take() && { return std::move(parts_); }

 private:
  void add_file(const std::string& file, const std::string& dataset) {
    // Looking for masters would open every file twice. One that follows other files is refused.
    const bool may_be_several =
        !raw_ && is_present(file) && (!dataset.empty() || parts_.empty() || has_masters_);
    const std::vector<std::string> datasets =
        may_be_several ? datasets_in(file, dataset) : std::vector<std::string>();
    if (datasets.empty()) return add_part(file, dataset, "");
    if (stacks_ && dataset.empty()) {
      throw UsageError(file +
                       " is a master, whose frames are a series already; leave out --stack, and "
                       "give each master an index of its own with: then reshape");
    }
    has_matches_ = true;
    has_masters_ = has_masters_ || dataset.empty();
    for (const std::string& each : datasets)
      add_part(file, each, file + "::" + fs::path(each).parent_path().string());
  }

  void add_part(const std::string& file, const std::string& dataset, std::string group) {
    if (parts_.size() == series::max_parts)
      throw UsageError(fmt::format("a series has at most {} files", series::max_parts));
    if (destination_ && may_replace(*destination_, file, dataset)) replaced_ = parts_.size();
    parts_.push_back({dataset.empty() ? file : file + "::" + dataset,
                      [file, dataset, raw = raw_] { return open_one({file, dataset, ""}, raw); },
                      std::move(group)});
  }

  std::optional<RawFormat> raw_;
  bool stacks_;
  std::optional<Location> destination_;
  std::vector<series::Part> parts_;
  std::optional<std::size_t> replaced_;
  bool has_matches_ = false;
  bool has_masters_ = false;
};

std::string name_of(const Wanted& wanted) {
  return wanted.dataset.empty() ? wanted.file : wanted.file + "::" + wanted.dataset;
}

}  // namespace

std::shared_ptr<Source> open_series(const std::vector<std::string>& locations,
                                    const SourceOptions& options) {
  if (locations.empty()) throw UsageError("a series needs at least one location");
  const Wanted first = parse_source(locations[0], options);
  PartList parts(options);
  for (const std::string& location : locations) {
    const Wanted wanted = &location == locations.data() ? first : parse_source(location, options);
    if (locations.size() > 1 && !wanted.slices.empty())
      throw UsageError(
          location +
          ": slices go with one file or one pattern, and not with several names in a row");
    parts.add(wanted);
  }
  parts.require_apart_from_destination();
  if (locations.size() == 1 && !parts.has_matches() && !options.stack)
    return open_one(first, options.raw);
  const std::string name =
      locations.size() == 1 ? name_of(first)
                            : fmt::format("{} and {} more", name_of(first), locations.size() - 1);
  const series::Options joining{options.stack, locations.size() == 1};
  return series::series_source(name, std::move(parts).take(), joining, first.slices);
}

std::shared_ptr<Source> open_source(std::string_view location,
                                    const std::optional<RawFormat>& raw) {
  return open_series({std::string(location)}, {.raw = raw});
}

std::shared_ptr<Source> hdf5_source(const fs::path& file, const std::string& dataset,
                                    std::string_view slices) {
  if (!dataset.empty() || hdf5::frames_of_master(file).empty())
    return hdf5::open_dataset(file, dataset, slices);
  PartList parts({});
  parts.add({file, "", ""});
  return series::series_source(file, std::move(parts).take(), {.expects_no_gap = true}, slices);
}

std::vector<SharedTable> shared_tables(const std::vector<std::string>& locations) {
  std::map<std::tuple<std::string, fs::path, std::string>, std::map<std::string, std::string>>
      neighbours;
  for (const std::string& location : locations) {
    const auto [file, dataset, slices] = parse_source(location, {});
    const fs::path path = hdf5::absolute_name(dataset);
    if (path.parent_path() != "/" && is_present(file))
      neighbours[{file, path.parent_path(), slices}][location] = path;
  }

  std::vector<SharedTable> tables;
  for (const auto& [place, datasets] : neighbours) {
    const auto& [file, table, slices] = place;
    if (datasets.size() < 2 || &io::format_of_input(file) != &io::hdf5_format()) continue;
    std::vector<std::string> names;
    for (const auto& [location, name] : datasets) names.push_back(name);
    const hdf5::Members members = hdf5::open_members(file, names, slices);
    if (!members.records) continue;
    SharedTable& shared = tables.emplace_back(SharedTable{members.records, {}});
    for (std::size_t i = 0; const auto& [location, name] : datasets)
      shared.offsets[location] = members.offsets[i++];
  }
  return tables;
}

}  // namespace headrace
