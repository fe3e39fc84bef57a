#include "histogram_printing.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <headrace/memory.hpp>
#include <headrace/metadata.hpp>

#include "json_values.hpp"

namespace headrace::cli {
namespace {

/// Returns the heights that can be drawn, with 0 for one that is negative or not finite.
std::vector<double> drawn_heights(const Bins& bins) {
  std::vector<double> heights(bins.heights.size());
  for (std::int64_t bin = 0; double& height : heights) {
    height = static_cast<double>(bins.heights.number(bin++));
    if (!(height > 0 && std::isfinite(height))) height = 0;
  }
  return heights;
}

double fullest(const std::vector<double>& heights) {
  const double most = std::ranges::max(heights);
  return most > 0 ? most : 1;
}

}  // namespace

std::string histogram_as_bars(const Bins& bins) {
  constexpr double width = 40;
  const std::vector<double> heights = drawn_heights(bins);
  const double most = fullest(heights);
  std::size_t digits = 1;
  for (std::int64_t bin = 0; bin < bins.heights.size(); ++bin)
    digits = std::max(digits, bins.heights.spelled(bin).size());
  std::string text;
  for (std::int64_t bin = 0; bin < bins.heights.size(); ++bin) {
    // Any count at all shows.
    const auto length = static_cast<int>(std::ceil(heights[bin] / most * width));
    text += fmt::format("{:>12.6g} .. {:<12.6g} {:>{}} {:█<{}}\n", bins.edges[bin],
                        bins.edges[bin + 1], bins.heights.spelled(bin), digits, "", length);
  }
  return text;
}

std::string histogram_as_json(const Bins& bins) {
  return as_text({{"counts", as_json(bins.heights)}, {"edges", bins.edges}}, -1) + '\n';
}

AnyArray histogram_as_array(const Bins& bins, const std::optional<std::string>& units) {
  const HostArray& heights = bins.heights;
  Metadata metadata(heights.shape());
  metadata.name = "counts";
  metadata.axes[0].name = "bin";
  for (const auto& [name, share] : {std::pair("bin", 0.5), {"low", 0}, {"high", 1}}) {
    HostArray places(heights.shape(), DType::float64);
    for (std::int64_t bin = 0; bin < places.size(); ++bin)
      places.set(bin, std::lerp(bins.edges[bin], bins.edges[bin + 1], share));
    Variable& variable =
        metadata.variables.emplace_back(Variable::coordinate(name, 0, std::move(places)));
    if (variable.name != "bin") variable.role = Variable::Role::auxiliary;
    if (units) variable.attributes.set("units", *units);
  }
  return AnyArray(
             memory_source(heights.bytes(), heights.shape(), heights.dtype().value_or(DType{})))
      .with_metadata(metadata);
}

std::string histogram_as_svg(const Bins& histogram) {
  constexpr double left = 90;
  constexpr double top = 20;
  constexpr double width = 560;
  constexpr double height = 320;
  constexpr int ticks = 4;
  const std::vector<double> heights = drawn_heights(histogram);
  const double most = fullest(heights);
  const auto bins = static_cast<double>(heights.size());

  std::string body;
  for (int tick = 0; tick <= ticks; ++tick) {
    const double share = static_cast<double>(tick) / ticks;
    const double y = top + height * (1 - share);
    body += fmt::format(
        R"(<path d="M{} {}h{}" stroke="#e4e4e4"/><text x="{}" y="{}" text-anchor="end">{:.4g}</text>)",
        left, y, width, left - 8, y + 4, most * share);
    body += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">{:.5g}</text>)",
                        left + width * share, top + height + 20,
                        std::lerp(histogram.edges.front(), histogram.edges.back(), share));
  }
  std::string outline = fmt::format("M{} {}", left, top + height);
  for (double bin = 0; const double count : heights) {
    outline += fmt::format("V{:.1f}H{:.2f}", top + height * (1 - count / most),
                           left + width * ++bin / bins);
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" )"
      R"(font-size="13"><rect width="100%" height="100%" fill="white"/>{}<path d="{}V{}z" fill="#2a6fb0"/></svg>)",
      left + width + 50, top + height + 40, body, outline, top + height);
}

}  // namespace headrace::cli
