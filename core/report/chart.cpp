#include "report/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace lamina {
namespace {

constexpr double width = 500, height = 320;
constexpr double right = width - 36, top = 10, bottom = height - 46;
/// The room for the upright title and for each character of a tick, in the larger type of a narrow window.
constexpr double title_width = 28, character_width = 9;
constexpr std::size_t max_line_points = 1000;
constexpr std::size_t max_dots = 3000;
constexpr double least_log_span = 20;

/// Maps one coordinate of the data onto the pixels from `first` to `last`.
class Scale {
 public:
  Scale(const Axis& axis, const std::vector<Series>& series, double Point::*coordinate, double first, double last)
      : whole_numbers_(axis.whole_numbers), first_(first), last_(last) {
    for (const Series& one : series) {
      for (const Point& point : one.points) include(point.*coordinate);
      if (one.mark == Series::Mark::bars && coordinate == &Point::y) include(0);
    }
    if (low_ > high_) include(0);
    is_log_ = axis.prefers_log && low_ > 0 && high_ > least_log_span * low_;
    low_ = warp(low_);
    high_ = warp(high_);
    const double size = std::max(std::abs(low_), std::abs(high_));
    const bool is_flat = high_ - low_ <= 1e-9 * size;
    const double margin = is_flat ? (size > 0 ? size / 2 : 1) : (high_ - low_) * 0.03;
    low_ -= margin;
    high_ += margin;
  }

  double operator()(double value) const { return std::lerp(first_, last_, (warp(value) - low_) / (high_ - low_)); }

  std::vector<double> ticks() const { return is_log_ ? log_ticks() : even_ticks(); }

 private:
  void include(double value) {
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }

  double warp(double value) const { return is_log_ ? std::log10(value) : value; }

  std::vector<double> even_ticks() const {
    const double rough = (high_ - low_) / 6;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    double step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    if (whole_numbers_) step = std::max(step, 1.0);
    std::vector<double> ticks;
    for (auto i = std::llround(std::ceil(low_ / step)); static_cast<double>(i) * step <= high_; ++i)
      ticks.push_back(static_cast<double>(i) * step);
    return ticks;
  }

  std::vector<double> log_ticks() const {
    const int stride = static_cast<int>((high_ - low_) / 7) + 1;
    std::vector<double> ticks;
    for (int power = static_cast<int>(std::floor(low_)); power <= high_; power += stride) {
      for (const double lead : high_ - low_ < 2.7 ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0}) {
        const double tick = lead * std::pow(10, power);
        if (warp(tick) >= low_ && warp(tick) <= high_) ticks.push_back(tick);
      }
    }
    return ticks;
  }

  bool whole_numbers_;
  double first_;
  double last_;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
  bool is_log_ = false;
};

std::string pixels(double value) { return fmt::format("{:.1f}", value); }

std::string tick_text(double value) {
  const bool is_count = std::abs(value) >= 1e4 && std::abs(value) < 1e7 && value == std::round(value);
  return is_count ? count_text(std::llround(value)) : fmt::format("{:.6g}", value);
}

double tick_width(double value) { return character_width * static_cast<double>(tick_text(value).size()); }

std::string colour_of(const Series& series) { return fmt::format("var(--c{})", series.colour); }

void thin(Series& series) {
  std::erase_if(series.points, [](const Point& point) { return !std::isfinite(point.x) || !std::isfinite(point.y); });
  const bool is_dots = series.mark == Series::Mark::dots;
  const std::size_t count = series.points.size();
  if (count <= (is_dots ? max_dots : max_line_points)) return;
  const std::size_t buckets = is_dots ? max_dots : max_line_points / 2;
  std::vector<Point> kept;
  for (std::size_t i = 0; i < buckets; ++i) {
    const std::span bucket(series.points.data() + i * count / buckets,
                           series.points.data() + (i + 1) * count / buckets);
    const auto [low, high] = std::ranges::minmax_element(bucket, {}, &Point::y);
    kept.push_back(is_dots ? bucket.front() : *std::min(low, high));
    if (!is_dots) kept.push_back(*std::max(low, high));
  }
  series.points = std::move(kept);
}

Html label(double x, double y, const char* anchor, const std::string& text, const std::string& transform = {}) {
  return Html::element("text", {{"x", pixels(x)}, {"y", pixels(y)}, {"text-anchor", anchor}, {"transform", transform}},
                       text);
}

Html axes(const Axis& x_axis, const Axis& y_axis, const Scale& x, const Scale& y, double left) {
  std::string grid;
  Html labels = label((left + right) / 2, height - 6, "middle", x_axis.label) +
                label(-(top + bottom) / 2, 14, "middle", y_axis.label, "rotate(-90)");
  const std::vector<double> ticks = x.ticks();
  std::size_t stride = 1;
  for (std::size_t i = 1; i < ticks.size(); ++i) {
    const double needed = (tick_width(ticks[i - 1]) + tick_width(ticks[i])) / 2 + character_width;
    if (x(ticks[i]) - x(ticks[i - 1]) < needed) stride = 2;
  }
  for (std::size_t i = 0; i < ticks.size(); ++i) {
    grid += fmt::format("M{:.1f} {}V{}", x(ticks[i]), top, bottom);
    if (i % stride == 0) labels += label(x(ticks[i]), bottom + 18, "middle", tick_text(ticks[i]));
  }
  for (const double tick : y.ticks()) {
    grid += fmt::format("M{} {:.1f}H{}", left, y(tick), right);
    labels += label(left - 6, y(tick) + 4, "end", tick_text(tick));
  }
  return Html::element("path", {{"class", "grid"}, {"d", grid}}, "") + labels;
}

/// Every kind of mark is the stroke of one path: a dot is a line of no length with round ends.
Html marks(const Series& series, const Scale& x, const Scale& y) {
  using Mark = Series::Mark;
  const std::vector<Point>& points = series.points;
  if (points.empty()) return {};
  const Mark mark = points.size() == 1 && series.mark == Mark::line ? Mark::dots : series.mark;
  const bool is_joined = mark == Mark::line || mark == Mark::dashes || mark == Mark::band;
  std::string path;
  for (const Point& point : points) {
    path += fmt::format("{}{:.1f} {:.1f}", is_joined && !path.empty() ? 'L' : 'M', x(point.x), y(point.y));
    if (mark == Mark::dots) path += "h0";
    if (mark == Mark::bars) path += fmt::format("V{:.1f}", y(0));
    if (mark == Mark::ring) path += "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0 -10 0";
  }
  double stroke = mark == Mark::dots ? (points.size() > 300 ? 3 : 6) : 1.8;
  if (mark == Mark::bars) stroke = points.size() > 1 ? 0.85 * (x(points[1].x) - x(points[0].x)) : 20;
  return Html::element("path",
                       {{"d", path},
                        {"fill", mark == Mark::band ? colour_of(series) : "none"},
                        {"opacity", mark == Mark::band ? fmt::format("{}", series.opacity) : ""},
                        {"stroke", colour_of(series)},
                        {"stroke-width", pixels(stroke)},
                        {"stroke-linejoin", "round"},
                        {"stroke-linecap", mark == Mark::dots ? "round" : ""},
                        {"stroke-dasharray", mark == Mark::dashes ? "5 4" : ""},
                        {"stroke-opacity", mark == Mark::dots ? "0.55" : ""}},
                       "");
}

Html legend_entry(const Series& series) {
  if (series.name.empty() || series.points.empty()) return {};
  const char* sign = series.mark == Series::Mark::ring ? "○ " : series.mark == Series::Mark::dashes ? "- - " : "● ";
  std::string style = "color:" + colour_of(series);
  if (series.mark == Series::Mark::band) style += fmt::format(";opacity:{}", series.opacity);
  return Html::element("span", Html::element("b", {{"style", style}}, sign) + series.name) + " ";
}

}  // namespace

Html chart(const Axis& x_axis, const Axis& y_axis, std::vector<Series> series) {
  for (Series& one : series) thin(one);
  const Scale y(y_axis, series, &Point::y, bottom, top);
  double left = title_width + 4 * character_width;
  for (const double tick : y.ticks()) left = std::max(left, title_width + tick_width(tick));
  const Scale x(x_axis, series, &Point::x, left, right);
  Html drawing = axes(x_axis, y_axis, x, y, left);
  Html legend;
  for (const Series& one : series) {
    drawing += marks(one, x, y);
    legend += legend_entry(one);
  }
  const Html svg = Html::element("svg",
                                 {{"viewBox", fmt::format("0 0 {} {}", width, height)},
                                  {"role", "img"},
                                  {"aria-label", y_axis.label + " against " + x_axis.label}},
                                 drawing);
  return Html::element("figure", svg + Html::element("figcaption", legend));
}

}  // namespace lamina
