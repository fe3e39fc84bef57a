#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/detail/frame_ring.hpp>
#include <headrace/detail/text.hpp>
#include <headrace/error.hpp>
#include <headrace/flat_files.hpp>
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

/// @return 0 at the end.
std::int64_t read_some(int descriptor, std::span<std::byte> room, const std::stop_token& stop) {
  constexpr int milliseconds = 20;
  for (pollfd wanted{descriptor, POLLIN, 0};;) {
    throw_if_stopped(stop);
    if (poll(&wanted, 1, milliseconds) <= 0) continue;
    const ssize_t count = read(descriptor, room.data(), room.size());
    if (count >= 0) return count;
    if (errno != EINTR && errno != EAGAIN) detail::throw_system_error("read the stream");
  }
}

void read_frames(int descriptor, const Feed& feed, bool big_endian, const std::stop_token& stop) {
  const detail::FrameRing& ring = *feed.ring();
  const std::int64_t frame_bytes = ring.frame_bytes();
  // A pipe holds 64 KiB by default, and each time that it is full costs two switches of process.
  fcntl(descriptor, F_SETPIPE_SZ, static_cast<int>(MiB));

  std::span<std::byte> room;
  std::int64_t filled = 0;
  std::int64_t pushed = 0;
  while (true) {
    if (room.empty()) room = feed.claim(ceil_div(4 * MiB, frame_bytes));
    const std::int64_t count = read_some(descriptor, room.subspan(filled), stop);
    if (count == 0) break;
    const std::int64_t frames = (filled + count) / frame_bytes;
    io::make_native({room.data(), ring.dtype(), Box::whole(ring.shape_of(frames))}, big_endian);
    feed.push(frames);
    pushed += frames;
    filled = (filled + count) % frame_bytes;
    room = room.subspan(frames * frame_bytes);
  }
  if (filled == 0) return feed.close();
  feed.close(fmt::format("{} ended within a frame: kept {}, and dropped {} of the next one's {}",
                         ring.name(), detail::counted(pushed, "whole frame"),
                         detail::counted(filled, "byte"), frame_bytes));
}

}  // namespace

RawStream::RawStream(int descriptor, const RawFormat& format, const std::string& name)
    : feed_(feed_for(format, name)),
      reader_([this, descriptor, big_endian = format.big_endian](const std::stop_token& stop) {
        try {
          read_frames(descriptor, feed_, big_endian, stop);
        } catch (...) {
          feed_.fail(std::current_exception());
        }
      }) {}

RawStream::~RawStream() { feed_.ring()->end_run(); }

}  // namespace headrace
