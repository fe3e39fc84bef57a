#include "balance.hpp"

#include <algorithm>

namespace headrace::detail {
namespace {

/// Less than this is within what timings vary by.
constexpr double least_saving = 0.03;

/// A link is some fifty times slower than a GPU's memory, over which a step goes twice.
constexpr double steps_to_move_a_plane = 25;

}  // namespace

std::optional<Split> rebalanced(const Split& split, const std::vector<Split::Candidate>& candidates,
                                const Pace& pace, std::int64_t steps_left) {
  if (candidates.empty() || split.slabs.size() < 2) return std::nullopt;
  std::vector<Split::Candidate> measured;
  for (int slab = 0; slab < std::ssize(split.slabs); ++slab) {
    measured.push_back(
        *std::ranges::find(candidates, split.slabs[slab].device, &Split::Candidate::device));
    measured.back().speed =
        static_cast<double>(split.planes(slab)) / std::max(pace.kernels[slab], 1e-9);
  }
  const Split::Candidate fastest = std::ranges::max(measured, {}, &Split::Candidate::speed);

  // What a step would take on another split, with its share of the move.
  const auto cost_of = [&](const Split& other) {
    double step = 0;
    double moved = 0;
    for (int slab = 0; slab < std::ssize(other.slabs); ++slab) {
      const auto& [device, box] = other.slabs[slab];
      const auto was = std::ranges::find(measured, device, &Split::Candidate::device);
      const Box kept = intersection(box, split.slabs[was - measured.begin()].box);
      step = std::max(step, static_cast<double>(other.planes(slab)) / was->speed);
      moved += static_cast<double>(other.planes(slab) - kept.shape[split.axis]);
    }
    return step + steps_to_move_a_plane * moved / fastest.speed / static_cast<double>(steps_left);
  };
  const auto beats = [&](const std::optional<Split>& other, double seconds) {
    return other && cost_of(*other) < (1 - least_saving) * seconds;
  };

  auto shared =
      Split::among(split.shape, Box::whole(split.shape), split.axis, split.halo, measured);
  if (beats(shared, std::ranges::max(pace.kernels))) return shared;
  auto alone =
      Split::among(split.shape, Box::whole(split.shape), split.axis, split.halo, {fastest});
  return beats(alone, pace.whole) ? alone : std::nullopt;
}

}  // namespace headrace::detail
