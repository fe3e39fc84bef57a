#include "series.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "imaging.hpp"
#include "readers.hpp"

namespace headrace::tiff {
namespace {

namespace fs = std::filesystem;

/// Returns `max_pages + 1` for any product that is larger, and 0 if a length is not positive.
std::int64_t page_count_of(const std::vector<Axis>& axes) {
  std::int64_t count = 1;
  for (const Axis& axis : axes)
    count =
        std::min(count * std::clamp<std::int64_t>(axis.length, 0, max_pages + 1), max_pages + 1);
  return count;
}

std::int64_t bytes_of_page(const PageFormat& format) {
  return size_of({format.planes(), format.height, format.row_bytes()}, DType::uint8);
}

/// Makes sure of the first pages. Large stacks have one directory, and the planes follow each
/// other.
/// @return false if there are fewer, as when a description has outlived the stack that it was for.
bool has_pages(Pages& pages, std::int64_t count) {
  if (count == 0 || count > max_pages) return false;
  if (std::ssize(pages.all) >= count) return true;
  if (pages.all.size() > 1 || !pages.all[0].is_contiguous()) return false;

  Page first = pages.all[0];
  const std::int64_t bytes = bytes_of_page(first.format);
  const auto address = static_cast<std::int64_t>(first.strips[0].address);
  const std::int64_t present = (pages.file_bytes - address) / std::max<std::int64_t>(bytes, 1);
  if (present <= 1) return false;
  if (present < count)
    throw IoError(fmt::format("it has {} of its {} planes; it is truncated", present, count));
  first.format.rows = first.format.height;
  first.strips.resize(first.format.planes());
  pages.all.assign(count, first);
  const std::uint64_t plane_bytes = bytes / first.format.planes();
  for (std::uint64_t next = address; Page& page : pages.all) {
    page.directory = 0;
    for (Page::Strip& strip : page.strips)
      strip = {std::exchange(next, next + plane_bytes), plane_bytes};
  }
  return true;
}

/// libtiff gives a resolution as a float, whose further digits are noise.
double distance_for(double resolution) {
  if (!(resolution > 0)) return 0;
  return static_cast<double>(toolkit::to_number(fmt::format("{:.7g}", 1 / resolution)).value_or(0));
}

Description with_resolution(const Pages& pages, std::string_view y_unit, std::string_view x_unit) {
  Description description;
  io::set_spacing(description.y, distance_for(pages.y_resolution), y_unit);
  io::set_spacing(description.x, distance_for(pages.x_resolution), x_unit);
  return description;
}

/// Dots an inch are meant for a printer, and say nothing about the specimen.
Description with_own_resolution(const Pages& pages) {
  return pages.resolution_unit == RESUNIT_CENTIMETER ? with_resolution(pages, "cm", "cm")
                                                     : Description{};
}

/// ImageJ itself calibrates in float32.
Attributes calibration(double scale, double offset) {
  Attributes attributes;
  if (scale == 1 && offset == 0) return attributes;
  attributes.set("scale_factor", HostArray(std::vector<long double>{scale}, DType::float32));
  attributes.set("add_offset", HostArray(std::vector<long double>{offset}, DType::float32));
  return attributes;
}

std::optional<Description> describe_imagej(const Pages& pages) {
  if (!pages.description.starts_with("ImageJ=")) return std::nullopt;
  std::map<std::string_view, std::string_view> values{{"order", "czt"}, {"tunit", "s"}};
  for (const std::string_view line : toolkit::split(pages.description, '\n')) {
    if (const std::size_t equals = line.find('='); equals != std::string_view::npos)
      values[line.substr(0, equals)] = line.substr(equals + 1);
  }
  const auto count = [&](const char* name) {
    return toolkit::to_integer(values[name]).value_or(1);
  };
  const auto number = [&](const char* name) {
    return static_cast<double>(toolkit::to_number(values[name]).value_or(0));
  };

  std::map<char, Axis> axes{{'t', {count("frames"), "t"}},
                            {'z', {count("slices"), "z"}},
                            {'c', {count("channels"), "c"}}};
  const std::string_view unit = values["unit"];
  const auto own_unit = [&](const char* name) {
    return values.contains(name) ? values[name] : unit;
  };
  // ImageJ leaves a spacing of 1 out.
  io::set_spacing(axes['z'], values.contains("spacing") ? number("spacing") : 1, own_unit("zunit"));
  io::set_spacing(axes['t'], number("finterval"), values["tunit"]);
  const PageFormat& format = pages.all[0].format;
  if (std::cmp_equal(axes['c'].length, format.samples) &&
      (format.is_planar || count("images") == page_count_of({axes['t'], axes['z']})))
    axes['c'].length = 1;

  Description description = with_resolution(pages, own_unit("yunit"), unit);
  // Calibration function 0 is a straight line, which is also how ImageJ stores signed 16 bits. It
  // is of ImageJ's own pixels, which are never signed integers.
  if (values["cf"] == "0" && number("c1") != 0 && format.sample_format == SAMPLEFORMAT_UINT)
    description.attributes = calibration(number("c1"), number("c0"));
  std::string order = toolkit::lower_case(values["order"]);
  if (!std::ranges::is_permutation(order, std::string_view("czt"))) order = "czt";
  description.leading = {axes[order[2]], axes[order[1]], axes[order[0]]};
  if (page_count_of(description.leading) == 1)
    description.leading = {{std::max(count("images"), std::ssize(pages.all))}};
  return description;
}

/// tifffile writes `{"shape": [2, 3], "axes": "YX"}`, and once wrote `shape=(2, 3)`.
std::optional<Metadata> shape_in(std::string_view text) {
  const auto value_after = [&](std::string_view key, const char* opening, const char* closing) {
    const std::size_t begin = text.find_first_of(opening, text.find(key) + key.size());
    if (text.find(key) == std::string_view::npos || begin == std::string_view::npos)
      return std::string_view("?");
    return text.substr(begin + 1, text.find_first_of(closing, begin + 1) - begin - 1);
  };
  const bool is_json = text.starts_with('{');
  if (!is_json && !text.starts_with("shape=")) return std::nullopt;
  Shape shape;
  for (const std::string_view field :
       toolkit::split(value_after(is_json ? "\"shape\":" : "shape=", "[(", "])"), ',')) {
    if (field.empty()) continue;
    const std::int64_t extent = toolkit::to_integer(field).value_or(0);
    if (extent <= 0) return std::nullopt;
    shape.push_back(extent);
  }
  size_of(shape, DType::uint8);
  Metadata metadata(shape);
  const std::string letters = toolkit::lower_case(value_after("\"axes\":", "\"", "\""));
  for (int axis = 0; axis < shape.rank() && std::ssize(letters) == shape.rank(); ++axis) {
    if (std::string_view("tzcyxs").find(letters[axis]) != std::string_view::npos)
      metadata.axes[axis].name = letters.substr(axis, 1);
  }
  return metadata;
}

std::optional<Metadata> shaped_metadata(Pages& pages) {
  std::optional<Metadata> metadata = shape_in(pages.description);
  const PageFormat format = pages.all[0].format;
  const std::optional<PageAxes> axes =
      metadata ? find_page_axes(metadata->shape(), format) : std::nullopt;
  if (!metadata || !axes) return std::nullopt;
  const std::int64_t count =
      page_count_of({metadata->axes.begin(), metadata->axes.begin() + axes->leading});
  if (!has_pages(pages, count)) return std::nullopt;
  pages.all.resize(count);
  const Description resolution = with_own_resolution(pages);
  if (axes->y) metadata->axes[*axes->y].spacing = resolution.y.spacing;
  if (axes->x) metadata->axes[*axes->x].spacing = resolution.x.spacing;
  const std::optional<int> samples =
      format.is_planar ? axes->planar_samples : axes->interleaved_samples;
  if (samples && metadata->axes[*samples].name.empty()) metadata->axes[*samples].name = "s";
  return metadata;
}

Metadata metadata_of(Description description, const PageFormat& format) {
  Metadata metadata;
  metadata.attributes = std::move(description.attributes);
  std::vector<Axis>& axes = metadata.axes;
  std::ranges::copy_if(description.leading, std::back_inserter(axes),
                       [](const Axis& axis) { return axis.length > 1; });
  // A plain image has no names, so that it broadcasts against any other array's frames.
  const bool has_names = !axes.empty() && !axes[0].name.empty();
  if (format.is_planar) axes.push_back({format.samples, "s"});
  axes.push_back({format.height, has_names ? "y" : "", false, description.y.spacing});
  axes.push_back({format.width, has_names ? "x" : "", false, description.x.spacing});
  if (!format.is_planar && format.samples > 1) axes.push_back({format.samples, "s"});
  return metadata;
}

Pages open_file(const fs::path& path, std::vector<io::InputFile>& files) {
  const io::Stamp stamp(path);
  detail::Descriptor file = detail::open_regular_file(path);
  if (files.empty()) {
    files.emplace_back(stamp, io::OpenFile::one_of_many(std::move(file)));
    return read_pages(*files[0].open());
  }
  files.emplace_back(stamp);
  return read_pages(*io::OpenFile::one_of_many(std::move(file)));
}

std::vector<Page> pages_at(const Description& description, Pages own, const fs::path& path,
                           std::vector<io::InputFile>& files) {
  std::map<std::string, Pages> by_file{{"", std::move(own)}};
  std::vector<Page> pages;
  for (const auto& [name, number] : description.places) {
    try {
      if (!by_file.contains(name)) {
        Pages& other = by_file[name] = open_file(path.parent_path() / name, files);
        other.description = {};
        for (Page& page : other.all) page.file = static_cast<int>(files.size()) - 1;
      }
      const std::vector<Page>& all = by_file[name].all;
      if (number >= std::ssize(all))
        throw IoError(
            fmt::format("it has {} pages, but its OME-XML needs page {}", all.size(), number));
      pages.push_back(all[number]);
    } catch (Error& error) {
      if (!name.empty()) error.locate(name);
      throw;
    }
  }
  return pages;
}

/// Leaves in `pages` those of the series.
Description describe(Pages& pages, const fs::path& path, std::vector<io::InputFile>& files) {
  if (std::optional<Description> ome = describe_ome(pages, path.filename())) {
    for (std::int64_t i = 0, count = ome->places.empty() ? page_count_of(ome->leading) : 0;
         i < count; ++i)
      ome->places.emplace_back("", i);
    pages.all = pages_at(*ome, pages, path, files);
    return std::move(*ome);
  }

  std::optional<Description> description = describe_imagej(pages);
  if (pages.metamorph_planes > 1) {
    description = with_own_resolution(pages);
    description->leading = {{pages.metamorph_planes}};
  }
  if (description && has_pages(pages, page_count_of(description->leading))) {
    pages.all.resize(page_count_of(description->leading));
    return std::move(*description);
  }
  if (pages.metamorph_planes > 1)
    throw IoError("it is a MetaMorph stack whose planes are compressed or missing");

  std::erase_if(pages.all,
                [first = pages.all[0].format](const Page& page) { return page.format != first; });
  Description plain = description.value_or(with_own_resolution(pages));
  plain.leading = {{std::ssize(pages.all)}};
  return plain;
}

}  // namespace

Series first_series(const fs::path& path) {
  Series series;
  Pages pages = open_file(path, series.files);
  if (std::optional<Metadata> shaped = shaped_metadata(pages)) {
    series.metadata = std::move(*shaped);
  } else {
    const Description description = describe(pages, path, series.files);
    series.metadata = metadata_of(description, pages.all[0].format);
  }
  for (std::size_t i = 1; i < pages.all.size(); ++i) {
    if (pages.all[i].format != pages.all[0].format)
      throw IoError(fmt::format("plane {} has another shape, type or encoding than the first", i));
  }
  series.pages = std::move(pages.all);
  series.no_data = pages.no_data;
  return series;
}

}  // namespace headrace::tiff
