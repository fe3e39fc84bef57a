#include "numbering.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "axes.hpp"

namespace headrace::kernels {
namespace {

struct Slot {
  std::int64_t place;
  std::int64_t value;
};

/// Reads the list from a row on, through a buffer.
class SlotReader {
 public:
  explicit SlotReader(const ListRows& list, std::int64_t first = 0) : list_(list), next_(first) {
    refill();
  }

  [[nodiscard]] std::int64_t row() const { return next_ - std::ssize(buffer_) + at_; }

  /// Returns the next row if its place lies before `end`, and otherwise null.
  const Slot* take_before(std::int64_t end) {
    if (at_ == std::ssize(buffer_)) refill();
    return at_ < std::ssize(buffer_) && buffer_[at_].place < end ? &buffer_[at_++] : nullptr;
  }

 private:
  void refill() {
    constexpr std::int64_t most_rows = 1 << 13;
    throw_if_stopped(list_.stop);
    // A face may have only a few rows, so the buffer starts small.
    const std::int64_t wanted = std::clamp<std::int64_t>(4 * std::ssize(buffer_), 16, most_rows);
    buffer_.resize(std::min(wanted, list_.rows.shape()[0] - next_));
    const Box box{{next_, 0}, {std::ssize(buffer_), 2}};
    if (!box.empty())
      list_.rows.read({reinterpret_cast<std::byte*>(buffer_.data()), DType::int64, box}, {});
    next_ = box.end(0);
    at_ = 0;
  }

  const ListRows& list_;
  std::int64_t next_;
  std::vector<Slot> buffer_;
  std::int64_t at_ = 0;
};

std::uint64_t bit_of(std::int64_t component) { return std::uint64_t{1} << component % 64; }

}  // namespace

std::int64_t Numbering::most_bytes() const {
  const std::int64_t tiles = tiles_.counts().product();
  // Rounding each of the four arrays up to pages takes the rest.
  return tiles * (16 * tiles_.slots() + tiles_.largest().product() / 4) + (1 << 16);
}

void Numbering::join(const ListRows& list) {
  read_segments(list);
  flag_faces(list);
  unite_faces(list);
  number(list.stop);
}

template <class T>
std::span<T> Numbering::allocate(const ListRows& list, std::int64_t count) {
  auto* first = reinterpret_cast<T*>(memory_.emplace_back(list.allocate(count * sizeof(T))).get());
  return {first, first + count};
}

void Numbering::read_segments(const ListRows& list) {
  const std::int64_t tiles = tiles_.counts().product();
  const std::int64_t per_tile = tiles_.first_slot_of(0);
  segments_ = allocate<Segment>(list, tiles * per_tile);
  first_rows_ = allocate<std::int64_t>(list, tiles * tiles_.faces());
  SlotReader reader(list);
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    const std::int64_t first = first_component_of(tile);
    for (std::int64_t own = 0; own < per_tile; ++own) {
      const std::int64_t segment = tile * per_tile + own;
      const Slot* slot = reader.take_before(tile * tiles_.slots() + own + 1);
      segments_[segment].end = slot ? first + slot->value - 1 : begin_of(segment);
    }
    for (int face = 0; face < tiles_.faces(); ++face) {
      first_rows_[tile * tiles_.faces() + face] = reader.row();
      while (reader.take_before(tile * tiles_.slots() + tiles_.first_slot_of(face + 1))) {
      }
    }
  }
}

void Numbering::flag_faces(const ListRows& list) {
  flags_ = allocate<Flags>(list, segments_.back().end / 64 + 1);
  for (std::int64_t tile = 0; tile < tiles_.counts().product(); ++tile) {
    const std::int64_t first = first_component_of(tile);
    SlotReader reader(list, first_rows_[tile * tiles_.faces()]);
    while (const Slot* slot = reader.take_before((tile + 1) * tiles_.slots())) {
      const FaceMark mark{slot->value};
      const std::int64_t component = first + mark.component();
      flags_[component / 64].on_face |= bit_of(component);
      if (mark.is_foreign()) flags_[component / 64].foreign |= bit_of(component);
    }
  }
  std::int64_t nodes = 0;
  for (Flags& flags : flags_)
    flags.earlier_nodes = std::exchange(nodes, nodes + std::popcount(flags.on_face));
  nodes_ = allocate<std::int64_t>(list, nodes);
}

/// Two tiles that share a face have marked the same elements of it, in the same order.
void Numbering::unite_faces(const ListRows& list) {
  const Index strides = row_major_strides(tiles_.counts());
  for (std::int64_t tile = 0; tile < tiles_.counts().product(); ++tile) {
    for (int low = 0; low < tiles_.faces(); low += 2) {
      const int axis = tiles_.cut_axes()[low / 2];
      if (tile / strides[axis] % tiles_.counts()[axis] == 0) continue;
      const std::int64_t before = tile - strides[axis];
      SlotReader own(list, first_rows_[tile * tiles_.faces() + low]);
      SlotReader theirs(list, first_rows_[before * tiles_.faces() + low + 1]);
      const std::int64_t end = tile * tiles_.slots() + tiles_.first_slot_of(low + 1);
      while (const Slot* slot = own.take_before(end)) {
        const Slot* partner =
            theirs.take_before(before * tiles_.slots() + tiles_.first_slot_of(low + 2));
        if (!partner) throw IoError("label: its input changed while it was read");
        const std::int64_t a =
            root_of(node_of(first_component_of(tile) + FaceMark{slot->value}.component()));
        const std::int64_t b =
            root_of(node_of(first_component_of(before) + FaceMark{partner->value}.component()));
        if (a != b) nodes_[std::max(a, b)] = std::min(a, b) + 1;
      }
    }
  }
}

/// Walks the segments in the order in which they lie in the array.
void Numbering::number(const std::stop_token& stop) {
  const int axis = tiles_.segment_axis();
  const Box all = Box::whole(tiles_.counts());
  const Box lines = only_axes(tiles_.owned_by(all), 0, axis);
  std::int64_t next = 1;
  for (std::int64_t line = 0; line < lines.size(); ++line) {
    throw_if_stopped(stop);
    const Index position = position_in(lines, line);
    const Index start = spliced(all.origin, 0, axis, position);
    const Box first = tiles_.owners_of({start, Shape::filled(start.rank(), 1)});
    const std::int64_t own = only_axes(tiles_.covered_by(first), 0, axis).offset_of(position);
    for (std::int64_t i = 0; i < tiles_.counts()[axis]; ++i)
      next =
          number_segment((all.offset_of(first.origin) + i) * tiles_.first_slot_of(0) + own, next);
  }
  for (std::int64_t node = 0; node < std::ssize(nodes_); ++node)
    nodes_[node] = nodes_[root_of(node)];
}

/// A component gets the next label, unless another part of it has come before or will.
std::int64_t Numbering::number_segment(std::int64_t segment, std::int64_t next) {
  segments_[segment].first_label = next;
  const std::int64_t end = segments_[segment].end;
  for (std::int64_t component = begin_of(segment); component < end;) {
    const Flags& flags = flags_[component / 64];
    const auto inside = std::min<std::int64_t>(
        {std::countr_zero(flags.on_face >> component % 64), 64 - component % 64, end - component});
    next += inside;
    component += inside;
    if (inside > 0) continue;
    std::int64_t& root = nodes_[root_of(node_of(component))];
    if (root == 0 && (flags.foreign & bit_of(component)) == 0) root = -next++;
    ++component;
  }
  return next;
}

std::int64_t Numbering::node_of(std::int64_t component) const {
  const Flags& flags = flags_[component / 64];
  return flags.earlier_nodes + std::popcount(flags.on_face & (bit_of(component) - 1));
}

std::int64_t Numbering::root_of(std::int64_t node) {
  while (nodes_[node] > 0) {
    if (const std::int64_t above = nodes_[nodes_[node] - 1]; above > 0) nodes_[node] = above;
    node = nodes_[node] - 1;
  }
  return node;
}

template <class Label>
std::vector<Label> Numbering::labels_in(const Box& tile) const {
  const std::int64_t number = Box::whole(tiles_.counts()).offset_of(tile.origin);
  const std::int64_t first = first_component_of(number);
  std::vector<Label> labels(first_component_of(number + 1) - first);
  const std::int64_t per_tile = tiles_.first_slot_of(0);
  std::int64_t component = first;
  std::int64_t node = node_of(first);
  for (const Segment& segment : segments_.subspan(number * per_tile, per_tile)) {
    for (std::int64_t next = segment.first_label; component < segment.end; ++component) {
      const Flags& flags = flags_[component / 64];
      const std::int64_t label = (flags.on_face & bit_of(component)) != 0 ? -nodes_[node++] : next;
      if (label == next && (flags.foreign & bit_of(component)) == 0) ++next;
      labels[component - first] = static_cast<Label>(label);
    }
  }
  return labels;
}

template std::vector<std::uint32_t> Numbering::labels_in(const Box&) const;
template std::vector<std::uint64_t> Numbering::labels_in(const Box&) const;

}  // namespace headrace::kernels
