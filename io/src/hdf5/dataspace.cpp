#include "dataspace.hpp"

#include <algorithm>
#include <array>

#include <headrace/error.hpp>

namespace headrace::hdf5 {
namespace {

constexpr std::string_view selecting = "select elements";

/// No array is this long, and sums of such numbers stay in range.
constexpr hsize_t max_position = hsize_t{1} << 60;

[[noreturn]] void throw_absurd_selection() {
  throw IoError("it is corrupt: one of its mappings reaches past any array");
}

int rank_of(hid_t space) {
  const int rank = check(H5Sget_simple_extent_ndims(space), selecting);
  if (rank > max_rank) throw IoError("one of its mappings has more axes than an array may have");
  return rank;
}

/// Returns null unless the selection is one regular hyperslab.
std::shared_ptr<Lattice> lattice_in(hid_t space) {
  if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(space) <= 0)
    return nullptr;
  std::array<std::array<hsize_t, max_rank>, 4> numbers{};
  auto& [start, stride, count, block] = numbers;
  check(H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(), block.data()),
        selecting);
  auto lattice = std::make_shared<Lattice>();
  for (int axis = 0; axis < rank_of(space); ++axis) {
    lattice->start.push_back(static_cast<std::int64_t>(start.at(axis)));
    lattice->stride.push_back(
        static_cast<std::int64_t>(count.at(axis) > 1 ? stride.at(axis) : block.at(axis)));
    lattice->block.push_back(static_cast<std::int64_t>(block.at(axis)));
    lattice->count.push_back(static_cast<std::int64_t>(count.at(axis) * block.at(axis)));
  }
  return lattice;
}

}  // namespace

std::optional<std::int64_t> Lattice::number_at(int axis, std::int64_t place) const {
  const std::int64_t distance = place - start[axis];
  if (distance < 0 || distance % stride[axis] >= block[axis]) return std::nullopt;
  const std::int64_t number = distance / stride[axis] * block[axis] + distance % stride[axis];
  return number < count[axis] ? std::optional(number) : std::nullopt;
}

Handle space_of(const Shape& shape) {
  return {H5Screate_simple(shape.rank(), dimensions(shape).data(), nullptr), selecting};
}

void select(hid_t space, const io::Region& region) {
  if (region.count.rank() == 0) return;
  check(
      H5Sselect_hyperslab(space, H5S_SELECT_SET, dimensions(region.start).data(),
                          dimensions(region.step).data(), dimensions(region.count).data(), nullptr),
      selecting);
}

void resize(hid_t space, const Shape& shape) {
  if (shape.rank() == 0) return;
  check(H5Sset_extent_simple(space, shape.rank(), dimensions(shape).data(), nullptr), selecting);
}

std::int64_t selected_count(hid_t space) { return check(H5Sget_select_npoints(space), selecting); }

Handle projected(hid_t from, hid_t to, hid_t within) {
  // Versions of libhdf5 differ in whether they take a scalar, which is selected whole or not at
  // all.
  if (rank_of(from) == 0) return {H5Scopy(to), selecting};
  if (rank_of(to) > 0) return {H5Sselect_project_intersection(from, to, within), selecting};
  Handle scalar(H5Scopy(to), selecting);
  if (selected_count(projected(from, from, within)) == 0) check(H5Sselect_none(scalar), selecting);
  return scalar;
}

Elements Elements::in(Handle space) {
  const int rank = rank_of(space);
  std::array<hsize_t, max_rank> first{};
  std::array<hsize_t, max_rank> last{};
  if (rank > 0) check(H5Sget_select_bounds(space, first.data(), last.data()), selecting);
  Elements elements{Box::whole(Shape::filled(rank, 0)), selected_count(space), nullptr};
  long double size = 1;
  for (int axis = 0; axis < rank; ++axis) {
    if (last.at(axis) >= max_position) throw_absurd_selection();
    elements.bounds.set(axis, static_cast<std::int64_t>(first.at(axis)),
                        static_cast<std::int64_t>(last.at(axis)) + 1);
    size *= static_cast<long double>(elements.bounds.shape[axis]);
  }
  if (size >= max_position) throw_absurd_selection();
  if (elements.count == elements.bounds.size()) return elements;
  elements.pattern = lattice_in(space);
  elements.hyperslab = std::make_shared<const Handle>(std::move(space));
  return elements;
}

Handle Elements::select_in(const Shape& shape) const {
  if (is_box()) {
    Handle space = space_of(shape);
    select(space, io::Region::of(bounds));
    return space;
  }
  Handle space(H5Scopy(*hyperslab), selecting);
  resize(space, shape);
  return space;
}

std::optional<UnlimitedHyperslab> UnlimitedHyperslab::in(hid_t space) {
  if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(space) <= 0)
    return std::nullopt;
  UnlimitedHyperslab slab(rank_of(space));
  check(H5Sget_regular_hyperslab(space, slab.start_.data(), slab.stride_.data(), slab.count_.data(),
                                 slab.block_.data()),
        selecting);
  for (int axis = 0; axis < slab.rank(); ++axis) {
    if (slab.count_[axis] != H5S_UNLIMITED && slab.block_[axis] != H5S_UNLIMITED) continue;
    if (slab.block_[axis] == H5S_UNLIMITED) slab.stride_[axis] = slab.block_[axis] = 1;
    if (slab.block_[axis] == 0 || slab.block_[axis] > slab.stride_[axis] ||
        std::max(slab.start_[axis], slab.stride_[axis]) >= max_position)
      throw_absurd_selection();
    slab.axis_ = axis;
    return slab;
  }
  return std::nullopt;
}

std::int64_t UnlimitedHyperslab::slices_within(std::int64_t extent) const {
  const std::int64_t length = std::max<std::int64_t>(extent - along(start_), 0);
  return length / along(stride_) * along(block_) + std::min(length % along(stride_), along(block_));
}

std::int64_t UnlimitedHyperslab::extent_for(std::int64_t slices) const {
  if (slices == 0) return 0;
  const std::int64_t last_block = (slices - 1) / along(block_);
  if (std::cmp_greater(last_block, max_position / stride_[axis_])) throw_absurd_selection();
  return along(start_) + last_block * along(stride_) + (slices - 1) % along(block_) + 1;
}

Elements UnlimitedHyperslab::slices(std::int64_t first_block, std::int64_t end) const {
  Numbers start = start_;
  Numbers count = count_;
  start[axis_] += first_block * stride_[axis_];
  count[axis_] = ceil_div(end, along(block_)) - first_block;
  Handle space = space_of(Shape::filled(rank(), 1));
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), stride_.data(), count.data(),
                            block_.data()),
        selecting);
  const std::shared_ptr<Lattice> pattern = lattice_in(space);
  if (pattern) pattern->count[axis_] = end - first_block * along(block_);
  if (end % along(block_) != 0) {
    const Numbers origin(rank(), 0);
    Numbers extents(rank(), max_position);
    extents[axis_] = extent_for(end);
    check(H5Sselect_hyperslab(space, H5S_SELECT_AND, origin.data(), nullptr,
                              Numbers(rank(), 1).data(), extents.data()),
          selecting);
  }
  Elements elements = Elements::in(std::move(space));
  elements.pattern = pattern;
  return elements;
}

}  // namespace headrace::hdf5
