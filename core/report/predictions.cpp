#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "audio/sound_kind.h"
#include "prepare/scoring.h"
#include "prepare/target_groups.h"
#include "report/chart.h"
#include "report/findings.h"
#include "report/report.h"
#include "report/tables.h"
#include "series/series_kind.h"

namespace lamina {
namespace {

constexpr std::size_t max_matrix_classes = 30;
constexpr std::size_t max_listed_rows = 30;
constexpr std::size_t max_plotted_targets = 4;
constexpr int error_bins = 41;
constexpr std::size_t band_groups = 30;

std::string share_text(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? "-" : fmt::format("{:.1f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

Html matrix_cell(std::int64_t count, std::int64_t row_total, bool is_right) {
  if (count == 0) return Html::element("td", {{"style", "background:var(--panel)"}}, "");
  // The square root keeps rare mistakes visible.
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
    const Value row = counts[actual].unpacked();
    for (std::size_t guess = 0; guess < classes.size(); ++guess) {
      const std::int64_t count = row.items()[guess].integer();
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
  for (const MetricSpec& metric : shown_metrics(preprocessing)) {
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
    if (std::isfinite(pair.x - pair.y)) errors.push_back(pair.x - pair.y);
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

/// Each row's residual against its prediction, and the mean bounds of rows with like predictions.
Html residual_chart(const std::vector<Point>& pairs, std::span<const Interval> band) {
  Series residuals{"", Series::Mark::dots};
  for (const Point& pair : pairs) residuals.points.push_back({pair.y, pair.x - pair.y});
  std::vector<std::size_t> order(band.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t row) { return pairs[row].y; });
  Series outline{fmt::format("{:g}% interval", 100 * reported_share), Series::Mark::band, 1};
  const std::size_t groups = std::min(band.size() / 2, band_groups);
  for (std::size_t group = 0; group < groups; ++group) {
    const std::span rows(&order[group * order.size() / groups], order.data() + (group + 1) * order.size() / groups);
    double middle = 0, below = 0, above = 0;
    for (const std::size_t row : rows) {
      middle += pairs[row].y / static_cast<double>(rows.size());
      below += (band[row].lower - pairs[row].y) / static_cast<double>(rows.size());
      above += (band[row].upper - pairs[row].y) / static_cast<double>(rows.size());
    }
    outline.points.insert(outline.points.begin(), {middle, below});
    outline.points.push_back({middle, above});
  }
  outline.opacity = 0.45;
  return chart({"predicted"}, {"actual minus predicted"}, {std::move(residuals), std::move(outline)});
}

/// `band` is empty for a model without intervals.
Html target_charts(const std::string& name, const std::vector<Point>& pairs, std::span<const Interval> band) {
  const auto [low, high] = std::ranges::minmax(pairs, {}, &Point::x);
  const Series ideal{"a perfect prediction", Series::Mark::dashes, Series::grey, {{low.x, low.x}, {high.x, high.x}}};
  Html charts = figures(chart({"actual " + name}, {"predicted"}, {{"", Series::Mark::dots, 0, pairs}, ideal}) +
                        residual_chart(pairs, band) +
                        chart({"actual minus predicted"}, {"rows", false, true}, {error_histogram(pairs)}));
  if (band.empty()) return charts;
  std::int64_t held = 0;
  for (std::size_t row = 0; row < band.size(); ++row)
    held += band[row].lower <= pairs[row].x && pairs[row].x <= band[row].upper ? 1 : 0;
  return charts + note(fmt::format("The bounds of predict --interval {:g} hold {} of these rows. The chart shows their "
                                   "mean, and each row has its own.",
                                   reported_share, share_text(held, std::ssize(band))));
}

/// `values` and `bands` belong to the rows of `whole.scored()`. `bands` may be empty.
Html regression_charts(const Part& whole, const std::vector<Target>& targets, std::span<const double> values,
                       std::span<const std::string> names, std::span<const Interval> bands) {
  const Part& part = whole.scored();
  const std::size_t per_target = std::max<std::size_t>(1, names.size());
  const std::size_t central = central_output(names);
  Html charts;
  for (std::size_t target = 0; target < std::min(targets.size(), max_plotted_targets); ++target) {
    std::vector<Point> pairs;
    std::vector<Interval> band;
    for (std::size_t i = target; i < part.truth.size(); i += targets.size()) {
      pairs.push_back({part.truth[i], values[i * per_target + central]});
      if (!bands.empty() && std::isfinite(pairs.back().y)) band.push_back(bands[i]);
    }
    if (band.size() < pairs.size()) band.clear();
    charts += target_charts(targets[target].name, pairs, band);
  }
  if (part.count() < whole.count())
    charts += note(fmt::format("The charts show {} of the {} rows.", part.count(), whole.count()));
  if (per_target == 1 || names[central].empty()) return charts;
  return charts + note("The prediction shown is " + names[central] + ".");
}

/// Empty where the metrics have no such matrix.
Html confusion_of(const Value& metrics, const std::vector<std::string>& classes) {
  const Value* confusion = metrics.find("confusion");
  if (confusion == nullptr || !confusion->is_list()) return {};
  return (classes.size() <= max_matrix_classes ? confusion_matrix : commonest_mistakes)(confusion->items(), classes);
}

Html sections_of_groups(const Results& results, const Dataset& data) {
  const std::string part = headline_part(results.summary);
  Html sections;
  for (const TargetGroup& group : data.preprocessing.groups) {
    const std::vector<std::string> names = names_of(data.preprocessing, group);
    Html content = confusion_of(results.summary.at(part).at("targets").at(names.front()), group.classes);
    const GroupRows rows(data.preprocessing, group, part_named(data, part), results.outputs);
    if (group.task == Task::regression && !rows.decoded.empty())
      content =
          regression_charts(rows.part, alone(data.preprocessing, group).targets, rows.decoded, group.per_target, {});
    if (!content.markup().empty())
      sections += section(fmt::format("Predictions of {} for the {} rows", join(names), part), content);
  }
  return sections;
}

}  // namespace

Html predictions_section(const Results& results, const Model& model, const Dataset& data) {
  const std::string part = headline_part(results.summary);
  const Value& metrics = results.summary.at(part);
  const Preprocessing& preprocessing = data.preprocessing;
  if (audio::settings_of(preprocessing)) return spectrograms_section(results, data);
  if (preprocessing.task == Task::several) return sections_of_groups(results, data);
  Html content = confusion_of(metrics, preprocessing.classes);
  if (!content.markup().empty()) return section(fmt::format("Confusion matrix of the {} rows", part), content);
  if (series::window_of(preprocessing) != nullptr) {
    content = forecast_charts(results, data);
  } else if (preprocessing.task == Task::regression) {
    content = regression_charts(part_named(data, part), preprocessing.targets, results.outputs,
                                model.outputs_per_target, results.band);
  }
  if (const Value* targets = metrics.find("targets")) content += target_table(*targets, preprocessing);
  return content.markup().empty() ? content : section(fmt::format("Predictions for the {} rows", part), content);
}

}  // namespace lamina
