#include <fmt/core.h>

#include <algorithm>

#include "prepare/scoring.h"
#include "report/chart.h"
#include "report/report.h"
#include "report/tables.h"
#include "series/cadence.h"
#include "series/series_kind.h"
#include "series/windows.h"

namespace lamina {
namespace {

constexpr std::size_t most_columns = 4;
constexpr std::int64_t most_points = 200;
/// Dates that span fewer days are plotted as days from the first.
constexpr double least_days_in_years = 730;

struct TimeAxis {
  Axis axis;
  std::vector<double> positions;
};

TimeAxis time_axis(const SeriesPart& series, const Preprocessing& preprocessing) {
  const Window& window = *series::window_of(preprocessing);
  std::vector<double> times(series.times.begin(), series.times.begin() + std::min(series.first_run, most_points));
  if (!window.has_dates) return {{preprocessing.columns[window.time_column], false, window.cadence.step >= 1}, times};
  const double first = times.front();
  const bool in_years = times.back() - first >= least_days_in_years;
  for (double& time : times) time = in_years ? series::year_of(time) : time - first;
  return {{in_years ? "year" : "days from " + series::time_text(first, true), false, in_years}, times};
}

/// Every `stride`-th value from `first`, for as many times as there are values.
std::vector<Point> points_of(const TimeAxis& times, const std::vector<double>& values, std::size_t first,
                             std::size_t stride) {
  std::vector<Point> points;
  for (std::size_t i = first; i < values.size() && points.size() < times.positions.size(); i += stride)
    points.push_back({times.positions[points.size()], values[i]});
  return points;
}

}  // namespace

Html forecast_charts(const Results& results, const Model& model, const Dataset& data) {
  const Preprocessing& preprocessing = data.preprocessing;
  const Part& part = part_named(data, headline_part(results.summary));
  const std::size_t each = std::max<std::size_t>(1, model.outputs_per_target.size());
  const std::size_t columns = preprocessing.target_columns.size(), targets = preprocessing.targets.size();
  const TimeAxis times = time_axis(*series::details_of(part), preprocessing);
  Html charts;
  for (std::size_t column = 0; column < std::min(columns, most_columns); ++column) {
    const auto line = Series::Mark::line;
    const Axis values{preprocessing.columns[preprocessing.target_columns[column]]};
    const std::size_t output = column * each + central_output(model.outputs_per_target);
    const Series actual{"actual", line, 5, points_of(times, part.truth, column, targets)};
    const Series ahead{"one step ahead", line, 0, points_of(times, results.outputs, output, targets * each)};
    const Series linear{"linear baseline", Series::Mark::dashes, 2,
                        points_of(times, series::details_of(part)->linear, column, targets)};
    const Series closed{"closed loop", line, 1, points_of(times, results.closed_loop, output, columns * each)};
    const Html closed_chart = closed.points.empty() ? Html() : chart(times.axis, values, {actual, closed});
    charts += side_by_side(chart(times.axis, values, {actual, linear, ahead}) + closed_chart);
  }
  const std::string& name = series::details_of(part)->first_name;
  return charts +
         note(fmt::format("The first {} rows{}. The closed loop sees no true target from the first of them on.",
                          times.positions.size(), name.empty() ? "" : " of the series '" + name + "'"));
}

}  // namespace lamina
