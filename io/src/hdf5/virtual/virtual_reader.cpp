#include "virtual_reader.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include <headrace/boundary.hpp>
#include <headrace/error.hpp>

#include "hdf5/filters.hpp"

namespace headrace::hdf5 {
namespace {

/// A box of a virtual dataset that is a box of a source. Their shapes differ in axes of length 1 at
/// most.
struct MappedBox {
  static std::optional<MappedBox> of(const Mapping& mapping) {
    const std::optional<Elements>& from = mapping.from;
    if (!mapping.problem.empty() || !from || !mapping.place.is_box() || !from->is_box() ||
        long_extents(mapping.place.bounds.shape) != long_extents(from->bounds.shape))
      return std::nullopt;
    return MappedBox{mapping.place.bounds, from->bounds};
  }

  /// Calls `body(axis, source_axis)` for the axes that are the same in both boxes.
  template <class Body>
  void for_each_pair_of_axes(const Body& body) const {
    for (int axis = 0, other = 0; axis < box.rank(); ++axis) {
      if (box.shape[axis] == 1) continue;
      while (source_box.shape[other] == 1) ++other;
      body(axis, other++);
    }
  }

  /// Returns a share of a region, and the strides of where it goes, by the axes of the source.
  [[nodiscard]] std::pair<io::Region, Index> in_source(const io::Region& region, const Box& share,
                                                       const Index& strides) const {
    const Index ones = Index::filled(source_box.rank(), 1);
    io::Region there{source_box.origin, ones, ones};
    Index to_strides = ones;
    for_each_pair_of_axes([&](int axis, int other) {
      there.start[other] +=
          region.start[axis] + share.origin[axis] * region.step[axis] - box.origin[axis];
      there.step[other] = region.step[axis];
      there.count[other] = share.shape[axis];
      to_strides[other] = strides[axis];
    });
    return {there, to_strides};
  }

  const Box& box;
  const Box& source_box;
};

class DirectVirtualReader final : public io::ArrayReader {
 public:
  DirectVirtualReader(const VirtualDataset& dataset, const io::Region& region)
      : dataset_(dataset), item_(std::ssize(dataset.fill_value())) {
    for (const auto& [mapping, mapped, share] : shares_of(region)) {
      const MappedSource::Facts& facts = mapping->source->facts();
      const Layout own = facts.direct.value_or(Layout{});
      if (layout_.storage_chunk.rank() == 0 || (own.decoded_whole && !layout_.decoded_whole))
        follow(mapped, own, facts.shape);
      layout_.scratch_bytes = std::max(layout_.scratch_bytes, own.scratch_bytes);
    }
  }

  [[nodiscard]] Layout layout() const override { return layout_; }

  void read(const io::Region& region, std::byte* to, std::span<std::byte> scratch) const override {
    dataset_.require(region);
    const std::vector<Share> shares = shares_of(region);
    const Index strides = row_major_strides(region.count, item_);
    if (!tile(shares, region)) {
      toolkit::Runs(region.count, strides, Index::filled(strides.rank(), 0), item_)
          .copy(to, dataset_.fill_value().data());
    }
    const io::FilePermit permit;
    // Where mappings overlap, the later one wins.
    for (const auto& [mapping, mapped, share] : shares) {
      const auto [there, to_strides] = mapped.in_source(region, share, strides);
      try {
        mapping->source->reader()->read(
            there, to + Box::whole(region.count).offset_of(share.origin) * item_, to_strides,
            scratch);
      } catch (const IoError& error) {
        mapping->throw_error(fmt::format("cannot be read: {}", error.what()));
      }
    }
  }

  [[nodiscard]] bool add_to_batch(const io::Region& region, std::byte* to, const Index& strides,
                                  std::span<std::byte> scratch,
                                  io::BatchWriter& batch) const override {
    dataset_.require(region);
    const std::vector<Share> shares = shares_of(region);
    const io::FilePermit permit;
    // A device decodes storage chunks in no order, so none may overwrite another.
    return tile(shares, region) && std::ranges::all_of(shares, [&](const Share& share) {
             const auto [there, to_strides] = share.mapped.in_source(region, share.box, strides);
             const std::int64_t offset = std::inner_product(
                 strides.begin(), strides.end(), share.box.origin.begin(), std::int64_t{0});
             return share.mapping->source->reader()->add_to_batch(there, to + offset, to_strides,
                                                                  scratch, batch);
           });
  }

 private:
  struct Share {
    const Mapping* mapping;
    MappedBox mapped;
    Box box;  ///< Counted as the region counts its elements.
  };

  /// Leaves out the mappings that cannot be read, which `require` reports.
  [[nodiscard]] std::vector<Share> shares_of(const io::Region& region) const {
    std::vector<Share> shares;
    for (const std::size_t number : dataset_.mappings().touched_by(region)) {
      const Mapping& mapping = dataset_.mappings()[number];
      const std::optional<MappedBox> mapped = MappedBox::of(mapping);
      const std::optional<Box> share = region.share_in(mapping.place.bounds);
      if (mapped && share) shares.push_back({&mapping, *mapped, *share});
    }
    return shares;
  }

  /// Whether the shares cover the region, and none overlaps another.
  static bool tile(const std::vector<Share>& shares, const io::Region& region) {
    std::int64_t elements = 0;
    for (auto share = shares.begin(); share != shares.end(); ++share) {
      const auto overlaps = [&](const Share& other) {
        return !intersection(share->box, other.box).empty();
      };
      if (std::any_of(shares.begin(), share, overlaps)) return false;
      elements += share->box.size();
    }
    return elements == region.count.product();
  }

  /// Takes the storage chunks of one source for those of all. Any others are only slower.
  void follow(const MappedBox& mapped, const Layout& own, const Shape& source_shape) {
    if (own.storage_chunk.rank() == 0 || source_shape.product() == 0) return;
    layout_.decoded_whole = own.decoded_whole;
    layout_.device_costs = own.device_costs;
    layout_.storage_chunk = Shape::filled(mapped.box.rank(), 1);
    layout_.offset = Index::filled(mapped.box.rank(), 0);
    mapped.for_each_pair_of_axes([&](int axis, int other) {
      const std::int64_t unit = std::min(own.storage_chunk[other], source_shape[other]);
      layout_.storage_chunk[axis] = unit;
      layout_.offset[axis] =
          toolkit::modulo(mapped.source_box.origin[other] - mapped.box.origin[axis], unit);
    });
  }

  const VirtualDataset& dataset_;
  std::int64_t item_;
  Layout layout_;
};

class LibraryVirtualReader final : public io::ArrayReader {
 public:
  LibraryVirtualReader(const VirtualDataset& dataset, const Encoding& encoding)
      : dataset_(dataset),
        type_(transfer_type(dataset.type(), encoding)),
        layout_{.serial = true, .host_bytes = dataset.decoding_bytes()} {
    offer_filters();
  }

  [[nodiscard]] Layout layout() const override { return layout_; }

  void read(const io::Region& region, std::byte* to,
            std::span<std::byte> /*scratch*/) const override {
    const io::FilePermit permit;
    dataset_.read(region, type_, to);
  }

 private:
  const VirtualDataset& dataset_;
  Handle type_;
  Layout layout_;
};

}  // namespace

bool can_read_directly(const VirtualDataset& dataset, const Encoding& encoding,
                       const io::Region& region) {
  return encoding.plain &&
         std::ranges::all_of(dataset.mappings().touched_by(region), [&](std::size_t number) {
           const Mapping& mapping = dataset.mappings()[number];
           return !mapping.problem.empty() ||
                  (mapping.source->facts().direct && MappedBox::of(mapping));
         });
}

std::unique_ptr<io::ArrayReader> virtual_reader(const VirtualDataset& dataset,
                                                const Encoding& encoding,
                                                const io::Region& region) {
  if (can_read_directly(dataset, encoding, region))
    return std::make_unique<DirectVirtualReader>(dataset, region);
  return std::make_unique<LibraryVirtualReader>(dataset, encoding);
}

}  // namespace headrace::hdf5
