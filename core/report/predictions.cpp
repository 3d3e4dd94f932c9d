#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "audio/sound_kind.h"
#include "prepare/scoring.h"
#include "report/chart.h"
#include "report/report.h"
#include "report/tables.h"
#include "series/series_kind.h"

namespace lamina {
namespace {

constexpr std::size_t max_matrix_classes = 30;
constexpr std::size_t max_listed_rows = 30;
constexpr std::size_t max_plotted_targets = 4;
constexpr int error_bins = 41;

std::string share_text(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? "-" : fmt::format("{:.1f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

Html matrix_cell(std::int64_t count, std::int64_t row_total, bool is_right) {
  if (count == 0) return Html::element("td", {{"style", "background:var(--panel)"}}, "");
  // The root keeps rare mistakes visible.
  const double strength = 0.6 * std::sqrt(static_cast<double>(count) / static_cast<double>(row_total));
  return Html::element(
      "td", {{"style", fmt::format("background:rgba({},{:.2f})", is_right ? "50,120,230" : "235,90,30", strength)}},
      count_text(count));
}

Html confusion_matrix(const std::vector<Value>& counts, const std::vector<std::string>& classes) {
  Html heading = Html::element("th", "actual ↓  predicted →");
  for (const std::string& name : classes) heading += Html::element("th", name);
  Html rows = Html::element("tr", heading + Html::element("th", "recall"));
  std::vector<std::int64_t> predicted(classes.size());
  for (std::size_t actual = 0; actual < classes.size(); ++actual) {
    const std::vector<Value>& row = counts[actual].items();
    std::int64_t total = 0;
    for (const Value& count : row) total += count.integer();
    Html cells = Html::element("th", classes[actual]);
    for (std::size_t guess = 0; guess < row.size(); ++guess) {
      cells += matrix_cell(row[guess].integer(), total, guess == actual);
      predicted[guess] += row[guess].integer();
    }
    rows += Html::element("tr", cells + Html::element("th", share_text(row[actual].integer(), total)));
  }
  Html precision = Html::element("th", "precision");
  for (std::size_t i = 0; i < classes.size(); ++i)
    precision += Html::element("th", share_text(counts[i].items()[i].integer(), predicted[i]));
  return Html::element("div", {{"class", "scroll"}},
                       Html::element("table", {{"class", "matrix"}}, rows + Html::element("tr", precision)));
}

Html commonest_mistakes(const std::vector<Value>& counts, const std::vector<std::string>& classes) {
  struct Mistake {
    std::int64_t count;
    std::size_t actual, guess;
  };
  std::vector<Mistake> mistakes;
  for (std::size_t actual = 0; actual < classes.size(); ++actual) {
    for (std::size_t guess = 0; guess < classes.size(); ++guess) {
      const std::int64_t count = counts[actual].items()[guess].integer();
      if (count > 0 && guess != actual) mistakes.push_back({count, actual, guess});
    }
  }
  std::ranges::stable_sort(mistakes, std::greater(), &Mistake::count);
  mistakes.resize(std::min(mistakes.size(), max_listed_rows));
  TextTable rows = {{"actual", "predicted", "rows"}};
  for (const Mistake& mistake : mistakes)
    rows.push_back({classes[mistake.actual], classes[mistake.guess], count_text(mistake.count)});
  return table(rows) + note("These are the commonest mistakes. summary.json has the whole matrix.");
}

Html target_table(const Value& targets, const Preprocessing& preprocessing) {
  TextTable rows = {{"target"}};
  for (const MetricSpec& metric : metric_specs(preprocessing)) {
    if (targets.entries().front().value.find(metric.name) != nullptr) rows.front().push_back(metric.name);
  }
  for (const Value::Entry& target : targets.entries()) {
    if (rows.size() > max_listed_rows) return table(rows) + note("summary.json has the other targets.");
    std::vector<std::string> row = {target.key};
    while (row.size() < rows.front().size()) row.push_back(number_text(target.value.at(rows.front()[row.size()])));
    rows.push_back(std::move(row));
  }
  return table(rows);
}

/// The outermost bins also hold the half percent of the errors beyond them, so that one outlier does not flatten the
/// rest.
Series error_histogram(const std::vector<Point>& pairs) {
  std::vector<double> errors;
  for (const Point& pair : pairs) {
    if (std::isfinite(pair.y - pair.x)) errors.push_back(pair.y - pair.x);
  }
  Series bars{"", Series::Mark::bars};
  if (errors.empty()) return bars;
  const auto limit = errors.end() - 1 - std::ssize(errors) / 200;
  std::ranges::nth_element(errors, limit, {}, [](double error) { return std::abs(error); });
  constexpr int side = error_bins / 2;
  const double bin_width = *limit != 0 ? std::abs(*limit) / side : 1;
  for (int bin = -side; bin <= side; ++bin) bars.points.push_back({bin * bin_width, 0});
  for (const double error : errors)
    ++bars.points[side + std::lround(std::clamp<double>(error / bin_width, -side, side))].y;
  return bars;
}

Html target_charts(const std::string& name, std::vector<Point> pairs) {
  const auto [low, high] = std::ranges::minmax(pairs, {}, &Point::x);
  const Series ideal{"a perfect prediction", Series::Mark::dashes, 5, {{low.x, low.x}, {high.x, high.x}}};
  const Series errors = error_histogram(pairs);
  return side_by_side(chart({"actual " + name}, {"predicted"}, {{"", Series::Mark::dots, 0, std::move(pairs)}, ideal}) +
                      chart({"predicted minus actual"}, {"rows", false, true}, {errors}));
}

Html regression_charts(const Results& results, const Model& model, const Dataset& data) {
  const Part& part = part_named(data, headline_part(results.summary)).scored();
  const std::vector<Target>& targets = data.preprocessing.targets;
  const std::vector<double>& values = results.outputs;
  // Of several outputs for a target, such as quantiles, the middle one is shown.
  const std::size_t per_target = std::max<std::size_t>(1, model.outputs_per_target.size());
  Html charts;
  for (std::size_t target = 0; target < std::min(targets.size(), max_plotted_targets); ++target) {
    std::vector<Point> pairs;
    for (std::size_t i = target; i < part.truth.size(); i += targets.size())
      pairs.push_back({part.truth[i], values[i * per_target + per_target / 2]});
    charts += target_charts(targets[target].name, std::move(pairs));
  }
  if (const Part& whole = part_named(data, headline_part(results.summary)); part.count() < whole.count())
    charts += note(fmt::format("The charts show {} of the {} rows.", part.count(), whole.count()));
  return per_target == 1 ? charts
                         : charts + note("The prediction shown is " + model.outputs_per_target[per_target / 2] + ".");
}

}  // namespace

Html predictions_section(const Results& results, const Model& model, const Dataset& data) {
  const std::string part = headline_part(results.summary);
  const Value& metrics = results.summary.at(part);
  const Preprocessing& preprocessing = data.preprocessing;
  if (audio::settings_of(preprocessing)) return spectrograms_section(results, data);
  if (const Value* confusion = metrics.find("confusion"); confusion != nullptr && confusion->is_list()) {
    const auto draw = preprocessing.classes.size() <= max_matrix_classes ? confusion_matrix : commonest_mistakes;
    return section(fmt::format("Confusion matrix of the {} rows", part),
                   draw(confusion->items(), preprocessing.classes));
  }
  Html content;
  if (preprocessing.task == Task::regression)
    content = (series::window_of(preprocessing) ? forecast_charts : regression_charts)(results, model, data);
  if (const Value* targets = metrics.find("targets")) content += target_table(*targets, preprocessing);
  return content.markup().empty() ? content : section(fmt::format("Predictions for the {} rows", part), content);
}

}  // namespace lamina
