#pragma once

#include <cstdint>

#include "planning/schedule/pass_graph.hpp"

namespace headrace::detail {

/// Which of a feed's frames the results of a pass need. Results too are counted along axis 0.
class FrameNeeds {
 public:
  /// The graph outlives it.
  /// @throws UsageError if the results do not follow the frames.
  explicit FrameNeeds(const PassGraph& graph);

  /// The fewest frames that a ring must hold.
  [[nodiscard]] std::int64_t least_capacity() const { return span_ > 1 ? span_ + 1 : 1; }

  /// Where the next pass ends. It takes half of the ring's spare room at most, so that the producer
  /// can fill the other half meanwhile.
  [[nodiscard]] std::int64_t ready(std::int64_t done, std::int64_t pushed) const;

  /// The frames before this one are all that the first `results` need.
  [[nodiscard]] std::int64_t used_by(std::int64_t results) const;

  /// The frames before this one are of no more use.
  [[nodiscard]] std::int64_t spent(std::int64_t done, std::int64_t pushed) const;

  [[nodiscard]] Box region(std::int64_t begin, std::int64_t end) const;

 private:
  struct Frames {
    std::int64_t begin;
    std::int64_t end;
  };

  [[nodiscard]] Frames needed_by(std::int64_t begin, std::int64_t end) const;
  [[nodiscard]] std::int64_t first_needed(std::int64_t done) const;

  const PassGraph& graph_;
  std::int64_t results_ = 0;
  std::int64_t span_ = 1;  ///< The frames that are held for one result.
};

}  // namespace headrace::detail
