#include "virtual_reader.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <headrace/boundary.hpp>

#include "direct_reader.hpp"

namespace headrace::hdf5 {
namespace {

/// What is selected of an array, if that is a single box within it.
std::optional<Box> selected_box(hid_t space, const Shape& array) {
  const H5S_sel_type type = H5Sget_select_type(space);
  // The shape that is stored with a source's selection means nothing.
  if (type == H5S_SEL_ALL) return Box::whole(array);
  if (type != H5S_SEL_HYPERSLABS || H5Sget_simple_extent_ndims(space) != array.rank())
    return std::nullopt;

  std::array<hsize_t, max_rank> first{};
  std::array<hsize_t, max_rank> last{};
  if (H5Sget_select_bounds(space, first.data(), last.data()) < 0) return std::nullopt;
  Box box = Box::whole(array);
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (std::cmp_greater_equal(last.at(axis), array[axis])) return std::nullopt;
    box.set(axis, static_cast<std::int64_t>(first.at(axis)),
            static_cast<std::int64_t>(last.at(axis)) + 1);
  }
  return H5Sget_select_npoints(space) == box.size() ? std::optional(box) : std::nullopt;
}

Shape long_extents(const Box& box) {
  Shape extents;
  for (const std::int64_t extent : box.shape) {
    if (extent != 1) extents.push_back(extent);
  }
  return extents;
}

/// Joins mappings that are one box on both sides, as one for each frame may be. Apart, they would
/// each decode the storage chunks that they share.
bool extend(MappedBox& mapped, const MappedBox& next) {
  if (mapped.source != next.source || mapped.box.shape != mapped.source_box.shape ||
      next.box.shape != next.source_box.shape)
    return false;
  const Box both = hull(mapped.box, next.box);
  if (both.size() != mapped.box.size() + next.box.size() ||
      !intersection(mapped.box, next.box).empty())
    return false;
  for (int axis = 0; axis < both.rank(); ++axis) {
    if (next.box.origin[axis] - mapped.box.origin[axis] !=
        next.source_box.origin[axis] - mapped.source_box.origin[axis])
      return false;
  }
  mapped = {both, next.source, hull(mapped.source_box, next.source_box)};
  return true;
}

/// Calls `body(axis, source_axis)` for the axes that are the same in both boxes.
template <class Body>
void for_each_pair_of_axes(const MappedBox& mapped, const Body& body) {
  for (int axis = 0, other = 0; axis < mapped.box.rank(); ++axis) {
    if (mapped.box.shape[axis] == 1) continue;
    while (mapped.source_box.shape[other] == 1) ++other;
    body(axis, other++);
  }
}

class VirtualReader final : public DatasetReader {
 public:
  VirtualReader(const Dataset& dataset, VirtualSources sources, std::vector<MappedBox> boxes)
      : sources_(std::move(sources)),
        boxes_(std::move(boxes)),
        item_(static_cast<std::int64_t>(H5Tget_size(dataset.type))),
        fill_(dataset.fill_value()) {
    for (const MappedBox& mapped : boxes_) {
      const DirectReader& reader =
          readers_.try_emplace(mapped.source, *mapped.source).first->second;
      delegation_ = std::max(delegation_, reader.delegation());
      const Layout own = reader.layout();
      if (layout_.storage_chunk.rank() == 0 || (own.decoded_whole && !layout_.decoded_whole))
        follow(mapped, own);
      layout_.scratch_bytes = std::max(layout_.scratch_bytes, own.scratch_bytes);
    }
  }

  [[nodiscard]] Layout layout() const override { return layout_; }

  void read(const io::Region& region, std::byte* to, std::span<std::byte> scratch) const override {
    const Shares shares = shares_of(region);
    const Index strides = row_major_strides(region.count, item_);
    if (!is_one(shares, region)) {
      detail::Runs(region.count, strides, Index::filled(strides.rank(), 0), item_)
          .copy(to, fill_.data());
    }
    // Where mappings overlap, the later one wins.
    for (const auto& [mapped, share] : shares) {
      const auto [there, to_strides] = in_source(region, *mapped, share, strides);
      readers_.at(mapped->source)
          .read(there, to + Box::whole(region.count).offset_of(share.origin) * item_, to_strides,
                scratch);
    }
  }

  [[nodiscard]] detail::Delegation delegation() const override { return delegation_; }

  void delegate(const io::Region& region, std::byte* to, const Index& strides,
                std::span<std::byte> scratch, io::Parcel& parcel) const override {
    const Shares shares = shares_of(region);
    // A parcel's segments are decoded in no order, so none may overwrite another.
    if (!is_one(shares, region)) return parcel.decline();
    const auto& [mapped, share] = shares[0];
    const auto [there, to_strides] = in_source(region, *mapped, share, strides);
    readers_.at(mapped->source).delegate(there, to, to_strides, scratch, parcel);
  }

 private:
  using Shares = std::vector<std::pair<const MappedBox*, Box>>;

  [[nodiscard]] Shares shares_of(const io::Region& region) const {
    Shares shares;
    for (const MappedBox& mapped : boxes_) {
      if (const auto share = share_of(region, mapped.box)) shares.emplace_back(&mapped, *share);
    }
    return shares;
  }

  static bool is_one(const Shares& shares, const io::Region& region) {
    return shares.size() == 1 && shares[0].second.shape == region.count;
  }

  /// Takes the storage chunks of one source for those of all. Any others are only slower.
  void follow(const MappedBox& mapped, const Layout& own) {
    if (own.storage_chunk.rank() == 0) return;
    layout_.decoded_whole = own.decoded_whole;
    layout_.storage_chunk = Shape::filled(mapped.box.rank(), 1);
    layout_.offset = Index::filled(mapped.box.rank(), 0);
    for_each_pair_of_axes(mapped, [&](int axis, int other) {
      const std::int64_t unit = std::min(own.storage_chunk[other], mapped.source->extents[other]);
      layout_.storage_chunk[axis] = unit;
      layout_.offset[axis] =
          detail::modulo(mapped.source_box.origin[other] - mapped.box.origin[axis], unit);
    });
  }

  /// The region's elements that lie in a box, counted as the region counts them.
  static std::optional<Box> share_of(const io::Region& region, const Box& box) {
    const auto count_before = [&](int axis, std::int64_t place) {
      return std::clamp<std::int64_t>(ceil_div(place - region.start[axis], region.step[axis]), 0,
                                      region.count[axis]);
    };
    for (int axis = 0; axis < box.rank(); ++axis) {
      if (count_before(axis, box.origin[axis]) == count_before(axis, box.end(axis)))
        return std::nullopt;
    }
    Box share = box;
    for (int axis = 0; axis < box.rank(); ++axis) {
      share.set(axis, count_before(axis, box.origin[axis]), count_before(axis, box.end(axis)));
    }
    return share;
  }

  /// A share, and the strides of where it goes, by the axes of its source.
  static std::pair<io::Region, Index> in_source(const io::Region& region, const MappedBox& mapped,
                                                const Box& share, const Index& strides) {
    const Index ones = Index::filled(mapped.source_box.rank(), 1);
    io::Region there{mapped.source_box.origin, ones, ones};
    Index to_strides = ones;
    for_each_pair_of_axes(mapped, [&](int axis, int other) {
      there.start[other] +=
          region.start[axis] + share.origin[axis] * region.step[axis] - mapped.box.origin[axis];
      there.step[other] = region.step[axis];
      there.count[other] = share.shape[axis];
      to_strides[other] = strides[axis];
    });
    return {there, to_strides};
  }

  VirtualSources sources_;
  std::vector<MappedBox> boxes_;
  std::map<const Dataset*, DirectReader> readers_;
  std::int64_t item_;
  StoredValue fill_;
  Layout layout_;
  detail::Delegation delegation_ = detail::Delegation::impossible;
};

}  // namespace

std::optional<std::vector<MappedBox>> plain_boxes(const Dataset& dataset, const Encoding& encoding,
                                                  const VirtualSources& sources) {
  if (!encoding.plain) return std::nullopt;
  std::vector<MappedBox> boxes;
  for (std::size_t mapping = 0; const Dataset* source : sources.by_mapping()) {
    if (!source || H5Tequal(source->type, dataset.type) <= 0 ||
        !DirectReader::can_read(*source, encoding))
      return std::nullopt;
    const auto box =
        selected_box(Handle(H5Pget_virtual_vspace(dataset.creation, mapping)), dataset.shape());
    const auto source_box =
        selected_box(Handle(H5Pget_virtual_srcspace(dataset.creation, mapping)), source->shape());
    if (!box || !source_box || long_extents(*box) != long_extents(*source_box)) return std::nullopt;
    const MappedBox next{*box, source, *source_box};
    if (boxes.empty() || !extend(boxes.back(), next)) boxes.push_back(next);
    ++mapping;
  }
  return boxes;
}

std::unique_ptr<DatasetReader> virtual_reader(const Dataset& dataset, VirtualSources sources,
                                              std::vector<MappedBox> boxes) {
  return std::make_unique<VirtualReader>(dataset, std::move(sources), std::move(boxes));
}

}  // namespace headrace::hdf5
