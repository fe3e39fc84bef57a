#include "frame.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>

#include "file.hpp"
#include "imaging.hpp"

namespace headrace::tiff {
namespace {

constexpr std::int64_t max_word = std::numeric_limits<std::uint32_t>::max();

// The first page of the file has the header, the two resolutions and the description.
constexpr std::int64_t resolutions_offset = 16;
constexpr std::int64_t description_offset = 32;
constexpr std::int64_t data_offset = detail::page_bytes;

/// A directory has a count, at most 14 entries and a link, which in a BigTIFF take this much.
constexpr std::int64_t most_directory_bytes = 8 + 14 * 20 + 8;

struct Entry {
  std::uint16_t tag;
  TIFFDataType type;
  std::int64_t value;  ///< It says where the values lie, if they do not fit in it.
  std::int64_t count = 1;
};

template <class... Words>
void append(std::vector<std::byte>& bytes, const Words&... words) {
  (std::ranges::copy(std::as_bytes(std::span(&words, 1)), std::back_inserter(bytes)), ...);
}

int sample_format_of(DType dtype) {
  switch (detail::short_name(dtype)[0]) {
    case 'i': return SAMPLEFORMAT_INT;
    case 'f': return SAMPLEFORMAT_IEEEFP;
    case 'c': return SAMPLEFORMAT_COMPLEXIEEEFP;
    default: return SAMPLEFORMAT_UINT;
  }
}

struct Stack {
  std::int64_t pages;
  std::int64_t height;
  std::int64_t width;
};

Stack stack_of(const Shape& shape) {
  if (shape.product() == 0) throw UsageError("a TIFF file cannot hold an empty array");
  const std::int64_t width = shape.rank() > 0 ? shape[shape.rank() - 1] : 1;
  const std::int64_t height = shape.rank() > 1 ? shape[shape.rank() - 2] : 1;
  const std::int64_t pages = shape.product() / width / height;
  if (std::max(width, height) > max_word || pages > max_pages) {
    throw UsageError(fmt::format(
        "a TIFF file has at most {} pages, whose sides are under 2^32, so it cannot hold {}",
        max_pages, to_string(shape)));
  }
  return {pages, height, width};
}

double spacing_in(const Axis& axis, const char* unit) {
  return axis.spacing.contains(unit) ? axis.spacing.at(unit) : 0;
}

/// Returns which of ImageJ's frames, slices and channels each axis before the last two is, or
/// nothing if they are not in that order.
std::optional<std::string> hyperstack_axes(const Metadata& metadata) {
  const int leading = metadata.rank() - 2;
  if (leading < 0 || leading > 3) return std::nullopt;
  std::string letters = leading == 1 ? "z" : std::string("tzc").substr(0, leading);
  for (int axis = 0; axis < leading; ++axis) {
    if (metadata.axes[axis].name.empty()) continue;
    letters[axis] = std::string_view("tcz")[static_cast<int>(io::role_of(metadata.axes[axis]))];
  }
  const auto is_not_before = [](char one, char other) {
    constexpr std::string_view order = "tzc";
    return order.find(one) >= order.find(other);
  };
  if (std::ranges::adjacent_find(letters, is_not_before) != letters.end()) return std::nullopt;
  return letters;
}

/// ImageJ's description is for the arrays that it says more about, and whose shape it keeps.
std::optional<std::string> imagej_description(const Metadata& metadata, DType dtype,
                                              std::int64_t pages) {
  const std::optional<std::string> letters = hyperstack_axes(metadata);
  const bool has_type = dtype == DType::uint8 || dtype == DType::uint16 || dtype == DType::int16 ||
                        dtype == DType::float32;
  const bool has_sizes = std::ranges::any_of(
      metadata.axes, [](const Axis& axis) { return spacing_in(axis, "um") > 0; });
  if (!letters || !has_type || std::ranges::count(metadata.shape(), 1) > 0 ||
      (!has_sizes && (letters->empty() || letters == "z")))
    return std::nullopt;

  std::string text =
      fmt::format("ImageJ=1.11a\nimages={}\nhyperstack=true\nmode=grayscale\n", pages);
  if (has_sizes) text += "unit=micron\n";
  for (int number = 0; const char letter : *letters) {
    const Axis& axis = metadata.axes[number++];
    if (letter == 'c') text += fmt::format("channels={}\n", axis.length);
    if (letter == 'z') text += fmt::format("slices={}\n", axis.length);
    if (letter == 't') text += fmt::format("frames={}\n", axis.length);
    if (letter == 'z' && spacing_in(axis, "um") > 0)
      text += fmt::format("spacing={}\n", spacing_in(axis, "um"));
    if (letter == 't' && spacing_in(axis, "s") > 0)
      text += fmt::format("finterval={}\n", spacing_in(axis, "s"));
  }
  return text;
}

/// Returns the pixels in a unit of length as TIFF's fraction, whose numerator comes first.
std::int64_t resolution_of(double distance) {
  const double pixels = std::clamp(1 / distance, 1e-9, 4e9);
  const double denominator = std::floor(std::min(1e9, 4e9 / pixels));
  return std::llround(pixels * denominator) | std::llround(denominator) << 32;
}

/// The same fields have four bytes in a classic file, and eight in a BigTIFF.
template <class Word>
void write_directories(const detail::Descriptor& file, std::int64_t offset, std::int64_t pages,
                       std::int64_t page_bytes, std::vector<Entry> entries) {
  using Count = std::conditional_t<sizeof(Word) == 4, std::uint16_t, std::uint64_t>;
  std::ranges::sort(entries, {}, &Entry::tag);
  std::vector<std::byte> bytes;
  for (std::int64_t page = 0; page < pages; ++page) {
    append(bytes, static_cast<Count>(entries.size()));
    for (const auto& [tag, type, value, count] : entries) {
      append(bytes, tag, static_cast<std::uint16_t>(type), static_cast<Word>(count),
             static_cast<Word>(tag == TIFFTAG_STRIPOFFSETS ? value + page * page_bytes : value));
    }
    std::erase_if(entries,
                  [](const Entry& entry) { return entry.tag == TIFFTAG_IMAGEDESCRIPTION; });

    const std::int64_t next = offset + std::ssize(bytes) + std::int64_t{sizeof(Word)};
    append(bytes, static_cast<Word>(page + 1 < pages ? next : 0));
    if (page + 1 < pages && std::ssize(bytes) < MiB) continue;
    file.write(std::exchange(offset, next), std::exchange(bytes, {}));
  }
}

}  // namespace

std::int64_t trailer_bytes(const Shape& shape, DType dtype) {
  const std::int64_t elements = size_of(shape, dtype);
  return round_up(elements, 8) - elements + stack_of(shape).pages * most_directory_bytes;
}

std::int64_t write_frame(const detail::Descriptor& file, const Metadata& metadata, DType dtype,
                         bool /*grown*/) {
  const Shape shape = metadata.shape();
  const auto [pages, height, width] = stack_of(shape);
  const std::int64_t page_bytes = width * height * size_of(dtype);
  const std::int64_t offset = round_up(data_offset + pages * page_bytes, 8);
  const bool is_big = offset + pages * most_directory_bytes > max_word;

  const std::optional<std::string> for_imagej =
      is_big ? std::nullopt : imagej_description(metadata, dtype, pages);
  // tifffile restores the shape from either.
  const std::string description =
      for_imagej.value_or(fmt::format("{{\"shape\": [{}]}}", fmt::join(shape, ", ")));
  const TIFFDataType word = is_big ? TIFF_LONG8 : TIFF_LONG;
  std::vector<Entry> entries{
      {TIFFTAG_IMAGEWIDTH, TIFF_LONG, width},
      {TIFFTAG_IMAGELENGTH, TIFF_LONG, height},
      {TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, 8 * size_of(dtype)},
      {TIFFTAG_COMPRESSION, TIFF_SHORT, COMPRESSION_NONE},
      {TIFFTAG_PHOTOMETRIC, TIFF_SHORT, PHOTOMETRIC_MINISBLACK},
      {TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, description_offset, std::ssize(description) + 1},
      {TIFFTAG_STRIPOFFSETS, word, data_offset},
      {TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, 1},
      {TIFFTAG_ROWSPERSTRIP, TIFF_LONG, height},
      {TIFFTAG_STRIPBYTECOUNTS, word, page_bytes},
      {TIFFTAG_SAMPLEFORMAT, TIFF_SHORT, sample_format_of(dtype)}};

  std::vector<std::byte> header;
  if (is_big) {
    append(header, 'I', 'I', std::uint16_t{43}, std::uint16_t{8}, std::uint16_t{0}, offset);
  } else {
    append(header, 'I', 'I', std::uint16_t{42}, static_cast<std::uint32_t>(offset));
  }
  header.resize(resolutions_offset);
  const int rank = shape.rank();
  if (rank >= 2 && spacing_in(metadata.axes[rank - 1], "um") > 0 &&
      spacing_in(metadata.axes[rank - 2], "um") > 0) {
    constexpr double centimetre = 1e4;
    for (const int axis : {rank - 1, rank - 2}) {
      const std::int64_t fraction =
          resolution_of(spacing_in(metadata.axes[axis], "um") / (for_imagej ? 1 : centimetre));
      const std::uint16_t tag = axis == rank - 1 ? TIFFTAG_XRESOLUTION : TIFFTAG_YRESOLUTION;
      entries.push_back({tag, TIFF_RATIONAL, is_big ? fraction : std::ssize(header)});
      append(header, fraction);
    }
    entries.push_back(
        {TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT, for_imagej ? RESUNIT_NONE : RESUNIT_CENTIMETER});
  }
  header.resize(description_offset);
  std::ranges::copy(std::as_bytes(std::span(description)), std::back_inserter(header));
  // The text ends with a zero byte.
  header.emplace_back();
  file.write(0, header);

  (is_big ? write_directories<std::uint64_t>
          : write_directories<std::uint32_t>)(file, offset, pages, page_bytes, entries);
  return data_offset;
}

}  // namespace headrace::tiff
