#include "virtual_reader.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include <headrace/boundary.hpp>
#include <headrace/error.hpp>

#include "hdf5/filters.hpp"

namespace headrace::hdf5 {
namespace {

/// Evenly spaced elements of a region, along one axis, that are evenly spaced in a source too.
struct Progression {
  std::int64_t first;  ///< It is counted as the region counts, and so is the step.
  std::int64_t step;
  std::int64_t source_first;
  std::int64_t source_step;
  std::int64_t count;
};

/// A mapping whose elements are a lattice on both sides, as boxes and interleaved frames are. The
/// two have the same extents, but for axes of length 1.
struct RegularMapping {
  static std::optional<RegularMapping> of(const Mapping& mapping) {
    if (!mapping.problem.empty() || !mapping.from) return std::nullopt;
    const std::optional<Lattice> place = mapping.place.lattice();
    const std::optional<Lattice> from = mapping.from->lattice();
    if (!place || !from || long_extents(place->count) != long_extents(from->count))
      return std::nullopt;
    return RegularMapping{*place, *from};
  }

  /// Calls `body(axis, source_axis)` for the axes that are the same on both sides.
  template <class Body>
  void for_each_pair_of_axes(const Body& body) const {
    for (int axis = 0, other = 0; axis < place.count.rank(); ++axis) {
      if (place.count[axis] == 1) continue;
      while (from.count[other] == 1) ++other;
      body(axis, other++);
    }
  }

  /// @param share has the elements of the region that lie within the mapping's bounds.
  [[nodiscard]] std::vector<Progression> along(int axis, int other, const io::Region& region,
                                               const Box& share) const {
    const auto place_at = [&](std::int64_t i) {
      return region.start[axis] + i * region.step[axis];
    };
    if (!place.has_gaps(axis) && !from.has_gaps(other)) {
      return {{share.origin[axis], 1,
               from.start[other] + place_at(share.origin[axis]) - place.start[axis],
               region.step[axis], share.shape[axis]}};
    }
    std::vector<Progression> all;
    for (std::int64_t i = share.origin[axis]; i < share.end(axis); ++i) {
      const std::optional<std::int64_t> number = place.number_at(axis, place_at(i));
      if (!number) continue;
      const std::int64_t there = from.place_of(other, *number);
      Progression* last = all.empty() ? nullptr : &all.back();
      if (last && last->count == 1) {
        last->step = i - last->first;
        last->source_step = there - last->source_first;
      }
      if (last && i == last->first + last->count * last->step &&
          there == last->source_first + last->count * last->source_step) {
        ++last->count;
      } else {
        all.push_back({i, 1, there, 1, 1});
      }
    }
    return all;
  }

  Lattice place;
  Lattice from;
};

/// A part of a region that one read of a source fills.
struct Share {
  /// Whether two shares have an element in common. It may say so wrongly for unequal steps.
  [[nodiscard]] bool may_overlap(const Share& other) const {
    for (int axis = 0; axis < own.count.rank(); ++axis) {
      const auto last = [axis](const io::Region& part) {
        return part.start[axis] + (part.count[axis] - 1) * part.step[axis];
      };
      const auto step = [axis](const io::Region& part) {
        return part.count[axis] > 1 ? part.step[axis] : 0;
      };
      const std::int64_t period = std::gcd(step(own), step(other.own));
      if (last(own) < other.own.start[axis] || last(other.own) < own.start[axis] ||
          (period > 0 && (own.start[axis] - other.own.start[axis]) % period != 0))
        return false;
    }
    return true;
  }

  const Mapping* mapping;
  io::Region own;    ///< It is counted as the region counts its elements.
  io::Region there;  ///< It is in the source.
  Index to_strides;  ///< They are by the source's axes.
  std::int64_t offset;
};

/// Adds what a mapping has of a region, whose buffer has these strides.
void add_shares(std::vector<Share>& shares, const Mapping& mapping, const io::Region& region,
                const Index& strides) {
  const std::optional<RegularMapping> regular = RegularMapping::of(mapping);
  const std::optional<Box> box = region.share_in(mapping.place.bounds);
  if (!regular || !box) return;
  const Index ones = Index::filled(regular->from.count.rank(), 1);
  std::vector<Share> parts{
      {&mapping, io::Region::of(*box), {regular->from.start, ones, ones}, ones, 0}};
  regular->for_each_pair_of_axes([&](int axis, int other) {
    const std::vector<Progression> progressions = regular->along(axis, other, region, *box);
    for (Share part : std::exchange(parts, {})) {
      for (const Progression& each : progressions) {
        part.own.start[axis] = each.first;
        part.own.step[axis] = each.step;
        part.own.count[axis] = part.there.count[other] = each.count;
        part.there.start[other] = each.source_first;
        part.there.step[other] = each.source_step;
        part.to_strides[other] = each.step * strides[axis];
        parts.push_back(part);
      }
    }
  });
  for (Share& part : parts) {
    part.offset =
        std::inner_product(strides.begin(), strides.end(), part.own.start.begin(), std::int64_t{0});
    shares.push_back(part);
  }
}

/// Compares only the shares whose ranges meet along the axis that tells most of them apart.
bool any_overlap(const std::vector<Share>& shares, int rank) {
  if (rank == 0) return shares.size() > 1;
  const auto count_starts = [&](int along) {
    std::set<std::int64_t> starts;
    for (const Share& share : shares) starts.insert(share.own.start[along]);
    return starts.size();
  };
  std::vector<std::size_t> counts(rank);
  for (int along = 0; along < rank; ++along) counts[along] = count_starts(along);
  const auto axis = static_cast<int>(std::ranges::max_element(counts) - counts.begin());

  std::vector<const Share*> sorted;
  sorted.reserve(shares.size());
  for (const Share& share : shares) sorted.push_back(&share);
  std::ranges::sort(sorted, {}, [&](const Share* share) { return share->own.start[axis]; });
  for (auto one = sorted.begin(); one != sorted.end(); ++one) {
    const io::Region& own = (*one)->own;
    const std::int64_t last = own.start[axis] + (own.count[axis] - 1) * own.step[axis];
    for (auto other = one + 1; other != sorted.end() && (*other)->own.start[axis] <= last;
         ++other) {
      // The shares of one mapping never overlap each other.
      if ((*one)->mapping != (*other)->mapping && (*one)->may_overlap(**other)) return true;
    }
  }
  return false;
}

class DirectVirtualReader final : public io::ArrayReader {
 public:
  DirectVirtualReader(const VirtualDataset& dataset, const io::Region& region)
      : dataset_(dataset), item_(std::ssize(dataset.fill_value())) {
    const std::vector<std::size_t> touched = dataset.mappings().touched_by(region);
    for (const std::size_t number : touched) {
      const Mapping& mapping = dataset.mappings()[number];
      const std::optional<RegularMapping> regular = RegularMapping::of(mapping);
      if (!regular) continue;
      const MappedSource::Facts& facts = mapping.source->facts();
      const Layout own = facts.direct.value_or(Layout{});
      if (layout_.storage_chunk.rank() == 0 || (own.decoded_whole && !layout_.decoded_whole))
        follow(*regular, own, facts.shape);
      layout_.scratch_bytes = std::max(layout_.scratch_bytes, own.scratch_bytes);
    }
    // A job that needs only what exists must not be widened to elements that do not.
    if (layout_.decoded_whole && may_mix_in_missing_elements(touched) && !has_all_of(region)) {
      layout_.decoded_whole = false;
      layout_.device_costs.reset();
    }
  }

  [[nodiscard]] Layout layout() const override { return layout_; }

  void read(const io::Region& region, std::byte* to, std::span<std::byte> scratch) const override {
    dataset_.require(region);
    const Index strides = row_major_strides(region.count, item_);
    const std::vector<Share> shares = shares_of(region, strides);
    if (!tile(shares, region)) {
      toolkit::Runs(region.count, strides, Index::filled(strides.rank(), 0), item_)
          .copy(to, dataset_.fill_value().data());
    }
    const io::FilePermit permit;
    // Where mappings overlap, the later one wins.
    for (const auto& [mapping, own, there, to_strides, offset] : shares) {
      try {
        mapping->source->reader()->read(there, to + offset, to_strides, scratch);
      } catch (const IoError& error) {
        mapping->throw_error(fmt::format("cannot be read: {}", error.what()));
      }
    }
  }

  [[nodiscard]] bool add_to_batch(const io::Region& region, std::byte* to, const Index& strides,
                                  std::span<std::byte> scratch,
                                  io::BatchWriter& batch) const override {
    dataset_.require(region);
    const std::vector<Share> shares = shares_of(region, strides);
    const io::FilePermit permit;
    // A device decodes storage chunks in no order, so none may overwrite another.
    return tile(shares, region) && std::ranges::all_of(shares, [&](const Share& share) {
             return share.mapping->source->reader()->add_to_batch(share.there, to + share.offset,
                                                                  share.to_strides, scratch, batch);
           });
  }

 private:
  /// Leaves out the mappings that cannot be read, which `require` reports.
  [[nodiscard]] std::vector<Share> shares_of(const io::Region& region, const Index& strides) const {
    std::vector<Share> shares;
    for (const std::size_t number : dataset_.mappings().touched_by(region))
      add_shares(shares, dataset_.mappings()[number], region, strides);
    return shares;
  }

  /// Whether the shares cover the region, and none overlaps another.
  static bool tile(const std::vector<Share>& shares, const io::Region& region) {
    std::int64_t elements = 0;
    for (const Share& share : shares) elements += share.own.count.product();
    return elements == region.count.product() && !any_overlap(shares, region.count.rank());
  }

  /// Whether a storage chunk may have both elements that exist and others. None can if each lies
  /// within one frame, and only whole frames are missing.
  [[nodiscard]] bool may_mix_in_missing_elements(const std::vector<std::size_t>& touched) const {
    const Mappings& mappings = dataset_.mappings();
    return std::ranges::any_of(touched, [&](std::size_t number) {
      const Mapping& mapping = mappings[number];
      const Shape& extents = mapping.place.bounds.shape;
      const bool of_frames =
          std::equal(extents.begin() + 1, extents.end(), mappings.shape().begin() + 1);
      return !mapping.whole && (layout_.storage_chunk[0] > 1 || !of_frames);
    });
  }

  [[nodiscard]] bool has_all_of(const io::Region& region) const try {
    dataset_.require(region);
    return true;
  } catch (const IoError&) {
    return false;
  }

  /// Takes the storage chunks of one source for those of all. Any others are only slower.
  void follow(const RegularMapping& mapping, const Layout& own, const Shape& source_shape) {
    if (own.storage_chunk.rank() == 0 || source_shape.product() == 0) return;
    layout_.decoded_whole = own.decoded_whole;
    // Gaps between the mappings leave a box to the host, which merely placing it does not repay.
    layout_.device_costs = own.decoded_whole ? own.device_costs : std::nullopt;
    layout_.storage_chunk = Shape::filled(mapping.place.count.rank(), 1);
    layout_.offset = Index::filled(mapping.place.count.rank(), 0);
    mapping.for_each_pair_of_axes([&](int axis, int other) {
      const std::int64_t unit = std::min(own.storage_chunk[other], source_shape[other]);
      if (mapping.place.has_gaps(axis) && unit > mapping.place.block[axis]) {
        // Such a storage chunk is spread between those of the other writers.
        const std::int64_t spread =
            ceil_div(unit, mapping.place.block[axis]) * mapping.place.stride[axis];
        layout_.storage_chunk[axis] = spread;
        if (layout_.device_costs) {
          DeviceCosts& costs = *layout_.device_costs;
          const std::int64_t writers = ceil_div(spread, unit);
          costs.device_bytes *= writers;
          costs.core_seconds *= static_cast<double>(writers);
          costs.multiprocessor_seconds *= static_cast<double>(writers);
        }
        return;
      }
      layout_.storage_chunk[axis] = unit;
      layout_.offset[axis] =
          toolkit::modulo(mapping.from.start[other] - mapping.place.start[axis], unit);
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
                  (mapping.source->facts().direct && RegularMapping::of(mapping));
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
