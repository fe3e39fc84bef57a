#include "frame.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <fmt/format.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>

#include "descriptions.hpp"
#include "file.hpp"

namespace headrace::tiff {
namespace {

constexpr std::int64_t max_word = std::numeric_limits<std::uint32_t>::max();

// The first page of the file has the header, the values that fit no entry, and the description.
constexpr std::int64_t values_offset = 16;
constexpr std::int64_t description_offset = 48;
constexpr std::int64_t data_offset = detail::page_bytes;

/// A directory has a count, at most 15 entries and a link, which in a BigTIFF take this much.
constexpr std::int64_t most_directory_bytes = 8 + 15 * 20 + 8;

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
  std::int64_t samples;
};

Stack stack_of(const Metadata& metadata) {
  const Shape shape = metadata.shape();
  if (shape.product() == 0) throw UsageError("a TIFF file cannot hold an empty array");
  int rank = shape.rank();
  const std::int64_t samples = has_colours(metadata.axes) ? shape[--rank] : 1;
  const std::int64_t width = rank > 0 ? shape[rank - 1] : 1;
  const std::int64_t height = rank > 1 ? shape[rank - 2] : 1;
  const std::int64_t pages = shape.product() / samples / width / height;
  if (std::max(width, height) > max_word || pages > max_pages) {
    throw UsageError(fmt::format(
        "a TIFF file has at most {} pages, whose sides are under 2^32, so it cannot hold {}",
        max_pages, to_string(shape)));
  }
  return {pages, height, width, samples};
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

/// Returns where the directories begin.
std::int64_t end_of_pages(const Shape& shape, DType dtype) {
  return round_up(data_offset + size_of(shape, dtype), 8);
}

bool needs_bigtiff(const Metadata& metadata, DType dtype) {
  return end_of_pages(metadata.shape(), dtype) + stack_of(metadata).pages * most_directory_bytes >
         max_word;
}

std::int64_t write_described(const detail::Descriptor& file, const Metadata& metadata, DType dtype,
                             const std::string& description) {
  if (description_offset + std::ssize(description) >= data_offset)
    throw UsageError("the description of so many channels in colour does not fit a TIFF's header");
  const auto [pages, height, width, samples] = stack_of(metadata);
  const std::int64_t page_bytes = width * height * samples * size_of(dtype);
  const std::int64_t offset = end_of_pages(metadata.shape(), dtype);
  const bool is_big = needs_bigtiff(metadata, dtype);

  const TIFFDataType word = is_big ? TIFF_LONG8 : TIFF_LONG;
  std::vector<Entry> entries{
      {TIFFTAG_IMAGEWIDTH, TIFF_LONG, width},
      {TIFFTAG_IMAGELENGTH, TIFF_LONG, height},
      {TIFFTAG_COMPRESSION, TIFF_SHORT, COMPRESSION_NONE},
      {TIFFTAG_PHOTOMETRIC, TIFF_SHORT, samples > 1 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK},
      {TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, description_offset, std::ssize(description) + 1},
      {TIFFTAG_STRIPOFFSETS, word, data_offset},
      {TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, samples},
      {TIFFTAG_ROWSPERSTRIP, TIFF_LONG, height},
      {TIFFTAG_STRIPBYTECOUNTS, word, page_bytes}};
  if (samples == 4) entries.push_back({TIFFTAG_EXTRASAMPLES, TIFF_SHORT, EXTRASAMPLE_UNASSALPHA});

  std::vector<std::byte> header;
  if (is_big) {
    append(header, 'I', 'I', std::uint16_t{43}, std::uint16_t{8}, std::uint16_t{0}, offset);
  } else {
    append(header, 'I', 'I', std::uint16_t{42}, static_cast<std::uint32_t>(offset));
  }
  header.resize(values_offset);
  // Values of up to eight bytes fit an entry of a BigTIFF, and otherwise lie in the header.
  const auto add_wide = [&](Entry entry) {
    const std::int64_t values = entry.value;
    if (!is_big) entry.value = std::ssize(header);
    append(header, values);
    entries.push_back(entry);
  };
  const auto add_for_each_sample = [&](std::uint16_t tag, std::int64_t value, std::int64_t count) {
    Entry entry{tag, TIFF_SHORT, 0, count};
    for (int sample = 0; sample < count; ++sample) entry.value |= value << (16 * sample);
    count > 1 ? add_wide(entry) : entries.push_back(entry);
  };
  add_for_each_sample(TIFFTAG_BITSPERSAMPLE, 8 * size_of(dtype), samples);
  add_for_each_sample(TIFFTAG_SAMPLEFORMAT, sample_format_of(dtype), samples);

  const int rank = metadata.rank() - (samples > 1 ? 1 : 0);
  const double x_spacing = rank >= 2 ? spacing_in(metadata.axes[rank - 1], "um") : 0;
  const double y_spacing = rank >= 2 ? spacing_in(metadata.axes[rank - 2], "um") : 0;
  if (x_spacing > 0 && y_spacing > 0) {
    // ImageJ's description names the unit.
    const bool is_in_microns = description.starts_with("ImageJ=");
    const double unit = is_in_microns ? 1 : 1e4;
    add_wide({TIFFTAG_XRESOLUTION, TIFF_RATIONAL, resolution_of(x_spacing / unit)});
    add_wide({TIFFTAG_YRESOLUTION, TIFF_RATIONAL, resolution_of(y_spacing / unit)});
    entries.push_back(
        {TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT, is_in_microns ? RESUNIT_NONE : RESUNIT_CENTIMETER});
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

}  // namespace

std::int64_t trailer_bytes(const Shape& shape, DType dtype) {
  return end_of_pages(shape, dtype) - data_offset - size_of(shape, dtype) +
         stack_of(Metadata(shape)).pages * most_directory_bytes;
}

std::int64_t write_frame(const detail::Descriptor& file, const Metadata& metadata, DType dtype,
                         bool /*grown*/) {
  const std::optional<std::string> for_imagej =
      needs_bigtiff(metadata, dtype) ? std::nullopt : imagej_description(metadata, dtype);
  return write_described(file, metadata, dtype,
                         for_imagej.value_or(tifffile_description(metadata)));
}

std::int64_t write_ome_frame(const detail::Descriptor& file, const Metadata& metadata, DType dtype,
                             bool /*grown*/) {
  return write_described(file, metadata, dtype, ome_description(metadata, dtype));
}

}  // namespace headrace::tiff
