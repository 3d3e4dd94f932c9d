#include <fmt/core.h>

#include "report/chart.h"
#include "report/report.h"
#include "series/cadence.h"
#include "series/series_kind.h"

namespace lamina {
namespace {

/// Dates that span fewer days are plotted as days from the forecast's first.
constexpr double least_days_in_years = 1096;

struct TimeAxis {
  Axis axis;
  std::vector<double> positions;
};

TimeAxis time_axis(const series::ForecastExample& example, const Preprocessing& preprocessing) {
  const Window& window = *series::window_of(preprocessing);
  std::vector<double> times = example.times;
  if (!window.has_dates) return {{preprocessing.columns[window.time_column()], false, window.cadence.step >= 1}, times};
  const double origin = times[times.size() - example.forecast.size()];
  const bool in_years = times.back() - times.front() >= least_days_in_years;
  for (double& time : times) time = in_years ? series::year_of(time) : time - origin;
  return {{in_years ? "year" : "days from " + series::time_text(origin, true), false, in_years}, times};
}

/// There may be fewer values than times. The last value then belongs to the last time.
std::vector<Point> points_of(const TimeAxis& times, const std::vector<double>& values) {
  std::vector<Point> points;
  for (const double value : values)
    points.push_back({times.positions[times.positions.size() - values.size() + points.size()], value});
  return points;
}

Html example_chart(const series::ForecastExample& example, const Preprocessing& preprocessing) {
  using Mark = Series::Mark;
  const TimeAxis times = time_axis(example, preprocessing);
  Series band{"80% interval", Mark::band, 0, points_of(times, example.upper)};
  const std::vector<Point> lower = points_of(times, example.lower);
  band.points.insert(band.points.end(), lower.rbegin(), lower.rend());
  const char* baseline = series::window_of(preprocessing)->season > 1 ? "seasonal naive" : "last value";
  return chart(times.axis, {example.series.empty() ? example.target : example.target + ": " + example.series},
               {band,
                {"actual", Mark::line, Series::grey, points_of(times, example.actual)},
                {baseline, Mark::dashes, 1, points_of(times, example.seasonal)},
                {"forecast", Mark::line, 0, points_of(times, example.forecast)}});
}

}  // namespace

Html forecast_charts(const Results& results, const Dataset& data) {
  Html charts;
  for (const series::ForecastExample& example : results.forecasts) charts += example_chart(example, data.preprocessing);
  return figures(charts) +
         note(fmt::format("Each forecast runs in closed loop, and sees no true target after its start.{}",
                          results.summary.find("sweep") != nullptr ? " It is that of the best single model." : ""));
}

}  // namespace lamina
