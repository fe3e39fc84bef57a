#include "file.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/units.hpp>

namespace headrace::tiff {
namespace {

constexpr std::uint32_t gdal_no_data_tag = 42113;
constexpr std::uint32_t metamorph_planes_tag = 33629;

/// Returns the count and the values of a private tag, which libtiff may or may not know.
std::pair<std::uint32_t, const char*> private_tag(TIFF* tiff, std::uint32_t tag) {
  const TIFFField* field = TIFFFindField(tiff, tag, TIFF_ANY);
  std::uint32_t count = 0;
  const char* values = nullptr;
  if (!field) return {};
  if (TIFFFieldPassCount(field) != 0) {
    if (TIFFFieldReadCount(field) == TIFF_VARIABLE2) TIFFGetField(tiff, tag, &count, &values);
  } else if (TIFFFieldDataType(field) == TIFF_ASCII && TIFFGetField(tiff, tag, &values) != 0) {
    count = std::string_view(values).size();
  }
  return {values ? count : 0, values};
}

PageFormat format_of_page(TIFF* tiff) {
  PageFormat format{.big_endian = TIFFIsBigEndian(tiff) != 0};
  std::uint16_t planar = PLANARCONFIG_CONTIG;
  TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &format.width);
  TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &format.height);
  TIFFGetField(tiff, TIFFTAG_IMAGEDEPTH, &format.depth);
  TIFFGetField(tiff, TIFFTAG_SAMPLESPERPIXEL, &format.samples);
  TIFFGetField(tiff, TIFFTAG_BITSPERSAMPLE, &format.bits);
  TIFFGetField(tiff, TIFFTAG_SAMPLEFORMAT, &format.sample_format);
  TIFFGetField(tiff, TIFFTAG_COMPRESSION, &format.compression);
  TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &format.photometric);
  TIFFGetField(tiff, TIFFTAG_FILLORDER, &format.fill_order);
  TIFFGetField(tiff, TIFFTAG_PLANARCONFIG, &planar);
  format.is_planar = planar == PLANARCONFIG_SEPARATE && format.samples > 1;

  // The tag has its usual form only for the codecs that take a predictor.
  const TIFFField* predictor = TIFFFindField(tiff, TIFFTAG_PREDICTOR, TIFF_ANY);
  if (predictor && TIFFFieldPassCount(predictor) == 0)
    TIFFGetField(tiff, TIFFTAG_PREDICTOR, &format.predictor);

  if (format.photometric == PHOTOMETRIC_YCBCR) {
    std::array<std::uint16_t, 2> factors{};
    TIFFGetFieldDefaulted(tiff, TIFFTAG_YCBCRSUBSAMPLING, factors.data(), &factors[1]);
    format.is_subsampled = factors[0] != 1 || factors[1] != 1;
  }
  if (TIFFIsTiled(tiff) != 0) {
    TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &format.tile_width);
    TIFFGetField(tiff, TIFFTAG_TILELENGTH, &format.rows);
  } else {
    TIFFGetFieldDefaulted(tiff, TIFFTAG_ROWSPERSTRIP, &format.rows);
    format.rows = std::min(format.rows, format.height);
  }
  return format;
}

void read_first_page(TIFF* tiff, Pages& pages) {
  if (const char* text = nullptr; TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text) != 0 && text)
    pages.description = text;
  std::array<float, 2> resolutions{};
  TIFFGetField(tiff, TIFFTAG_XRESOLUTION, resolutions.data());
  TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &resolutions[1]);
  TIFFGetField(tiff, TIFFTAG_RESOLUTIONUNIT, &pages.resolution_unit);
  pages.x_resolution = resolutions[0];
  pages.y_resolution = resolutions[1];
  if (const auto [count, text] = private_tag(tiff, gdal_no_data_tag); count > 0) {
    const std::string_view letters(text, count);
    pages.no_data = toolkit::to_number(toolkit::trim(letters.substr(0, letters.find('\0'))));
  }
  pages.metamorph_planes = private_tag(tiff, metamorph_planes_tag).first;
}

}  // namespace

Handle::Handle(const io::OpenFile& file) : file_(&file), size_(file.owned.status().st_size) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  // Sizes in a damaged file would otherwise be allocated as they stand.
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), static_cast<tmsize_t>(4 * size_ + 128 * MiB));
  // The mode asks for no mapping, and for strips as they are stored.
  tiff_ = TIFFClientOpenExt(
      "", "rmc", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek,
      [](thandle_t) { return 0; }, size, nullptr, nullptr, options.get());
  if (!tiff_) require(false, "read its first page");
}

Handle::~Handle() { TIFFCleanup(tiff_); }

TIFF* Handle::on(const io::OpenFile& file) {
  file_ = &file;
  error_.clear();
  return tiff_;
}

void Handle::require(bool succeeded, const std::string& action) {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (succeeded) return;
  throw IoError(fmt::format("could not {}, so it is damaged or truncated{}{}", action,
                            error_.empty() ? "" : ": ", error_));
}

tmsize_t Handle::read(thandle_t self, void* to, tmsize_t bytes) {
  Handle& handle = *static_cast<Handle*>(self);
  const std::uint64_t count =
      std::min<std::uint64_t>(bytes, handle.size_ - std::min(handle.position_, handle.size_));
  try {
    handle.file_->owned.read(static_cast<std::int64_t>(handle.position_),
                             {static_cast<std::byte*>(to), count});
  } catch (...) {
    handle.failure_ = std::current_exception();
    return -1;
  }
  handle.position_ += count;
  return static_cast<tmsize_t>(count);
}

toff_t Handle::seek(thandle_t self, toff_t offset, int whence) {
  Handle& handle = *static_cast<Handle*>(self);
  if (whence != SEEK_SET) offset += whence == SEEK_CUR ? handle.position_ : handle.size_;
  return handle.position_ = offset;
}

toff_t Handle::size(thandle_t self) { return static_cast<Handle*>(self)->size_; }

int Handle::note_error(TIFF* /*tiff*/, void* self, const char* /*place*/, const char* format,
                       va_list values) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, values);
  std::string& error = static_cast<Handle*>(self)->error_;
  if (error.empty()) error = toolkit::trim(text.data() + (text[0] == ':' ? 1 : 0));
  return 1;
}

std::int64_t PageFormat::row_bytes() const {
  return ceil_div(std::int64_t{is_tiled() ? tile_width : width} * (is_planar ? 1 : samples) *
                      std::min<int>(bits, 128),
                  8);
}

bool Page::is_contiguous() const {
  if (format.compression != COMPRESSION_NONE || format.is_tiled() || strips.empty()) return false;
  const std::int64_t per_plane = std::ssize(strips) / format.planes();
  std::uint64_t next = strips[0].address;
  for (std::int64_t i = 0; const Strip& strip : strips) {
    if (strip.address != next || strip.address == 0 || per_plane == 0) return false;
    const std::uint64_t first_row = i++ % per_plane * std::int64_t{format.rows};
    next += std::min<std::uint64_t>(format.rows, format.height - first_row) * format.row_bytes();
  }
  return true;
}

Pages read_pages(const io::OpenFile& file) {
  Handle handle(file);
  TIFF* tiff = handle.on(file);
  Pages pages{.all = {}, .file_bytes = file.owned.status().st_size};
  const auto file_bytes = static_cast<std::uint64_t>(pages.file_bytes);
  read_first_page(tiff, pages);

  // Each strip takes at least four bytes of a sound file's tables.
  for (std::uint64_t strips_left = file_bytes / 4;;) {
    Page page{format_of_page(tiff), TIFFCurrentDirOffset(tiff)};
    const std::uint32_t count =
        page.format.is_tiled() ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    const std::string number = std::to_string(pages.all.size());
    handle.require(count > 0 && count <= strips_left, "find the strips of page " + number);
    strips_left -= count;
    page.strips.reserve(count);
    for (std::uint32_t i = 0; i < count; ++i) {
      const Page::Strip strip{TIFFGetStrileOffset(tiff, i), TIFFGetStrileByteCount(tiff, i)};
      if (strip.address > file_bytes || strip.bytes > file_bytes - strip.address)
        throw IoError(fmt::format("page {} ends past the file's {} bytes; it is truncated", number,
                                  file_bytes));
      page.strips.push_back(strip);
    }
    pages.all.push_back(std::move(page));

    if (TIFFLastDirectory(tiff) != 0) break;
    if (std::ssize(pages.all) == max_pages)
      throw IoError(fmt::format("it has more pages than the limit of {}", max_pages));
    // Some microscopes let the offsets wrap around, which would lead to other pages' values.
    if (TIFFIsBigTIFF(tiff) == 0 && file_bytes > std::numeric_limits<std::uint32_t>::max())
      throw IoError("it is past 4 GiB but no BigTIFF, so its pages cannot be found");
    handle.require(TIFFReadDirectory(handle.on(file)) != 0,
                   fmt::format("read page {}", pages.all.size()));
  }
  handle.require(true, {});
  return pages;
}

}  // namespace headrace::tiff
