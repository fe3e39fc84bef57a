#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <headrace/align.hpp>
#include <headrace/calc.hpp>
#include <headrace/flatfield.hpp>
#include <headrace/join.hpp>
#include <headrace/metadata.hpp>
#include <headrace/passes.hpp>
#include <headrace/project.hpp>
#include <headrace/slice.hpp>
#include <headrace/stats.hpp>

#include "axes.hpp"
#include "calc/program.hpp"

namespace headrace {
namespace {

Shape frame_of(const Shape& stack) {
  if (stack.rank() == 0) throw UsageError("flatfield: a scalar has no frames");
  return Shape(std::span(stack.begin() + 1, stack.end()));
}

/// Returns the one axis of a reference that the frames' names lack, or else the first.
int stacking_axis(const AnyArray& reference, const AnyArray& frames) {
  const std::vector<std::string> of_frames = frames.metadata().axis_names();
  std::vector<int> others;
  for (int axis = 0; const std::string& name : reference.metadata().axis_names()) {
    if (name.empty() || std::count(of_frames.begin() + 1, of_frames.end(), name) == 0)
      others.push_back(axis);
    ++axis;
  }
  return others.size() == 1 ? others[0] : 0;
}

AnyArray as_one_frame(const std::string& role, const AnyArray& reference, const AnyArray& frames) {
  const Shape frame = frame_of(frames.shape());
  const bool is_stack = reference.rank() == frames.rank() && reference.shape()[0] > 0;
  AnyArray mean = is_stack
                      ? project(reference, Statistic::mean, {{stacking_axis(reference, frames)}})
                      : reference;
  if (mean.rank() == frame.rank() && frames.shape()[0] > 0)
    mean = align({plane(frames, 0, 0), mean})[1];
  if (mean.shape() != frame) {
    throw UsageError(
        fmt::format("flatfield: the {} has the shape {}, but must be one or more frames of {}",
                    role, to_string(reference.shape()), to_string(frame)));
  }
  if (!is_stack) return by_position(mean);
  return in_passes({mean},
                   {.name = "the " + role,
                    .shape = frame,
                    .dtype = mean.dtype(),
                    .fingerprint = toolkit::by_signature()},
                   [](Passes& passes, const std::vector<AnyArray>& inputs) {
                     return AnyArray(passes.store(inputs)[0]);
                   });
}

void require_not_swapped(const Stats& flat_is_below) {
  if (!(flat_is_below.mean > 0.5)) return;
  throw ValueError(fmt::format(
      "flatfield: the flat is below the dark at {:.0f} of {} pixels; are the two swapped?",
      flat_is_below.sum, flat_is_below.count));
}

/// `flat - dark` where that is positive, and NaN elsewhere.
AnyArray gain_of(const AnyArray& dark, const AnyArray& flat) {
  const auto gain = [](const std::vector<AnyArray>& inputs) {
    return calc("where(flat > dark, flat - dark, nan)", {{"dark", inputs[0]}, {"flat", inputs[1]}});
  };
  return in_passes({dark, flat},
                   {.name = "the gain",
                    .shape = dark.shape(),
                    .dtype = gain({dark, flat}).dtype(),
                    .fingerprint = toolkit::by_signature()},
                   [gain](Passes& passes, const std::vector<AnyArray>& inputs) {
                     const AnyArray below =
                         calc("where(isnan(flat * 1.0 - dark), nan, flat < dark)",
                              {{"dark", inputs[0]}, {"flat", inputs[1]}});
                     passes.compute(stats(below).then([](const Stats& found) {
                       require_not_swapped(found);
                       return found;
                     }));
                     return gain(inputs);
                   });
}

AnyArray corrected(const AnyArray& frames, const AnyArray& dark, const AnyArray& flat) {
  const AnyArray one_dark = as_one_frame("dark", dark, frames);
  const AnyArray gain = gain_of(one_dark, as_one_frame("flat", flat, frames));
  return calc("(x - dark) / gain", {{"x", frames}, {"dark", one_dark}, {"gain", gain}})
      .with_metadata(frames.metadata().compute(Meaning::changed));
}

/// A sinogram has two axes too, but hardly as many darks and as many flats as it has angles.
bool is_one_frame(const AnyArray& array, const AnyArray& dark, const AnyArray& flat) {
  const auto holds_such_frames = [&](const AnyArray& reference) {
    return reference.shape() == array.shape() || reference.rank() == array.rank() + 1;
  };
  return array.rank() <= 2 && holds_such_frames(dark) && holds_such_frames(flat);
}

}  // namespace

AnyArray flatfield(const AnyArray& frames, const AnyArray& dark, const AnyArray& flat) {
  for (const AnyArray& array : {frames, dark, flat}) toolkit::require_numbers("flatfield", array);
  if (!is_one_frame(frames, dark, flat)) return corrected(frames, dark, flat);
  const AnyArray stack = reshape(frames, kernels::spliced(frames.shape(), 0, 0, {1}))
                             .with_metadata(frames.metadata().insert(0, 1));
  return plane(corrected(stack, dark, flat), 0, 0);
}

AnyArray flatfield(const AnyArray& frames, std::span<const std::int64_t> image_keys) {
  toolkit::require_numbers("flatfield", frames);
  const Shape frame = frame_of(frames.shape());
  if (std::ssize(image_keys) != frames.shape()[0]) {
    throw UsageError(
        fmt::format("flatfield: there are {} frames, but {} image keys; slice both alike",
                    frames.shape()[0], image_keys.size()));
  }
  std::map<std::int64_t, std::vector<std::int64_t>> by_key;
  for (std::int64_t index = 0; const std::int64_t key : image_keys) by_key[key].push_back(index++);
  if (by_key[1].empty()) throw UsageError("flatfield: no frame has the image key 1, of a flat");
  const AnyArray dark =
      by_key[2].empty() ? kernels::filled(frame, DType::float32, 0) : take(frames, by_key[2]);
  return corrected(take(frames, by_key[0]), dark, take(frames, by_key[1]));
}

}  // namespace headrace
