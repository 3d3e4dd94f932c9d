#include "series/forecast.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/ensemble_mean.h"
#include "base/log.h"
#include "prepare/scoring.h"
#include "series/cadence.h"
#include "series/windows.h"
#include "table/text.h"

namespace lamina::series {
namespace {

using namespace tables;

constexpr std::int64_t most_scored_steps = 100;

/// One member's copy of the rows around each origin: [origin][lags + steps][input].
class Feedback {
 public:
  Feedback(const Forecaster& member, std::span<const std::int64_t> origins, int steps)
      : preprocessing_(*member.preprocessing),
        lags_(window_of(preprocessing_)->lags),
        width_(std::ssize(preprocessing_.shape().inputs) / lags_),
        length_((lags_ + steps) * width_) {
    const auto* bytes = std::get_if<Bytes>(member.rows.get());
    const double divisor = bytes != nullptr ? bytes->divide_by : 1;
    for (const std::int64_t origin : origins) {
      const Column rows{"", member.rows, (origin - lags_) * width_};
      rows.for_each(length_, [&](std::int64_t, double value) { values_.push_back(value / divisor); });
    }
  }

  Samples windows_before(int step) const {
    std::vector<double> windows;
    for (auto first = values_.begin(); first != values_.end(); first += length_)
      windows.insert(windows.end(), first + step * width_, first + (step + lags_) * width_);
    return {std::ssize(values_) / length_,
            {{std::make_shared<const Numbers>(std::move(windows)), static_cast<int>(lags_ * width_)}}};
  }

  void set(std::int64_t origin, std::int64_t step, std::int64_t column, double value) {
    values_[origin * length_ + (lags_ + step) * width_ + column] = preprocessing_.features[column].scaler.apply(value);
  }

 private:
  const Preprocessing& preprocessing_;
  std::int64_t lags_, width_, length_;
  std::vector<double> values_;
};

/// The end of each series and the rows to come, as rows of the input.
struct Continuation {
  Rows rows;
  std::vector<double> times;
  std::vector<std::int64_t> origins;
  /// Whether a window takes the other inputs from a row that the file does not have.
  bool runs_out = false;
};

void continue_series(Continuation& all, const Table& table, const Timeline& timeline, std::int64_t begin,
                     std::int64_t end, const Preprocessing& preprocessing, int steps) {
  const Window& window = *window_of(preprocessing);
  const int lags = std::max(window.lags, timeline.least_history);
  std::int64_t last = end - 1;
  while (last >= begin && !has_targets(table, timeline.rows[last], preprocessing)) --last;
  if (const std::int64_t known = last < begin ? 0 : timeline.history[last] + 1; known < lags) {
    const std::string name = series_name(table, timeline.rows[begin], window);
    throw InputError({table.file},
                     fmt::format("The model forecasts from {} without a gap, but {} ends with only {}.",
                                 counted(lags, "row"), name.empty() ? "the series" : in_quotes(name), known));
  }
  const auto time_at = [&](std::int64_t place) {
    return table.columns[window.time_column].number(timeline.rows[place]);
  };
  all.origins.push_back(std::ssize(all.rows) + lags);
  std::int64_t given = last;
  for (int step = 1 - lags; step <= steps; ++step) {
    const std::int64_t place = last + step;
    if (step > 0 && place == given + 1 && place < end &&
        (window.ignores_gaps || std::abs(steps_in({time_at(given), time_at(place)}, window.cadence) - 1) < 0.5)) {
      ++given;
    }
    all.rows.push_back(timeline.rows[std::min(place, given)]);
    all.times.push_back(place <= given ? time_at(place)
                                       : time_after(time_at(given), static_cast<int>(place - given), window.cadence));
  }
  all.runs_out |= given - last < (steps - 1) / window.horizon * window.horizon;
}

Table continued_table(const Table& table, const Continuation& continuation, int time_column) {
  Table result{table.file, std::ssize(continuation.rows)};
  for (const Column& column : table.columns) {
    Column& copy = result.columns.emplace_back(Column{column.name});
    if (column.words) {
      Words words{column.words->distinct, {}};
      for (const std::int64_t row : continuation.rows) words.codes.push_back(column.words->codes[row]);
      copy.words = std::make_shared<const Words>(std::move(words));
    } else if (column.numbers) {
      std::vector<double> numbers(result.rows);
      column.gather(continuation.rows, numbers.data());
      copy.numbers = std::make_shared<const Numbers>(std::move(numbers));
    }
  }
  result.columns[time_column].numbers = std::make_shared<const Numbers>(continuation.times);
  return result;
}

void warn_of_held_inputs(const Preprocessing& preprocessing) {
  std::vector<std::string> names;
  for (const Feature& feature : std::span(preprocessing.features).subspan(preprocessing.target_columns.size())) {
    if (feature.column != window_of(preprocessing)->time_column &&
        feature.column != window_of(preprocessing)->group_column)
      names.push_back(preprocessing.columns[feature.column]);
  }
  if (names.empty()) return;
  warn(
      fmt::format("The forecast needs future values of {}, and holds them at the last that the file has. To give "
                  "them, add rows with an empty target.",
                  some_of(names, 10)));
}

std::vector<OutputColumn> key_columns(const Table& table, const Continuation& continuation,
                                      const Preprocessing& preprocessing, int steps) {
  const Window& window = *window_of(preprocessing);
  const bool with_clock = std::ranges::any_of(continuation.times, [](double time) { return time != std::floor(time); });
  OutputColumn names, times{preprocessing.columns[window.time_column]};
  for (const std::int64_t origin : continuation.origins) {
    for (const double time : std::span(continuation.times).subspan(origin, steps)) {
      names.texts.push_back(series_name(table, continuation.rows[origin], window));
      const std::string text = time_text(time, window.has_dates, with_clock);
      window.has_dates ? times.texts.push_back(text) : times.numbers.push_back(std::stod(text));
    }
  }
  if (window.group_column < 0) return {times};
  names.name = preprocessing.columns[window.group_column];
  return {names, times};
}

/// Forecasts `steps` rows from each of the places `origins` on, and feeds each forecast back in place of the targets.
/// The other inputs are those of the rows. Returns [origin][step][target column][output of `per_target`].
std::vector<double> closed_loop(std::span<const Forecaster> members, std::span<const std::string> per_target,
                                std::span<const std::int64_t> origins, int steps) {
  const int horizon = window_of(*members.front().preprocessing)->horizon;
  const std::int64_t each = std::max<std::int64_t>(1, std::ssize(per_target));
  const std::int64_t row_width = each * std::ssize(members.front().preprocessing->target_columns);
  const auto central = static_cast<std::int64_t>(central_output(per_target));
  std::vector<Feedback> feedback;
  for (const Forecaster& member : members) feedback.emplace_back(member, origins, steps);
  std::vector<double> forecast(origins.size() * steps * row_width);
  for (int first = 0; first < steps; first += horizon) {
    EnsembleMean sum(origins.size());
    for (std::size_t m = 0; m < members.size(); ++m)
      sum.add(members[m].predict(feedback[m].windows_before(first)), members[m].ensemble_weight);
    const std::vector<double>& mean = sum.finish();
    for (std::int64_t i = 0; i < std::ssize(mean); ++i) {
      const std::int64_t origin = i / row_width / horizon, step = first + i / row_width % horizon;
      if (step >= steps) continue;
      forecast[(origin * steps + step) * row_width + i % row_width] = mean[i];
      if (i % each != central) continue;
      for (Feedback& rows : feedback) rows.set(origin, step, i % row_width / each, mean[i]);
    }
  }
  return forecast;
}

}  // namespace

ClosedLoop score_closed_loop(Forecaster model, std::span<const std::string> per_target, const Part& part) {
  model.rows = part.samples->inputs.front().numbers;
  const auto steps = static_cast<int>(std::min(details_of(part)->first_run, most_scored_steps));
  std::vector<double> values = closed_loop({&model, 1}, per_target, {details_of(part)->places.data(), 1}, steps);
  const Preprocessing one_step = single_step(*model.preprocessing);
  Part actual;
  for (int step = 0; step < steps; ++step) {
    const auto first = part.truth.begin() + step * std::ssize(model.preprocessing->targets);
    actual.truth.insert(actual.truth.end(), first, first + std::ssize(one_step.targets));
  }
  Value metrics = decoded_metrics(values, per_target, actual, one_step);
  metrics.set("steps", steps);
  return {std::move(values), std::move(metrics)};
}

std::vector<OutputColumn> forecast_table(InputFile& file, std::vector<Forecaster> members,
                                         std::span<const std::string> per_target, int steps, bool fp64) {
  const Preprocessing& preprocessing = *members.front().preprocessing;
  const Table table = file.aligned(preprocessing);
  const Timeline& timeline = timeline_of(file.layout());
  check_size(table.file + ", once continued", static_cast<double>(timeline.ends.size()) * steps,
             static_cast<double>(table.columns.size()), 4 * sizeof(double));
  Continuation continuation;
  for (std::int64_t begin = 0; const std::int64_t end : timeline.ends)
    continue_series(continuation, table, timeline, std::exchange(begin, end), end, preprocessing, steps);
  if (continuation.runs_out) warn_of_held_inputs(preprocessing);

  Timeline in_order;
  in_order.rows.resize(continuation.rows.size());
  std::iota(in_order.rows.begin(), in_order.rows.end(), 0);
  for (Forecaster& member : members) {
    const Table continued =
        continued_table(file.aligned(*member.preprocessing), continuation, window_of(preprocessing)->time_column);
    member.rows = Windows(continued, in_order, *member.preprocessing, fp64).numbers();
  }
  const std::vector<double> forecast = closed_loop(members, per_target, continuation.origins, steps);
  if (!std::ranges::all_of(forecast, [](double value) { return std::isfinite(value); }))
    throw RunError(fmt::format("The forecast grows without bound. Ask for fewer {}.", option_name("steps")));

  std::vector<OutputColumn> columns = key_columns(table, continuation, preprocessing, steps);
  const std::vector<std::string> names = output_names(single_step(preprocessing), per_target);
  for (std::size_t j = 0; j < names.size(); ++j) {
    columns.push_back({names[j]});
    for (std::size_t i = j; i < forecast.size(); i += names.size()) columns.back().numbers.push_back(forecast[i]);
  }
  return columns;
}

}  // namespace lamina::series
