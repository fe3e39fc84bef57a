#include "source.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/joining.hpp>
#include <headrace/location.hpp>
#include <headrace/signature.hpp>

#include "byte_order.hpp"
#include "numbering.hpp"

namespace headrace::series {
namespace {

/// The parts, laid end to end.
struct Sequence {
  /// Calls `body(part, first, own)` for each part that has elements of a region. `first` is where
  /// they begin in the region, and `own` says where they are in the part.
  template <class Body>
  void for_each_share(const io::Region& region, const Body& body) const {
    for (std::int64_t done = 0; done < region.count[0];) {
      const std::int64_t start = region.start[0] + done * region.step[0];
      const auto end = std::ranges::upper_bound(ends, start);
      const Part& part = parts[end - ends.begin()];
      io::Region own = region;
      own.start[0] = start - (*end - part.length);
      own.count[0] = std::min(ceil_div(*end - start, region.step[0]), region.count[0] - done);
      body(part, done, own);
      done += own.count[0];
    }
  }

  std::vector<Part> parts;
  std::vector<std::int64_t> ends{};
};

/// Returns values for the axes that a part has itself.
Index stored_axes(const Part& part, const Index& index) {
  return Index(std::span(index.begin() + (part.has_new_axis ? 1 : 0), index.end()));
}

io::Region stored_axes(const Part& part, const io::Region& region) {
  return {stored_axes(part, region.start), stored_axes(part, region.step),
          stored_axes(part, region.count)};
}

/// It gives the byte order of the first part.
class SeriesReader final : public io::ArrayReader {
 public:
  SeriesReader(std::shared_ptr<const Sequence> sequence, const Common& common)
      : sequence_(std::move(sequence)), dtype_(common.dtype), layout_(common.layout) {}

  [[nodiscard]] Layout layout() const override { return layout_; }

  void read(const io::Region& region, std::byte* to, std::span<std::byte> scratch) const override {
    const std::int64_t stride = row_major_strides(region.count, size_of(dtype_))[0];
    const io::FilePermit permit;
    sequence_->for_each_share(
        region, [&](const Part& part, std::int64_t first, const io::Region& own) {
          try {
            part.reader()->read(stored_axes(part, own), to + first * stride, scratch);
          } catch (Error& error) {
            error.locate(part.name);
            throw;
          }
          if (is_swapped(part))
            io::make_native({to + first * stride, dtype_, Box::whole(own.count)}, true);
        });
  }

  [[nodiscard]] bool add_to_batch(const io::Region& region, std::byte* to, const Index& to_strides,
                                  std::span<std::byte> scratch,
                                  io::BatchWriter& batch) const override {
    bool added = true;
    const io::FilePermit permit;
    sequence_->for_each_share(
        region, [&](const Part& part, std::int64_t first, const io::Region& own) {
          added = added && !is_swapped(part) &&
                  part.reader()->add_to_batch(stored_axes(part, own), to + first * to_strides[0],
                                              stored_axes(part, to_strides), scratch, batch);
        });
    return added;
  }

 private:
  [[nodiscard]] bool is_swapped(const Part& part) const {
    return part.big_endian != sequence_->parts[0].big_endian;
  }

  std::shared_ptr<const Sequence> sequence_;
  DType dtype_;
  Layout layout_;
};

class SeriesSource final : public io::StoredSource {
 public:
  /// @param labelled is the array's metadata with the masks, which `array` lacks if the parts are
  /// packed differently.
  SeriesSource(io::StoredArray array, std::shared_ptr<const Sequence> sequence,
               std::optional<Metadata> labelled, std::string_view slices)
      : StoredSource(std::move(array), slices),
        sequence_(std::move(sequence)),
        labelled_(std::move(labelled)) {}

  [[nodiscard]] Packing packing() const override {
    if (!labelled_) return Source::packing();
    Packing packing{.mask = selection().of(*labelled_).packing(dtype()).mask};
    std::vector<std::pair<std::int64_t, std::shared_ptr<const Packing>>> lengths;
    sequence_->for_each_share(selection().region_of(Box::whole(shape())),
                              [&](const Part& part, std::int64_t /*first*/, const io::Region& own) {
                                lengths.emplace_back(own.count[0], part.packing);
                              });
    int& axis = packing.parted_axis;
    while (axis < shape().rank() && selection().stored_axis(axis) != 0) ++axis;
    if (lengths.size() <= 1) {
      Packing only = lengths.empty() ? Packing{} : *lengths[0].second;
      only.mask = packing.mask;
      return only;
    }
    if (selection().is_reversed(axis)) std::ranges::reverse(lengths);
    for (std::int64_t end = 0; const auto& [length, own] : lengths)
      packing.parts.push_back({end += length, own});
    return packing;
  }

  [[nodiscard]] const std::vector<Part>& parts() const { return sequence_->parts; }

 private:
  std::shared_ptr<const Sequence> sequence_;
  std::optional<Metadata> labelled_;
};

std::vector<std::string> names_of(const std::vector<Part>& parts) {
  std::vector<std::string> names(parts.size());
  std::ranges::transform(parts, names.begin(), &Part::name);
  return names;
}

void require_no_gap(const std::vector<Part>& parts) {
  if (const std::optional<std::string> missing = first_missing(names_of(parts)))
    throw IoError(*missing +
                  " is missing from an otherwise even sequence; list the names one by one to go "
                  "ahead without it");
}

/// Takes from the parts what they have kept for this.
Metadata joined_metadata(std::vector<Part>& parts, Metadata common) {
  std::vector<Metadata> each;
  each.reserve(parts.size());
  for (Part& part : parts) each.push_back(std::exchange(part.metadata, Metadata()));
  // The first in the order of the coordinate need not be the one that the others were compared
  // with.
  for (Variable& variable : common.variables) {
    const Variable* own = each[0].variable(variable.name);
    if (own) variable = *own;
    if (own == nullptr && variable.dimension_along(0)) variable.name.clear();
  }
  std::erase_if(common.variables, [](const Variable& variable) { return variable.name.empty(); });
  common.axes[0].length = each[0].axes[0].length;
  each[0] = std::move(common);
  return joined(each, 0);
}

std::string signature_of_parts(const Sequence& sequence, const std::string& selection) {
  std::vector<std::string> signatures;
  signatures.reserve(sequence.parts.size());
  for (const Part& part : sequence.parts) signatures.push_back(part.open()->signature());
  return signature_of(signatures, selection);
}

}  // namespace

io::StoredSourcePtr series_source(const std::string& name, std::vector<Part> parts,
                                  const Options& options, std::string_view slices) {
  rearrange(parts, natural_order(names_of(parts)));
  const Common common = examine(parts, options.stacks);
  if (!put_in_order(parts) && options.expects_no_gap) require_no_gap(parts);

  Metadata metadata = joined_metadata(parts, common.metadata);
  size_of(metadata.shape(), common.dtype);
  std::optional<Metadata> labelled;
  const Packing shared = packing_of_numbers(metadata, common.dtype);
  if (std::ranges::any_of(
          parts, [&](const Part& part) { return !part.packing->has_numbers_of(shared); })) {
    labelled = metadata;
    metadata.unpack();
  }

  auto sequence = std::make_shared<Sequence>(Sequence{std::move(parts)});
  for (std::int64_t end = 0; const Part& part : sequence->parts)
    sequence->ends.push_back(end += part.length);
  io::StoredArray array{.name = name,
                        .dtype = common.dtype,
                        .big_endian = sequence->parts[0].big_endian,
                        .metadata = std::move(metadata),
                        .reader = std::make_unique<SeriesReader>(sequence, common),
                        .opens_by_name = true,
                        .signature = [sequence](const std::string& selection) {
                          return signature_of_parts(*sequence, selection);
                        }};
  for (const Part& part : sequence->parts)
    std::ranges::copy(part.stamps, std::back_inserter(array.stamps));
  try {
    return std::make_shared<SeriesSource>(std::move(array), sequence, std::move(labelled), slices);
  } catch (Error& error) {
    error.locate(name);
    throw;
  }
}

}  // namespace headrace::series

std::vector<std::string> headrace::parts_of(const Source& source) {
  const auto* joined = dynamic_cast<const series::SeriesSource*>(&source);
  return joined ? series::names_of(joined->parts()) : std::vector<std::string>();
}
