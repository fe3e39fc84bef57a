#include <headrace/detail/frame_ring.hpp>
#include <headrace/feed.hpp>

namespace headrace {

Feed::Feed(const Shape& frame, DType dtype, FeedOptions options)
    : ring_(std::make_shared<detail::FrameRing>(frame, dtype, std::move(options))) {}

std::span<std::byte> Feed::claim(std::int64_t most_frames) const {
  return ring_->claim(most_frames);
}

void Feed::push(std::int64_t frames) const { ring_->push(frames); }

void Feed::close(const std::string& warning) const { ring_->close(warning); }

void Feed::fail(std::exception_ptr error) const { ring_->fail(std::move(error)); }

}  // namespace headrace
