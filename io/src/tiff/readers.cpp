#include "readers.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/grid.hpp>
#include <headrace/units.hpp>

#include "byte_order.hpp"
#include "chunked/addressed_reader.hpp"

namespace headrace::tiff {
namespace {

constexpr std::int64_t max_strip_bytes = 4 * GiB;

bool is_packed(const PageFormat& format) { return format.bits < 16 && format.bits != 8; }

DType dtype_in(const PageFormat& format) {
  if (is_packed(format) && format.sample_format == SAMPLEFORMAT_UINT && format.bits > 0) {
    if (format.bits == 1) return DType::boolean;
    return format.bits < 8 ? DType::uint8 : DType::uint16;
  }
  constexpr std::string_view kinds = "?uifu?c";
  const char kind = format.sample_format < kinds.size() ? kinds[format.sample_format] : '?';
  for (int number = 0; number <= static_cast<int>(DType::complex128); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (detail::short_name(dtype)[0] == kind && 8 * size_of(dtype) == format.bits) return dtype;
  }
  throw IoError(fmt::format("its samples have {} bits and the format {}, which cannot be read",
                            format.bits, format.sample_format));
}

std::string compression_name(const PageFormat& format) {
  const TIFFCodec* codec = TIFFFindCODEC(format.compression);
  return codec ? codec->name : fmt::format("compression {}", format.compression);
}

/// Returns nothing unless Headrace's own codecs, and so a device too, can decode the pages.
std::optional<std::vector<codecs::Filter>> own_filters(const PageFormat& format) {
  if (is_packed(format) || format.predictor != PREDICTOR_NONE ||
      format.fill_order != FILLORDER_MSB2LSB)
    return std::nullopt;
  switch (format.compression) {
    case COMPRESSION_NONE: return std::vector<codecs::Filter>();
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE: return {{{codecs::deflate.id, "deflate", {}}}};
    case COMPRESSION_ZSTD: return {{{codecs::zstd.id, "zstd", {}}}};
    default: return std::nullopt;
  }
}

void require_readable(const PageFormat& format) {
  if (format.depth != 1) throw IoError("its pages are volumes, which cannot be read");
  if (format.width == 0 || format.height == 0 || format.rows == 0)
    throw IoError("its pages are empty");
  if (format.is_subsampled && (format.compression != COMPRESSION_JPEG || format.is_planar))
    throw IoError("its colours are subsampled, which can be read only from JPEG");
  if (!own_filters(format) && TIFFIsCODECConfigured(format.compression) == 0)
    throw IoError(fmt::format("it needs {}, which this libtiff lacks", compression_name(format)));
}

/// Spreads rows of packed samples, whose first bit is the highest, to whole elements in place.
template <class Element>
void unpack_samples(std::byte* data, std::int64_t rows, std::int64_t per_row, int bits) {
  const std::int64_t row_bits = round_up(per_row * bits, 8);
  for (std::int64_t i = rows * per_row - 1; i >= 0; --i) {
    const std::int64_t first = i / per_row * row_bits + i % per_row * bits;
    const std::int64_t end = ceil_div(first + bits, 8);
    unsigned window = 0;
    for (std::int64_t at = first / 8; at < end; ++at)
      window = window << 8 | std::to_integer<unsigned>(data[at]);
    const auto sample =
        static_cast<Element>(window >> (8 * end - first - bits) & ((1U << bits) - 1));
    std::memcpy(data + i * sizeof sample, &sample, sizeof sample);
  }
}

/// Has libtiff decode strips, with a handle for each thread.
class LibraryReader final : public io::ChunkedReader {
 public:
  /// The index has a storage chunk for each page, whose address is that of its directory.
  LibraryReader(io::ChunkFormat chunks, const Shape& counts, const PageFormat& page,
                std::shared_ptr<const io::ChunkIndex> directories, std::vector<io::InputFile> files)
      : ChunkedReader(std::move(chunks)),
        counts_(counts),
        page_(page),
        directories_(std::move(directories)),
        files_(std::move(files)) {}

  /// The half of the scratch that no filter uses stands for libtiff's own buffer.
  [[nodiscard]] Layout layout() const override {
    return {.storage_chunk = format().storage_chunk,
            .decoded_whole = true,
            .scratch_bytes = codecs::Pipeline::scratch_bytes(format().plain_bytes())};
  }

  [[nodiscard]] Detached detached() const override {
    std::vector<io::InputFile> files;
    files.reserve(files_.size());
    for (const io::InputFile& file : files_) files.emplace_back(file.stamp());
    return {
        std::make_unique<LibraryReader>(format(), counts_, page_, directories_, std::move(files)),
        std::ssize(std::as_bytes(std::span(directories_->entries())))};
  }

 protected:
  [[nodiscard]] std::optional<Encoded> get(const Index& position,
                                           codecs::MutableBytes room) const override {
    const std::int64_t number = Box::whole(counts_).offset_of(position);
    const std::int64_t per_page = counts_.product() / std::ssize(directories_->entries());
    const io::ChunkIndex::Entry& page = directories_->entries()[number / per_page];
    const auto strip = static_cast<std::uint32_t>(number % per_page);

    const io::FilePermit permit;
    const std::shared_ptr<const io::OpenFile> file = files_[page.file].open();
    Handle& handle = handle_at(page, *file);
    TIFF* tiff = handle.on(*file);
    if (TIFFGetStrileByteCount(tiff, strip) == 0) return std::nullopt;

    const std::int64_t bytes = format().plain_bytes_at(position);
    const std::int64_t rows = bytes / (format().plain_bytes() / page_.rows);
    const std::int64_t stored = rows * page_.row_bytes();
    const auto decode = page_.is_tiled() ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    // Some codecs leave the rest alone when their data ends early.
    if (page_.compression != COMPRESSION_LZW) std::memset(room.data(), 0, stored);
    handle.require(decode(tiff, strip, room.data(), stored) == stored, "decode it");
    if (is_packed(page_)) {
      const auto unpack =
          page_.bits < 8 ? unpack_samples<std::uint8_t> : unpack_samples<std::uint16_t>;
      unpack(room.data(), rows, bytes / rows / format().element_bytes, page_.bits);
    }
    return Encoded{room.first(bytes)};
  }

 private:
  /// A thread mostly goes on with the page that it read last, so it keeps that one parsed.
  [[nodiscard]] Handle& handle_at(const io::ChunkIndex::Entry& page,
                                  const io::OpenFile& file) const {
    thread_local std::optional<Handle> handle;
    thread_local std::pair<std::uint64_t, int> owner;
    const std::pair wanted(identity_, page.file);
    if (std::exchange(owner, {}) != wanted || !handle) handle.emplace(file);
    TIFF* tiff = handle->on(file);
    if (std::cmp_not_equal(TIFFCurrentDirOffset(tiff), page.address))
      handle->require(TIFFSetSubDirectory(tiff, page.address) != 0, "read its page");
    if (page_.compression == COMPRESSION_JPEG && page_.photometric == PHOTOMETRIC_YCBCR)
      TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    owner = wanted;
    return *handle;
  }

  static inline std::atomic<std::uint64_t> readers_made = 0;

  std::uint64_t identity_ = ++readers_made;
  Shape counts_;
  PageFormat page_;
  std::shared_ptr<const io::ChunkIndex> directories_;
  std::vector<io::InputFile> files_;
};

/// Gives each plane one strip, which takes less memory and fewer reads.
void join_strips(std::vector<Page>& pages) {
  for (Page& page : pages) {
    const std::uint64_t plane_bytes = page.format.height * page.format.row_bytes();
    const std::uint64_t first = page.strips[0].address;
    page.format.rows = page.format.height;
    page.strips.resize(page.format.planes());
    for (std::uint64_t i = 0; Page::Strip& strip : page.strips)
      strip = {first + i++ * plane_bytes, plane_bytes};
  }
}

io::ChunkFormat chunk_format_of(const Shape& shape, const PageFormat& format, DType dtype) {
  const PageAxes axes = find_page_axes(shape, format).value_or(PageAxes{});
  io::ChunkFormat chunks{Shape::filled(shape.rank(), 1), size_of(dtype)};
  if (axes.y) chunks.storage_chunk[*axes.y] = format.rows;
  if (axes.y && !format.is_tiled()) chunks.cut = {*axes.y, format.height};
  if (axes.x) chunks.storage_chunk[*axes.x] = format.is_tiled() ? format.tile_width : format.width;
  if (axes.interleaved_samples) chunks.storage_chunk[*axes.interleaved_samples] = format.samples;
  const bool is_decoded = !own_filters(format) || format.compression != COMPRESSION_NONE;
  if (const std::int64_t bytes = size_of(chunks.storage_chunk, dtype);
      is_decoded && bytes > max_strip_bytes) {
    throw IoError(fmt::format("an encoded strip of it holds {}, and the limit is {}",
                              format_bytes(bytes), format_bytes(max_strip_bytes)));
  }
  return chunks;
}

/// An uncompressed strip that is too short would have the next one's bytes pass for its values.
std::vector<io::ChunkIndex::Entry> strips_of(const Series& series, const io::ChunkFormat& chunks,
                                             const Shape& counts) {
  std::vector<io::ChunkIndex::Entry> entries;
  for (std::int64_t number = 0; const Page& page : series.pages) {
    const auto file_bytes = static_cast<std::uint64_t>(series.files[page.file].stamp().bytes());
    for (const auto& [address, bytes] : page.strips) {
      const Index position = position_in(Box::whole(counts), number++);
      if (bytes == 0) continue;
      if (chunks.filters.empty() &&
          std::cmp_less(std::min(bytes, file_bytes - address), chunks.plain_bytes_at(position)))
        throw IoError(fmt::format("its strip at {} is too short; it is truncated",
                                  to_string(chunks.origin_of(position))));
      entries.push_back({number - 1, static_cast<std::int64_t>(address),
                         static_cast<std::int64_t>(bytes), 0, page.file});
    }
  }
  return entries;
}

}  // namespace

std::optional<PageAxes> find_page_axes(const Shape& shape, const PageFormat& format) {
  PageAxes axes{shape.rank()};
  bool suits = true;
  const auto take = [&](std::int64_t extent) -> std::optional<int> {
    while (extent > 1 && axes.leading > 0 && shape[axes.leading - 1] == 1) --axes.leading;
    if (axes.leading > 0 && shape[axes.leading - 1] == extent) return --axes.leading;
    // A tile is padded even along an axis of length 1, so that cannot be left out.
    suits = suits && extent == 1 && !format.is_tiled();
    return std::nullopt;
  };
  if (!format.is_planar && format.samples > 1) axes.interleaved_samples = take(format.samples);
  axes.x = take(format.width);
  axes.y = take(format.height);
  if (format.is_planar) axes.planar_samples = take(format.samples);
  return suits ? std::optional(axes) : std::nullopt;
}

void add_reader(io::StoredArray& array, DatasetInfo& info, Series series) {
  const PageFormat& format = series.pages[0].format;
  require_readable(format);
  array.dtype = dtype_in(format);
  const Shape shape = array.metadata.shape();
  info.bytes = size_of(shape, array.dtype);
  const std::optional<std::vector<codecs::Filter>> filters = own_filters(format);
  if (filters && std::ranges::all_of(series.pages, &Page::is_contiguous)) join_strips(series.pages);
  array.big_endian = filters && format.big_endian;

  io::ChunkFormat chunks = chunk_format_of(shape, format, array.dtype);
  HostArray fill(Shape{}, array.dtype);
  if (series.no_data && is_number(array.dtype)) {
    fill.set(0, *series.no_data);
    const bool is_held = array.dtype >= DType::float16 || fill.number(0) == *series.no_data;
    if (is_held && array.dtype != DType::boolean) array.metadata.attributes.set("_FillValue", fill);
  }
  io::make_native({fill.bytes().data(), array.dtype, {}}, array.big_endian);
  chunks.fill.assign(fill.bytes().begin(), fill.bytes().end());

  const Shape counts = toolkit::Grid(Box::whole(shape), chunks.storage_chunk).counts();
  for (const Page& page : series.pages) {
    if (std::ssize(page.strips) != counts.product() / std::ssize(series.pages))
      throw IoError("it is damaged: its strips do not cover its pages");
    for (const Page::Strip& strip : page.strips)
      info.stored_bytes += static_cast<std::int64_t>(strip.bytes);
  }
  info.layout = format.is_tiled() ? "tiles" : "strips";
  info.storage_chunk.assign(chunks.storage_chunk.begin(), chunks.storage_chunk.end());
  if (format.predictor != PREDICTOR_NONE) info.filters.emplace_back("predictor");
  if (format.compression != COMPRESSION_NONE) info.filters.push_back(compression_name(format));
  info.direct = true;

  if (filters) {
    chunks.filters = *filters;
    const auto index = std::make_shared<io::ChunkIndex>(counts, strips_of(series, chunks, counts));
    const bool is_contiguous = filters->empty() && chunks.plain_bytes() == info.bytes;
    array.reader =
        io::indexed_reader(std::move(chunks), index, std::move(series.files), is_contiguous);
    return;
  }
  std::vector<io::ChunkIndex::Entry> directories;
  for (const Page& page : series.pages) {
    if (page.directory == 0) throw IoError("its planes are packed, and have no directories");
    directories.push_back(
        {std::ssize(directories), static_cast<std::int64_t>(page.directory), 0, 0, page.file});
  }
  array.reader = std::make_unique<LibraryReader>(
      std::move(chunks), counts, format,
      std::make_shared<io::ChunkIndex>(Shape{std::ssize(series.pages)}, std::move(directories)),
      std::move(series.files));
}

}  // namespace headrace::tiff
