#include "selection.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/signature.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace::io {
namespace {

std::int64_t number_in(std::string_view field, std::string_view slice) {
  if (const auto number = toolkit::to_integer(field)) return *number;
  throw UsageError(fmt::format("'{}' is not a slice; write an index, or start:stop:step", slice));
}

bool is_new_axis(std::string_view slice) {
  return slice == "None" || slice == "newaxis" || slice == "np.newaxis";
}

/// Returns one slice for each axis, with the new axes between them.
std::vector<std::string_view> expanded(std::string_view text, int rank) {
  auto slices = toolkit::split(text, ',');
  if (slices.back().empty()) slices.pop_back();
  auto gap = std::ranges::find(slices, "...");
  if (gap != slices.end()) gap = slices.erase(gap);
  const std::int64_t count = std::ssize(slices) - std::ranges::count_if(slices, is_new_axis);
  if (count > rank) {
    throw UsageError(
        fmt::format("[{}] has {} slices, but the dataset has {} axes", text, count, rank));
  }
  slices.insert(gap, rank - count, ":");
  return slices;
}

}  // namespace

Selection::Selection(const Shape& stored, std::string_view slices)
    : region_{Index::filled(stored.rank(), 0), Index::filled(stored.rank(), 1), stored} {
  int axis = 0;
  for (const std::string_view slice : expanded(slices, stored.rank())) {
    if (is_new_axis(slice)) {
      axes_.emplace_back();
    } else {
      pick(axis++, slice);
    }
  }
}

std::string Selection::signature() const {
  std::string text = signature_of(region_.start, region_.step, region_.count);
  for (const Kept& axis : axes_) {
    if (axis.reversed) text += signature_of(axis.stored);
  }
  return text;
}

void Selection::pick(int axis, std::string_view slice) {
  const std::int64_t extent = region_.count[axis];
  auto fields = toolkit::split(slice, ':');
  if (fields.size() == 1 || fields.size() > 3) {
    const std::int64_t index = number_in(slice, slice);
    if (index < -extent || index >= extent) {
      throw UsageError(
          fmt::format("the index {} is outside axis {}, of length {}", index, axis, extent));
    }
    region_.start[axis] = index < 0 ? index + extent : index;
    region_.count[axis] = 1;
    return;
  }

  fields.resize(3);
  const std::int64_t step = fields[2].empty() ? 1 : number_in(fields[2], slice);
  if (step == 0) throw UsageError(fmt::format("the step of the slice '{}' must not be 0", slice));
  const bool reversed = step < 0;
  const std::int64_t stride = std::abs(std::clamp(step, -extent - 1, extent + 1));

  // A slice that runs backwards begins with its start and ends before its stop, as any other does.
  const auto bound = [&](std::string_view field, std::int64_t absent) {
    if (field.empty()) return absent;
    const std::int64_t number = std::min(number_in(field, slice), extent);
    return std::clamp<std::int64_t>((number < 0 ? number + extent : number) + (reversed ? 1 : 0), 0,
                                    extent);
  };
  const std::int64_t begin = bound(fields[reversed ? 1 : 0], 0);
  const std::int64_t end = bound(fields[reversed ? 0 : 1], extent);
  const std::int64_t count = ceil_div(std::max<std::int64_t>(end - begin, 0), stride);
  if (count == 0 && extent > 0) {
    throw UsageError(
        fmt::format("the slice {} selects nothing of axis {}, of length {}", slice, axis, extent));
  }
  region_.start[axis] = reversed && count > 0 ? end - 1 - (count - 1) * stride : begin;
  region_.count[axis] = count;
  region_.step[axis] = count > 1 ? stride : 1;
  axes_.push_back({axis, reversed && count > 1});
}

Region Selection::region_of(const Box& box) const {
  Box part = Box::whole(region_.count);
  for (int i = 0; i < box.rank(); ++i) {
    const auto& [axis, reversed] = axes_[i];
    if (!axis) continue;
    part.origin[*axis] = reversed ? region_.count[*axis] - box.end(i) : box.origin[i];
    part.shape[*axis] = box.shape[i];
  }
  return region_.part(part);
}

Metadata Selection::of(Metadata stored) const {
  for (int axis = stored.rank() - 1; axis >= 0; --axis) {
    const auto own = std::ranges::find(axes_, std::optional(axis), &Kept::stored);
    const std::int64_t start = region_.start[axis];
    const std::int64_t count = region_.count[axis];
    const std::int64_t step = region_.step[axis];
    if (own == axes_.end()) {
      stored.pick(axis, start);
    } else if (own->reversed) {
      stored.slice(axis, start + (count - 1) * step, count, -step);
    } else {
      stored.slice(axis, start, count, step);
    }
  }
  for (int axis = 0; axis < std::ssize(axes_); ++axis) {
    if (!axes_[axis].stored) stored.insert(axis, 1);
  }
  return stored;
}

Layout Selection::layout(Layout stored) const {
  Shape& unit = stored.storage_chunk;
  if (unit.rank() == 0) return stored;
  Index offset = stored.offset.rank() > 0 ? stored.offset : Index::filled(unit.rank(), 0);
  for (const auto& [kept_axis, reversed] : axes_) {
    if (!kept_axis) continue;
    const int axis = *kept_axis;
    const std::int64_t step = region_.step[axis];
    const std::int64_t first =
        region_.start[axis] + (reversed ? (region_.count[axis] - 1) * step : 0);
    const std::int64_t within = (offset[axis] + first) % unit[axis];
    offset[axis] = (reversed ? unit[axis] - 1 - within : within) / step;
    unit[axis] = ceil_div(unit[axis], step);
  }
  unit = kept(unit, 1);
  stored.offset = kept(offset, 0);
  return stored;
}

Index Selection::kept(const Index& index, std::int64_t added) const {
  Index result;
  for (const Kept& axis : axes_) result.push_back(axis.stored ? index[*axis.stored] : added);
  return result;
}

}  // namespace headrace::io
