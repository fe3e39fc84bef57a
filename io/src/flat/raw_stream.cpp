#include <array>
#include <limits>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/detail/frame_ring.hpp>
#include <headrace/error.hpp>
#include <headrace/flat_files.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/units.hpp>

#include "byte_order.hpp"

namespace headrace {
namespace {

Feed feed_for(const RawFormat& format, const std::string& name) {
  const Shape& shape = format.shape;
  if (shape.rank() == 0) throw UsageError(name + " needs an axis along which frames arrive");
  return {Shape(std::span(shape.begin() + 1, shape.end())),
          format.dtype,
          {.name = name, .frames = is_open_ended(shape) ? std::nullopt : std::optional(shape[0])}};
}

/// Reads up to the end of the file or, once `end` is requested, of the bytes that are waiting then.
class StreamReader {
 public:
  StreamReader(int descriptor, std::stop_token end, std::stop_token stop)
      : file_(descriptor), end_(std::move(end)), stop_(std::move(stop)) {
    // A pipe holds 64 KiB by default, and each time that it is full costs two switches of process.
    fcntl(descriptor, F_SETPIPE_SZ, static_cast<int>(MiB));
  }

  /// @return 0 at the end.
  std::int64_t read_some(std::span<std::byte> room) {
    constexpr int milliseconds = 20;
    for (pollfd wanted{file_.number(), POLLIN, 0};;) {
      throw_if_stopped(stop_);
      if (end_.stop_requested() && left_ == endless) left_ = waiting_bytes();
      if (left_ == 0) return 0;
      if (poll(&wanted, 1, milliseconds) <= 0) continue;
      const ssize_t count = read(file_.number(), room.data(), std::min(room.size(), left_));
      if (count >= 0 && left_ != endless) left_ -= count;
      if (count >= 0) return count;
      if (errno != EINTR && errno != EAGAIN) detail::throw_system_error("read the stream");
    }
  }

  /// Passes over a header.
  /// @return how many of its bytes came before the end.
  std::int64_t skip(std::int64_t bytes) {
    std::array<std::byte, 4 * KiB> unwanted{};
    std::int64_t done = 0;
    for (std::int64_t count = 1; done < bytes && count > 0; done += count)
      count = read_some(std::span(unwanted).first(std::min(bytes - done, std::ssize(unwanted))));
    return done;
  }

  [[nodiscard]] bool was_ended() const { return end_.stop_requested(); }

 private:
  static constexpr std::size_t endless = std::numeric_limits<std::size_t>::max();

  /// Those of a regular file can be read again, and so do not count.
  [[nodiscard]] std::size_t waiting_bytes() const {
    int bytes = 0;
    if (!S_ISREG(file_.status().st_mode)) ioctl(file_.number(), FIONREAD, &bytes);
    return bytes;
  }

  detail::DescriptorView file_;
  std::stop_token end_;
  std::stop_token stop_;
  std::size_t left_ = endless;
};

void read_frames(StreamReader reader, const Feed& feed, const RawFormat& format) {
  const detail::FrameRing& ring = *feed.ring();
  const std::int64_t frame_bytes = ring.frame_bytes();

  std::span<std::byte> room;
  std::int64_t filled = 0;
  std::int64_t pushed = 0;
  if (reader.skip(format.offset) < format.offset && !reader.was_ended())
    throw IoError("it ended within its header; check --raw-offset");
  while (true) {
    if (filled == 0 && format.gap > 0 && reader.skip(format.gap) < format.gap) break;
    if (room.empty()) room = feed.claim(ceil_div(4 * MiB, frame_bytes));
    const std::int64_t count =
        reader.read_some(room.first(format.gap > 0 ? frame_bytes : room.size()).subspan(filled));
    if (count == 0) break;
    const std::int64_t frames = (filled + count) / frame_bytes;
    io::make_native({room.data(), ring.dtype(), Box::whole(ring.shape_of(frames))},
                    format.big_endian);
    feed.push(frames);
    pushed += frames;
    filled = (filled + count) % frame_bytes;
    room = room.subspan(frames * frame_bytes);
  }
  if (pushed == 0 && reader.was_ended()) throw Cancelled();
  if (filled == 0) return feed.close();
  feed.close(fmt::format("{} ended within a frame: kept {}, and dropped {} of the next one's {}",
                         ring.name(), toolkit::counted(pushed, "whole frame"),
                         toolkit::counted(filled, "byte"), frame_bytes));
}

}  // namespace

RawStream::RawStream(int descriptor, const RawFormat& format, const std::string& name)
    : feed_(feed_for(format, name)),
      reader_([this, descriptor, format](const std::stop_token& stop) {
        try {
          read_frames({descriptor, end_.get_token(), stop}, feed_, format);
        } catch (...) {
          feed_.fail(std::current_exception());
        }
      }) {}

RawStream::~RawStream() { feed_.ring()->end_run(); }

}  // namespace headrace
