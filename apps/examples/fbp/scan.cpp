#include "scan.hpp"

#include <vector>

#include <headrace/headrace.hpp>
#include <headrace/toolkit/text.hpp>

namespace hr = headrace;

namespace {

hr::Array<double> in_radians(const hr::Array<double>& angles) {
  // Data Exchange means degrees where it names no units.
  const std::string units = angles.metadata().attributes.text("units").value_or("degrees");
  const std::string word = hr::toolkit::lower_case(units);
  if (word.starts_with("rad")) return angles;
  if (!word.starts_with("deg") && units != "°")
    throw hr::UsageError("the angles are in '" + units + "', and not in degrees or radians");
  return hr::Array<double>(hr::calc("deg2rad(x)", {{"x", angles}}));
}

/// NXtomo has the darks and flats among the frames, and an angle for each of those too.
Scan open_nxtomo(hr::Runtime& runtime, const std::string& file, const std::string& entry) {
  const auto listed = hr::open<std::int64_t>(file, entry + "/instrument/detector/image_key");
  std::vector<std::int64_t> keys(listed.shape().product());
  runtime.write(listed, hr::memory_sink(keys));
  std::vector<std::int64_t> projections;
  for (std::int64_t frame = 0; frame < std::ssize(keys); ++frame) {
    if (keys[frame] == 0) projections.push_back(frame);
  }
  const auto angles = in_radians(hr::open<double>(file, entry + "/sample/rotation_angle"));
  return {hr::flatfield(hr::open<float>(file, entry + "/instrument/detector/data"), keys),
          hr::take(angles, projections)};
}

}  // namespace

Scan open_scan(hr::Runtime& runtime, const std::string& file) {
  constexpr std::string_view keys = "/instrument/detector/image_key";
  for (const hr::DatasetInfo& dataset : hr::list_datasets(file)) {
    // One dataset has several names in NeXus, so the entry is looked for above each of them.
    if (!dataset.name.ends_with("/image_key")) continue;
    const std::size_t end = dataset.name.ends_with(keys) ? dataset.name.size() - keys.size()
                                                         : dataset.name.rfind("/data/image_key");
    return open_nxtomo(runtime, file, dataset.name.substr(0, end));
  }
  const auto frames = [&](const std::string& name) {
    return hr::open<float>(file, "/exchange/" + name);
  };
  return {hr::flatfield(frames("data"), frames("data_dark"), frames("data_white")),
          in_radians(hr::open<double>(file, "/exchange/theta"))};
}
