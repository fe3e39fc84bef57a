#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <headrace/dtype.hpp>
#include <headrace/index.hpp>

namespace headrace {

namespace detail {
class FrameRing;
}

struct FeedOptions {
  /// Stands for the feed in plans and errors.
  std::string name{"the feed"};

  /// The caller's own memory, which the run pins in place. Each buffer holds whole frames, and
  /// `claim` goes round them in order. Without any, the run takes some from its host budget.
  std::vector<std::span<std::byte>> buffers{};

  /// How many frames will come, if that is known. Fewer give a warning, and more an error.
  std::optional<std::int64_t> frames{};
};

/// Frames that arrive while a job runs. A producer claims room, fills it and pushes it, on another
/// thread than the one that runs the job. A feed serves one run, and copies stand for the same one.
class Feed {
 public:
  /// @throws UsageError if a frame is empty, or a buffer holds no whole number of them.
  Feed(const Shape& frame, DType dtype, FeedOptions options = {});

  /// Room for the next frames: one, or as many more as are free and lie side by side. It waits for
  /// the job to let go of the frames that were there. Several claims may be open at once.
  /// @throws Cancelled once the run has ended, which has its own error.
  [[nodiscard]] std::span<std::byte> claim(std::int64_t most_frames = 1) const;

  /// Hands the job the frames that were claimed longest ago.
  /// @throws UsageError if fewer are claimed, IoError past the number that was to come.
  void push(std::int64_t frames = 1) const;

  /// Says that no more will come. Frames that are claimed but not pushed are dropped.
  /// @param warning goes in the report, unless it is empty.
  void close(const std::string& warning = {}) const;

  /// Ends the run with this error.
  void fail(std::exception_ptr error) const;

  [[nodiscard]] const std::shared_ptr<detail::FrameRing>& ring() const { return ring_; }

 private:
  std::shared_ptr<detail::FrameRing> ring_;
};

}  // namespace headrace
