#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <thread>

#include <headrace/feed.hpp>
#include <headrace/sink.hpp>
#include <headrace/sink_options.hpp>
#include <headrace/source.hpp>

namespace headrace {

/// What a file of bare elements holds, in row-major order.
struct RawFormat {
  /// As the first extent, it stands for as many as the file holds.
  static constexpr std::int64_t any_count = open_extent;

  DType dtype;
  Shape shape;
  bool big_endian{false};
  std::int64_t offset{0};  ///< A header of so many bytes comes before all else.
  std::int64_t gap{0};     ///< One of so many bytes comes before each index of the first axis.
};

/// Reads `uint16:512,2048,2048`. The first extent may be `?`, and a type such as `>u2` is
/// big-endian.
/// @throws UsageError
RawFormat parse_raw_format(std::string_view text);

/// @param slices as `hdf5_source` takes them.
/// @throws IoError unless the file has exactly the format's size, UsageError.
std::shared_ptr<Source> raw_source(const std::filesystem::path& file, const RawFormat& format,
                                   std::string_view slices = "");

/// Bare elements that come through a pipe or a socket, and are read on a thread of its own once a
/// run asks for them. The first axis counts frames. If they end within one, that is dropped with a
/// warning.
class RawStream {
 public:
  /// @param descriptor stays open while this lives.
  /// @throws UsageError if the format has no axis, or empty frames.
  RawStream(int descriptor, const RawFormat& format, const std::string& name = "the stream");
  RawStream(const RawStream&) = delete;
  RawStream& operator=(const RawStream&) = delete;
  ~RawStream();

  [[nodiscard]] const Feed& feed() const { return feed_; }

  /// Ends the stream after the bytes that have been written to it so far. Any thread may call it.
  void end() const { end_.request_stop(); }

 private:
  Feed feed_;
  std::stop_source end_;
  std::jthread reader_;
};

/// NumPy's format, in either byte order, and in C's or Fortran's order of axes.
/// @throws IoError, UsageError
std::shared_ptr<Source> npy_source(const std::filesystem::path& file, std::string_view slices = "");

/// The first series of pages of a TIFF file, in the shape that tifffile gives.
/// @throws IoError, UsageError
std::shared_ptr<Source> tiff_source(const std::filesystem::path& file,
                                    std::string_view slices = "");

// These get their names only at the end, so the file is either as it was or complete. They throw
// IoError at once if it cannot be written or is taken, and UsageError for options that need HDF5.
// None of the formats has bfloat16.

std::shared_ptr<Sink> npy_sink(const std::filesystem::path& file, const SinkOptions& options = {});

/// An uncompressed TIFF with a page for each plane of the last two axes. A bool is a byte. Past 4
/// GB it is a BigTIFF. A name such as `slice_%04d.tif` makes a file for each plane.
std::shared_ptr<Sink> tiff_sink(const std::filesystem::path& file, const SinkOptions& options = {});

/// An image of uint8 with two axes, which is held in memory until it is complete.
std::shared_ptr<Sink> png_sink(const std::filesystem::path& file, const SinkOptions& options = {});

}  // namespace headrace
