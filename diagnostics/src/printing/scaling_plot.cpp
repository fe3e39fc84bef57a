#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <headrace/scaling.hpp>

namespace headrace {
namespace {

struct Series {
  const char* name;
  const char* colour;
  const char* dashes;
  std::vector<Scaling::Point> points;
  bool marked = true;
};

/// Speedup over devices, both from 0 to `limit`.
class Plot {
 public:
  explicit Plot(int limit) : limit_(limit) {}

  void add_axes(const std::string& title) {
    for (int tick = 0; tick <= limit_; tick += static_cast<int>(ceil_div(limit_, 10))) {
      body_ += fmt::format(R"(<path d="M{} {:.1f}h{}" stroke="#e4e4e4"/>)", left, y(tick), width);
      add_text(left - 8, y(tick) + 4, "end", std::to_string(tick));
      add_text(x(tick), top + height + 20, "middle", std::to_string(tick));
    }
    add_text(left, top - 20, "start", title);
    add_text(left + width / 2, top + height + 42, "middle", "devices");
  }

  void add(const Series& series) {
    const double legend = top + 20 * ++series_;
    std::string path = fmt::format("M{} {}h30", left + 14, legend);
    for (const Scaling::Point& point : series.points) {
      path += fmt::format("{}{:.1f} {:.1f}", &point == series.points.data() ? 'M' : 'L',
                          x(point.devices), y(point.speedup));
      if (series.marked) add_mark(point, series);
    }
    body_ += fmt::format(
        R"(<path d="{}" fill="none" stroke="{}" stroke-width="2" stroke-dasharray="{}"/>)", path,
        series.colour, series.dashes);
    add_text(left + 52, legend + 4, "start", series.name);
  }

  [[nodiscard]] std::string svg() const {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" )"
        R"(font-size="13"><rect width="100%" height="100%" fill="white"/>{}</svg>)",
        left + width + 30, top + height + 60, body_);
  }

 private:
  static constexpr double left = 50;
  static constexpr double top = 50;
  static constexpr double width = 560;
  static constexpr double height = 360;

  [[nodiscard]] double x(double devices) const { return left + width * devices / limit_; }
  [[nodiscard]] double y(double speedup) const { return top + height * (1 - speedup / limit_); }

  void add_text(double at_x, double at_y, const char* anchor, const std::string& text) {
    body_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", at_x, at_y,
                         anchor, text);
  }

  void add_mark(const Scaling::Point& point, const Series& series) {
    body_ += fmt::format(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="4" fill="{}"><title>{}: {:.2f}, limited by {})"
        "</title></circle>",
        x(point.devices), y(point.speedup), series.colour, series.name, point.speedup,
        point.limit());
  }

  int limit_;
  int series_ = 0;
  std::string body_;
};

}  // namespace

std::string to_svg(const Scaling& scaling) {
  const int most = std::max(scaling.runs.back().devices, scaling.projections.back().devices);
  const double best = std::ranges::max(scaling.runs, {}, &Scaling::Run::speedup).speedup;
  const int limit = std::max(most, static_cast<int>(std::ceil(best)));
  std::vector<Scaling::Point> projected = scaling.projections;
  projected.insert(projected.begin(), scaling.runs[0]);

  Plot plot(limit);
  plot.add_axes(fmt::format("Speedup, {} scaling", scaling.weak ? "weak" : "strong"));
  plot.add({"ideal", "#999999", "2 4", {{}, {limit, 0, static_cast<double>(limit)}}, false});
  plot.add({"projection for separate devices", "#d55e00", "7 5", projected});
  plot.add({scaling.shared_hardware ? "measured on parts of one card or CPU" : "measured",
            "#0072b2",
            "none",
            {scaling.runs.begin(), scaling.runs.end()}});
  return plot.svg();
}

}  // namespace headrace
