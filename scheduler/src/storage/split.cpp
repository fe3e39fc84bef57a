#include "split.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "graph/margins.hpp"

namespace headrace::detail {
namespace {

/// Those with the least room for their speed choose first, so what they cannot take goes to the
/// rest.
std::optional<std::vector<std::int64_t>> apportion(
    std::int64_t planes, const std::vector<Split::Candidate>& candidates) {
  std::vector<std::size_t> order(candidates.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    return std::pair(static_cast<double>(candidates[i].capacity) / candidates[i].speed, i);
  });
  double speed = 0;
  std::int64_t room = 0;
  for (const Split::Candidate& candidate : candidates) {
    speed += candidate.speed;
    room += candidate.capacity;
  }
  if (room < planes) return std::nullopt;

  std::vector<std::int64_t> shares(candidates.size());
  for (const std::size_t i : order) {
    const Split::Candidate& candidate = candidates[i];
    const std::int64_t fair = std::llround(static_cast<double>(planes) * candidate.speed /
                                           std::max(speed, candidate.speed));
    room -= candidate.capacity;
    shares[i] = std::min({std::max(fair, planes - room), candidate.capacity, planes});
    planes -= shares[i];
    speed -= candidate.speed;
  }
  return shares;
}

Box between(Box box, int axis, std::int64_t begin, std::int64_t end) {
  box.set(axis, begin, end);
  return box;
}

bool has_one_slab(const Split& split) {
  return split.slabs.size() == 1 && split.everywhere.empty();
}

/// Calls `add(part, shift)` for the planes of one slab that lie in the halo of another, or of
/// itself.
template <class Add>
void for_each_halo_part(const Split& split, const Box& from, const Box& to,
                        const Boundary& boundary, const Add& add) {
  const int axis = split.axis;
  const std::int64_t extent = split.shape[axis];
  const std::int64_t laps =
      boundary.along(axis) == Boundary::Mode::wrap ? ceil_div(split.halo[axis], extent) : 0;
  const Box block = Split::padded(to, axis, split.halo);
  for (std::int64_t shift = -laps * extent; shift <= laps * extent; shift += extent) {
    const Box part = intersection(
        block, between(block, axis, from.origin[axis] + shift, from.end(axis) + shift));
    if (!part.empty() && (from != to || shift != 0)) add(part, shift);
  }
}

}  // namespace

int Split::axis_for(const Shape& shape, int devices) {
  constexpr std::int64_t few_planes = 4;
  const auto* axis = std::ranges::find_if(
      shape, [&](std::int64_t extent) { return extent >= few_planes * devices; });
  if (axis == shape.end()) axis = std::ranges::max_element(shape);
  return static_cast<int>(axis - shape.begin());
}

std::optional<Split> Split::among(const Shape& shape, const Box& held, int axis, const Index& halo,
                                  const std::vector<Candidate>& candidates) {
  const auto shares = apportion(shape.rank() > 0 ? held.shape[axis] : 1, candidates);
  if (!shares) return std::nullopt;
  Split split{shape, axis, halo, {}};
  std::int64_t begin = shape.rank() > 0 ? held.origin[axis] : 0;
  for (std::size_t i = 0; i < candidates.size(); begin += (*shares)[i++]) {
    if ((*shares)[i] == 0) continue;
    Box box = Box::whole(shape);
    if (shape.rank() > 0) box.set(axis, begin, begin + (*shares)[i]);
    split.slabs.push_back({candidates[i].device, box});
  }
  return split;
}

std::optional<Split> Split::evenly_among(const Shape& shape, int axis,
                                         const std::vector<Candidate>& candidates) {
  if (shape.rank() == 0) return std::nullopt;
  // Low bits that are zero let a slab be halved into chunks, and cost a few percent of balance.
  const std::int64_t fair = ceil_div(shape[axis], std::ssize(candidates));
  const std::int64_t planes =
      round_up(fair, static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(fair / 32 + 1)));
  Split split{shape, axis, Index::filled(shape.rank(), 0), {}};
  for (std::int64_t begin = 0; begin < shape[axis]; begin += planes) {
    const Box box = between(Box::whole(shape), axis, begin, std::min(begin + planes, shape[axis]));
    const Candidate& candidate = candidates[split.slabs.size()];
    if (box.shape[axis] > candidate.capacity) return std::nullopt;
    split.slabs.push_back({candidate.device, box});
  }
  return split;
}

Box Split::padded(const Box& box, int axis, const Index& halo) {
  return axis == box.rank() - 1 ? grown(box, halo) : with_aligned_rows(box, halo);
}

std::int64_t Split::planes(int slab) const {
  return shape.rank() > 0 ? slabs[slab].box.shape[axis] : 1;
}

std::vector<Split::HaloCopy> Split::halo_copies_from(int slab, const Boundary& boundary) const {
  std::vector<HaloCopy> copies;
  for (int to = 0; to < std::ssize(slabs) && !has_one_slab(*this); ++to) {
    for_each_halo_part(
        *this, slabs[slab].box, slabs[to].box, boundary,
        [&](const Box& part, std::int64_t shift) { copies.push_back({to, part, shift}); });
  }
  return copies;
}

std::vector<Split::Message> Split::messages(const Boundary& boundary, bool outgoing) const {
  std::map<int, std::vector<Message>> by_rank;
  for (const RankSlab& from : everywhere) {
    for (const RankSlab& to : everywhere) {
      const RankSlab& own = outgoing ? from : to;
      const RankSlab& other = outgoing ? to : from;
      if (own.rank != rank || other.rank == rank) continue;
      const auto slab =
          static_cast<int>(std::ranges::find(slabs, own.box, &Slab::box) - slabs.begin());
      for_each_halo_part(*this, from.box, to.box, boundary,
                         [&](const Box& part, std::int64_t shift) {
                           by_rank[other.rank].push_back({other.rank, slab, part, shift});
                         });
    }
  }
  std::vector<Message> found;
  for (const auto& [other, own] : by_rank) found.insert(found.end(), own.begin(), own.end());
  return found;
}

Split::Regions Split::regions_of(int slab, const Boundary& boundary) const {
  const Box& own = slabs[slab].box;
  const Box all = grown(own, halo);
  const bool ring = boundary.along(axis) == Boundary::Mode::wrap && !has_one_slab(*this);
  const std::int64_t begin = own.origin[axis];
  const std::int64_t end = own.end(axis);
  const std::int64_t first = ring || begin > 0 ? std::min(begin + halo[axis], end) : begin;
  const std::int64_t last = ring || end < shape[axis] ? std::max(end - halo[axis], first) : end;

  Regions regions{ring ? between(own, axis, all.origin[axis], all.end(axis))
                       : intersection(all, Box::whole(shape)),
                  all,
                  {between(own, axis, begin, first), between(own, axis, last, end)},
                  between(own, axis, first, last)};
  std::erase_if(regions.borders, [](const Box& border) { return border.empty(); });
  return regions;
}

}  // namespace headrace::detail
