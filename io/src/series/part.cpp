#include "part.hpp"

#include <algorithm>
#include <mutex>

#include <fmt/format.h>

#include <headrace/detail/calendar.hpp>
#include <headrace/error.hpp>
#include <headrace/joining.hpp>
#include <headrace/units.hpp>

#include "on_threads.hpp"

namespace headrace::series {
namespace {

using Kind = io::StoredArray::Kind;

/// Past this, a part lists its storage chunks again whenever it is opened.
constexpr std::int64_t max_index_bytes = 64 * MiB;

/// A variable along the joined axis is held in memory if it is a list, or no larger than this.
constexpr std::int64_t max_held_elements = 4096;

bool is_joined(const Variable& variable) {
  return variable.dimensions.empty() || variable.dimension_along(0);
}

/// Returns the name of a single time that differs between two files, or else an empty one.
std::string moment_of(const Metadata& first, const Metadata& second) {
  for (const Variable& own : first.variables) {
    const Variable* other = second.variable(own.name);
    const std::optional<detail::TimeScale> scale = detail::TimeScale::of(own);
    if (!scale || !own.dimensions.empty() || !other || !other->dimensions.empty()) continue;
    if (spelled(own, {}) != spelled(*other, {})) return own.name;
  }
  return {};
}

bool runs_along_time(const Metadata& metadata) {
  const Variable* coordinate = metadata.rank() > 0 ? metadata.coordinate(0) : nullptr;
  return coordinate != nullptr && detail::TimeScale::of(*coordinate);
}

/// Makes a variable run along a new first axis of length 1, so that it can be joined.
void add_first_axis(Variable& variable) {
  variable.dimensions.insert(variable.dimensions.begin(), {1, 0});
  variable.read = [read = variable.read](const Box& box) {
    const auto others = [](const Index& index) {
      return Index(std::span(index.begin() + 1, index.end()));
    };
    const HostArray own = read({others(box.origin), others(box.shape)});
    HostArray values(box.shape, own.dtype());
    for (std::int64_t i = 0; i < values.size(); ++i) values.copy(i, own, i);
    return values;
  };
}

/// @param moment names the single time that becomes the new axis's coordinate.
Metadata with_new_axis(Metadata metadata, const std::string& moment) {
  metadata.insert(0, 1);
  const auto time = std::ranges::find(metadata.variables, moment, &Variable::name);
  if (time == metadata.variables.end() || !time->dimensions.empty()) return metadata;
  add_first_axis(*time);
  time->role = Variable::Role::coordinate;
  metadata.axes[0].name = moment;
  for (Variable& variable : metadata.variables) {
    const bool is_bounds = variable.name == time->attributes.text("bounds") ||
                           variable.name == time->attributes.text("climatology");
    if (is_bounds && variable.dimensions.size() == 1 && variable.name != moment)
      add_first_axis(variable);
  }
  return metadata;
}

/// Returns an array's units and the names of its axes, and nothing that would take memory.
Metadata labels_of(const Metadata& whole) {
  Metadata labels(whole.shape());
  adopt_labels(labels, whole);
  return labels;
}

/// Returns what `joined` needs of a part, which must take little memory and hold no file open.
Metadata own_metadata(const Metadata& whole, const Part& part) {
  Metadata own = labels_of(whole);
  for (int axis = 0; axis < own.rank(); ++axis) own.axes[axis].spacing = whole.axes[axis].spacing;
  own.name = whole.name;
  own.default_fill = whole.default_fill;
  for (Variable variable : whole.variables) {
    if (!is_joined(variable)) continue;
    for (const auto& [name, value] : Attributes(variable.attributes))
      variable.attributes.put(name, {value.array, value.is_reference});
    if (variable.dimensions.size() <= 1 || variable.shape().product() <= max_held_elements) {
      Metadata held;
      held.variables = {variable};
      variable = held.load().variables[0];
    } else {
      variable.read = [open = part.open, name = variable.name](const Box& box) {
        const io::FilePermit permit;
        const Metadata metadata = open()->metadata();
        if (const Variable* again = metadata.variable(name)) return again->read(box);
        throw IoError(name + " is gone since the series was opened");
      };
    }
    own.variables.push_back(std::move(variable));
  }
  return own;
}

Layout layout_of(const io::StoredSource& source, const Part& part) {
  Layout layout = source.layout();
  if (layout.storage_chunk.rank() == 0) return layout;
  Shape unit = part.has_new_axis ? Shape{1} : Shape{};
  for (const std::int64_t extent : layout.storage_chunk) unit.push_back(extent);
  unit[0] = std::clamp<std::int64_t>(part.length, 1, unit[0]);
  layout.storage_chunk = unit;
  layout.offset = {};
  return layout;
}

/// The storage chunks of one part stand for those of all. Any others are only slower.
void widen(Layout& layout, const Layout& own) {
  if (own.decoded_whole && !layout.decoded_whole) {
    layout.storage_chunk = own.storage_chunk;
    layout.decoded_whole = true;
    layout.device_costs = own.device_costs;
  }
  layout.serial = layout.serial || own.serial;
  layout.host_bytes = std::max(layout.host_bytes, own.host_bytes);
  layout.scratch_bytes = std::max(layout.scratch_bytes, own.scratch_bytes);
  if (layout.device_costs && own.device_costs && own.storage_chunk == layout.storage_chunk) {
    layout.device_costs->device_bytes =
        std::max(layout.device_costs->device_bytes, own.device_costs->device_bytes);
  } else if (!layout.decoded_whole) {
    layout.device_costs.reset();
  }
}

class Examination {
 public:
  Examination(std::vector<Part>& parts, bool stacks)
      : parts_(parts), stacks_(stacks), layouts_of_(parts.size()) {
    const io::StoredSourcePtr first = parts[0].open();
    if (parts.size() > 1) moment_ = moment_of(first->metadata(), parts[1].open()->metadata());
    parts[0].has_new_axis = stacks || is_frame(*first);
    first_ = metadata_of(*first, parts[0]);
    common_ = {first->dtype(), first_, {}};
    // Every other part is compared with these, and libhdf5 would decode them each time.
    if (std::ranges::any_of(parts, [&](const Part& part) { return !shares_group(part); }))
      first_.load();
    record(0, *first, first_);
  }

  /// Any number of threads may call it.
  void add(std::size_t number) {
    Part& part = parts_[number];
    const io::FilePermit permit;
    const io::StoredSourcePtr source = part.open();
    part.has_new_axis = stacks_ || (is_frame(*source) && source->shape().rank() < first_.rank());
    const Metadata metadata = metadata_of(*source, part);
    try {
      if (source->dtype() != common_.dtype)
        throw UsageError(fmt::format("it holds {}, and not {}", to_string(source->dtype()),
                                     to_string(common_.dtype)));
      require_joinable(comparable(first_, part), comparable(metadata, part), 0);
    } catch (const UsageError& difference) {
      throw IoError(
          fmt::format("{} is unlike {}: {}", part.name, parts_[0].name, difference.what()));
    }
    record(number, *source, metadata);
  }

  Common finish() && {
    require_same_labels();
    common_.layout = layouts_[0];
    for (const std::size_t number : layouts_of_) widen(common_.layout, layouts_[number]);
    common_.layout.host_bytes += index_bytes_;
    return std::move(common_);
  }

 private:
  [[nodiscard]] bool is_frame(const io::StoredSource& source) const {
    if (source.whole().kind == Kind::single_image || source.shape().rank() == 0) return true;
    return !moment_.empty() && !runs_along_time(source.metadata());
  }

  [[nodiscard]] Metadata metadata_of(const io::StoredSource& source, const Part& part) const {
    return part.has_new_axis ? with_new_axis(source.metadata(), moment_) : source.metadata();
  }

  /// Any part is like a first one that has no units or names, but they must be like each other too.
  void require_same_labels() const {
    Metadata known = labels_of(first_);
    for (const Part& part : parts_) {
      const Metadata own = labels_of(part.metadata);
      try {
        require_joinable(known, own, 0);
      } catch (const UsageError& difference) {
        throw IoError(
            fmt::format("{} is unlike those before it: {}", part.name, difference.what()));
      }
      adopt_labels(known, own);
    }
  }

  [[nodiscard]] bool shares_group(const Part& part) const {
    return !part.group.empty() && part.group == parts_[0].group;
  }

  /// A detector's mask would otherwise be compared with itself for each of its data files.
  [[nodiscard]] Metadata comparable(Metadata metadata, const Part& part) const {
    if (!shares_group(part)) return metadata;
    std::erase_if(metadata.variables, [](const Variable& variable) {
      return variable.role == Variable::Role::mask && !is_joined(variable);
    });
    return metadata;
  }

  void record(std::size_t number, const io::StoredSource& source, const Metadata& metadata) {
    Part& part = parts_[number];
    if (source.whole().kind == Kind::whole_set)
      throw IoError(part.name + " describes the planes of several files; name that one file alone");
    source.require(Box::whole(source.shape()));
    part.length = metadata.axes[0].length;
    part.big_endian = source.whole().big_endian;
    part.metadata = own_metadata(metadata, part);
    part.stamps = source.whole().stamps;

    try {
      part.packing = std::make_shared<Packing>(packing_of_numbers(metadata, source.dtype()));
    } catch (Error& error) {
      error.locate(part.name);
      throw;
    }
    io::ArrayReader::Detached detached = source.whole().reader->detached();
    const Layout layout = layout_of(source, part);

    const std::scoped_lock lock(mutex_);
    if (number > 0 && part.packing->has_numbers_of(*parts_[0].packing))
      part.packing = parts_[0].packing;
    drop_conflicts(common_.metadata.attributes, metadata.attributes);
    drop_conflicts(common_.metadata.global_attributes, metadata.global_attributes);
    add_layout(number, layout);
    if (detached.reader && index_bytes_ + detached.index_bytes <= max_index_bytes) {
      index_bytes_ += detached.index_bytes;
      part.detached = std::move(detached.reader);
    } else {
      part.cached = std::make_unique<io::CachedFile<io::StoredSource>>();
    }
  }

  /// Parts come in no set order, but every rank must arrive at the same layout.
  void add_layout(std::size_t number, const Layout& layout) {
    const auto is_alike = [&](const Layout& known) {
      return known.storage_chunk == layout.storage_chunk &&
             known.decoded_whole == layout.decoded_whole &&
             known.device_costs.has_value() == layout.device_costs.has_value();
    };
    auto known = std::ranges::find_if(layouts_, is_alike);
    if (known == layouts_.end()) known = layouts_.insert(known, layout);
    widen(*known, layout);
    layouts_of_[number] = known - layouts_.begin();
  }

  std::vector<Part>& parts_;
  bool stacks_;
  std::string moment_;
  Metadata first_;

  std::mutex mutex_;  ///< It guards the rest.
  Common common_{DType{}, Metadata(), {}};
  std::vector<Layout> layouts_;
  std::vector<std::size_t> layouts_of_;
  std::int64_t index_bytes_ = 0;
};

}  // namespace

std::shared_ptr<const io::ArrayReader> Part::reader() const {
  if (detached) return detached;
  const io::StoredSourcePtr source = cached->get([&] {
    for (const io::Stamp& stamp : stamps) stamp.verify_by_name();
    return open();
  });
  return {source, source->whole().reader.get()};
}

Packing packing_of_numbers(const Metadata& metadata, DType stored) {
  Metadata numbers;
  numbers.attributes = metadata.attributes;
  numbers.default_fill = metadata.default_fill;
  return numbers.packing(stored);
}

Common examine(std::vector<Part>& parts, bool stacks) {
  // The others are compared with the first, and an empty one may lack its coordinates.
  const auto has_elements = [](const Part& part) { return part.open()->shape().product() > 0; };
  if (!stacks)
    parts.erase(parts.begin(), std::find_if(parts.begin(), parts.end() - 1, has_elements));
  Examination examination(parts, stacks);
  // Opening waits for the file system more than for a core.
  constexpr int threads = 16;
  io::on_threads(threads, std::ssize(parts) - 1,
                 [&](int /*thread*/, std::int64_t i) { examination.add(i + 1); });
  return std::move(examination).finish();
}

}  // namespace headrace::series
