#pragma once

// Reading TIFF goes in three steps. `read_pages` has libtiff parse a file's directories,
// `first_series` finds which pages make the array and in what shape, and `series_reader` gets their
// strips or tiles, on the direct path or through libtiff's codecs.

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tiffio.h>

#include "input_file.hpp"

namespace headrace::tiff {

inline constexpr std::int64_t max_pages = 1 << 24;

/// A handle of libtiff, for one thread at a time. It reads through a file that its user supplies
/// for each call, and so holds no descriptor.
class Handle {
 public:
  /// @throws IoError
  explicit Handle(const io::OpenFile& file);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  /// Returns the handle, which reads from that file until the next call.
  TIFF* on(const io::OpenFile& file);

  /// @throws IoError with libtiff's reason, unless a call has succeeded.
  void require(bool succeeded, const std::string& action);

 private:
  static tmsize_t read(thandle_t self, void* to, tmsize_t bytes);
  static toff_t seek(thandle_t self, toff_t offset, int whence);
  static toff_t size(thandle_t self);
  static int note_error(TIFF* tiff, void* self, const char* place, const char* format,
                        va_list values);

  const io::OpenFile* file_;
  std::uint64_t size_;
  std::uint64_t position_ = 0;
  std::string error_;
  std::exception_ptr failure_;
  TIFF* tiff_ = nullptr;
};

/// How a page is stored. The pages of a series agree in all of it.
struct PageFormat {
  [[nodiscard]] bool is_tiled() const { return tile_width > 0; }
  /// How many planes of one sample each it has, if it does not interleave its samples.
  [[nodiscard]] std::int64_t planes() const { return is_planar ? samples : 1; }
  [[nodiscard]] std::int64_t row_bytes() const;

  std::uint32_t width = 0;
  std::uint32_t height = 0;
  std::uint32_t depth = 1;
  std::uint32_t tile_width = 0;
  std::uint32_t rows = 0;  ///< It counts those of a strip, or of a tile.
  std::uint16_t samples = 1;
  std::uint16_t bits = 1;
  std::uint16_t sample_format = SAMPLEFORMAT_UINT;
  std::uint16_t compression = COMPRESSION_NONE;
  std::uint16_t predictor = PREDICTOR_NONE;
  std::uint16_t photometric = PHOTOMETRIC_MINISBLACK;
  std::uint16_t fill_order = FILLORDER_MSB2LSB;
  bool is_planar = false;
  bool is_subsampled = false;
  bool big_endian = false;

  friend bool operator==(const PageFormat&, const PageFormat&) = default;
};

struct Page {
  struct Strip {
    std::uint64_t address;
    std::uint64_t bytes;
  };

  /// Whether its elements lie side by side in the file, as they are.
  [[nodiscard]] bool is_contiguous() const;

  PageFormat format;
  std::uint64_t directory = 0;
  std::vector<Strip> strips{};  ///< They are tiles, if the page has those.
  int file = 0;                 ///< It counts the files of its series.
};

struct Pages {
  std::vector<Page> all;
  std::int64_t file_bytes = 0;

  // The rest is what the first page says.
  std::string description{};
  double x_resolution = 0;
  double y_resolution = 0;
  std::uint16_t resolution_unit = RESUNIT_NONE;
  std::optional<long double> no_data{};  ///< It is GDAL's missing value, which absent tiles hold.
  std::int64_t metamorph_planes = 0;
};

/// @throws IoError, also if any page reaches past the end of the file.
Pages read_pages(const io::OpenFile& file);

}  // namespace headrace::tiff
