#include "series/forecast.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "prepare/align.h"
#include "prepare/scoring.h"
#include "series/continuation.h"
#include "series/intervals.h"
#include "series/time_column.h"
#include "table/cells.h"
#include "table/text.h"

namespace lamina::series {
namespace {

using namespace tables;

/// Turns a time such as 0.30000000000000004 into 0.3, unless its last digits are needed to tell the steps apart.
double without_rounding_noise(double time, double step) {
  const double rounded = std::stod(time_text(time, false));
  return std::abs(rounded - time) < 1e-3 * step ? rounded : time;
}

/// A file's series, continued. It tells the user wherever a forecast has less to go on than it should.
class ForecastInput {
 public:
  ForecastInput(InputFile& file, const Preprocessing& preprocessing, int steps)
      : preprocessing_(preprocessing),
        window_(*window_of(preprocessing)),
        table_(file.aligned(preprocessing)),
        lags_(timeline_of(file.layout()).needed_history(window_)),
        steps_(steps),
        all_(continued(timeline_of(file.layout()))) {
    warn_of_short_pasts();
    warn_of_inputs();
  }

  const Continuation& continuation() const { return all_; }
  bool suits_network(const Continuation::Series& series) const { return series.past >= lags_; }

  /// The columns of the group and of the time.
  std::vector<OutputColumn> key_columns() const {
    std::vector<OutputColumn> columns;
    for (const int column : window_.group_columns) {
      const Words& words = *table_.columns[column].words;
      OutputColumn& names = columns.emplace_back(OutputColumn{preprocessing_.columns[column]});
      for (const Continuation::Series& series : all_.series)
        names.texts.insert(names.texts.end(), steps_, words.distinct[words.codes[all_.rows[series.origin]]]);
    }
    const std::size_t first = columns.size();
    for (const int column : window_.time_columns) columns.push_back({preprocessing_.columns[column]});
    const bool with_clock = std::ranges::any_of(all_.times, [](double time) { return time != std::floor(time); });
    for (const Continuation::Series& series : all_.series) {
      for (std::int64_t place = series.origin; place < series.origin + steps_; ++place) {
        if (!window_.has_dates) {
          columns[first].numbers.push_back(without_rounding_noise(all_.times[place], window_.cadence.step));
          continue;
        }
        // Some writers leave out a time of day or a fraction that is 0, so the last row alone may not show the form.
        const std::int64_t before = std::min<std::int64_t>(series.past, 3);
        Rows examples(all_.rows.begin() + series.origin - before, all_.rows.begin() + series.origin);
        examples.push_back(all_.rows[place]);
        std::vector<std::string> cells = write_like(all_.times[place], table_.columns[window_.time_column()], examples);
        if (cells.empty()) cells = {time_text(all_.times[place], true, with_clock)};
        cells.resize(window_.time_columns.size());
        for (std::size_t i = 0; i < cells.size(); ++i) columns[first + i].texts.push_back(std::move(cells[i]));
      }
    }
    return columns;
  }

 private:
  Continuation continued(const Timeline& timeline) const {
    const int rows = (steps_ + window_.horizon - 1) / window_.horizon * window_.horizon;
    check_size(table_.file + ", once continued", static_cast<double>(timeline.ends.size()) * rows,
               static_cast<double>(table_.columns.size()), 4 * sizeof(double));
    return {table_, timeline, preprocessing_, lags_, rows};
  }

  /// "'a' and 'b'", or "the series" where there is one without a name. Empty where it holds for none.
  template <class Holds> std::string series_where(const Holds& holds) const {
    std::vector<std::string> names;
    for (const Continuation::Series& series : all_.series) {
      if (holds(series)) names.push_back(series_name(table_, all_.rows[series.origin], window_));
    }
    return names.empty() ? "" : window_.group_columns.empty() ? "the series" : some_of(names, 10);
  }

  void warn_of_short_pasts() const {
    if (std::ranges::all_of(all_.series, [](const auto& series) { return series.past == 0; }))
      throw InputError({table_.file}, "No row has a target, so there is no past to forecast from.");
    if (const std::string names = series_where([](const auto& series) { return series.filled > 0; }); !names.empty())
      warn(fmt::format("{}: There is a gap in the last rows of {}, which is filled in from the rows around it.",
                       table_.file, names));
    const auto is_short = [&](const auto& series) { return series.past > 0 && !suits_network(series); };
    if (const std::string names = series_where(is_short); !names.empty()) {
      warn(
          fmt::format("{}: The network needs {}, and there are fewer at the end of {}. The forecast there is by "
                      "exponential smoothing alone.",
                      table_.file, counted(lags_, "row"), names));
    }
    if (const std::string names = series_where([](const auto& series) { return series.past == 0; }); !names.empty())
      warn(fmt::format("{}: No row of {} has a target, so the forecast there is left empty.", table_.file, names));
  }

  void warn_of_inputs() const {
    Rows given;
    std::int64_t fewest_given = steps_;
    for (const Continuation::Series& series : all_.series) {
      const auto first = all_.rows.begin() + series.origin;
      given.insert(given.end(), first, first + std::min<std::int64_t>(series.given, steps_));
      if (suits_network(series)) fewest_given = std::min(fewest_given, series.given);
    }
    Preprocessing known_ahead = preprocessing_;
    known_ahead.features.clear();
    std::vector<std::string> held, ignored;
    for (const Feature& feature : std::span(preprocessing_.features).subspan(preprocessing_.target_columns.size())) {
      const InputRole role = role_of(preprocessing_, feature);
      if (role == InputRole::fixed || window_.is_time(feature.column) || window_.is_group(feature.column)) continue;
      const std::string& name = preprocessing_.columns[feature.column];
      // A lagged column is needed for the rows that are fed back, which are all but those of the last horizon.
      const int needed = role == InputRole::future ? steps_ : (steps_ - 1) / window_.horizon * window_.horizon;
      if (fewest_given < needed) held.push_back(name);
      const auto has_value = [&](std::int64_t row) { return !is_missing_at(table_.columns[feature.column], row); };
      if (role == InputRole::lagged && std::ranges::any_of(given, has_value)) ignored.push_back(name);
      if (role == InputRole::future) known_ahead.features.push_back(feature);
    }
    if (!held.empty()) {
      warn(
          fmt::format("The forecast needs future values of {}, and holds them at the last that the file has. To give "
                      "them, add rows with an empty target.",
                      some_of(held, 10)));
    }
    if (!ignored.empty()) {
      warn(
          fmt::format("{}: The rows to come have values of {}, but each is ignored in its own row's forecast, since "
                      "the model sees only the past of that column. List what is known ahead in data.future, and "
                      "train again.",
                      table_.file, some_of(ignored, 10)));
    }
    Novelties novelties;
    novelties.add(table_, given, known_ahead);
    novelties.report();
  }

  const Preprocessing& preprocessing_;
  const Window& window_;
  Table table_;
  int lags_, steps_;
  Continuation all_;
};

/// The errors of an ensemble are taken to be the mean of its members'.
class Spread {
 public:
  explicit Spread(std::span<const Forecaster> members) : members_(members) {
    columns_ = members.front().preprocessing->target_columns.size();
    for (const Forecaster& member : members) {
      profiles_.push_back(member.errors.is_null() ? ErrorProfile(columns_) : ErrorProfile(member.errors, columns_));
      total_weight_ += member.ensemble_weight;
    }
  }

  /// How far from the forecast this share of the values lies.
  double reach(const Forecast& forecast, std::size_t column, int step, double share) const {
    return mean(
        [&](std::size_t m) { return forecast.units[m * columns_ + column] * profiles_[m].bound(column, step, share); });
  }

  /// How much larger the errors are at `step` than at the earlier one.
  double growth(std::size_t column, int earlier, int step) const {
    return mean([&](std::size_t m) { return profiles_[m].width(column, step) / profiles_[m].width(column, earlier); });
  }

 private:
  template <class Term> double mean(const Term& term) const {
    double sum = 0;
    for (std::size_t m = 0; m < members_.size(); ++m) sum += members_[m].ensemble_weight * term(m);
    return sum / total_weight_;
  }

  std::span<const Forecaster> members_;
  std::size_t columns_;
  std::vector<ErrorProfile> profiles_;
  double total_weight_ = 0;
};

/// Past its horizon, a network takes its own forecasts for the truth, so its quantiles leave out their errors. Instead
/// they keep their distances of the first horizon, times the growth of the errors since.
void widen_quantiles(Forecast& forecast, const Spread& spread, std::span<const std::string> per_target, int horizon) {
  const std::size_t columns = forecast.floors.size(), each = per_target.size(), central = central_output(per_target);
  for (std::size_t i = horizon * columns; i < forecast.steps * columns; ++i) {
    const auto step = static_cast<int>(i / columns);
    const double* first = forecast.values.data() + i % (horizon * columns) * each;
    double* own = forecast.values.data() + i * each;
    const double centre = own[central], floor = std::min(centre, forecast.floors[i % columns]);
    const double growth = spread.growth(i % columns, step % horizon, step);
    for (std::size_t q = 0; q < each; ++q) own[q] = std::max(centre + (first[q] - first[central]) * growth, floor);
  }
}

/// The forecast of a past that is too short for the network.
Forecast smoothed_forecast(const Continuation& all, const Continuation::Series& series,
                           std::span<const Forecaster> members, std::span<const std::string> per_target,
                           const Spread& spread, int steps) {
  const Window& window = *window_of(*members.front().preprocessing);
  const std::size_t columns = all.targets.size(), each = outputs_for_each(per_target);
  Forecast forecast{series.origin, steps, std::vector<double>(steps * columns * each, NAN),
                    std::vector<double>(members.size() * columns), std::vector<double>(columns)};
  for (std::size_t column = 0; series.past > 0 && column < columns; ++column) {
    const std::span known = std::span(all.targets[column]).subspan(series.origin - series.past, series.past);
    Past past(window, false);
    for (const double value : known) past.add(value);
    // A single value says nothing of its spread, which may well be as large as the value.
    for (std::size_t m = 0; m < members.size(); ++m)
      forecast.units[m * columns + column] = known.size() > 1 ? past.unit() : std::abs(known[0]);
    forecast.floors[column] = past.floor();
    std::vector<double> values(steps);
    const std::span<const double> none;
    Smoothing(known, window.season).forecast(window.preferences.empty() ? none : window.preferences[column], values);
    for (std::size_t i = 0; i < steps * each; ++i) {
      const bool is_quantile = !per_target.empty() && per_target[i % each].starts_with('q');
      const double level = is_quantile ? parse_number(per_target[i % each].substr(1), '.').value_or(0.5) : 0.5;
      const double share = std::min(std::abs(2 * level - 1), 1.0);
      const double reach = share > 0 ? spread.reach(forecast, column, static_cast<int>(i / each), share) : 0;
      forecast.values[(i / each * columns + column) * each + i % each] =
          std::max(values[i / each] + std::copysign(reach, level - 0.5), past.floor());
    }
  }
  return forecast;
}

void add_intervals(std::vector<OutputColumn>& table, std::span<const Forecast> forecasts, const Spread& spread,
                   const Preprocessing& one_step, std::span<const std::string> per_target, double share) {
  const std::size_t columns = one_step.targets.size(), each = outputs_for_each(per_target);
  for (std::size_t column = 0; column < columns; ++column) {
    const std::string suffix = columns > 1 ? "_" + one_step.targets[column].name : "";
    OutputColumn lower{"lower" + suffix}, upper{"upper" + suffix};
    for (const Forecast& forecast : forecasts) {
      for (int step = 0; step < forecast.steps; ++step) {
        const double value = forecast.values[(step * columns + column) * each + central_output(per_target)];
        const double reach = spread.reach(forecast, column, step, share);
        lower.numbers.push_back(forecast.lower_bound(column, value, reach));
        upper.numbers.push_back(value + reach);
      }
    }
    table.insert(table.end(), {std::move(lower), std::move(upper)});
  }
}

}  // namespace

std::vector<OutputColumn> forecast_table(InputFile& file, std::vector<Forecaster> members,
                                         std::span<const std::string> per_target, int steps, bool fp64,
                                         double interval) {
  const Preprocessing& preprocessing = *members.front().preprocessing;
  const int horizon = window_of(preprocessing)->horizon;
  const bool knows_errors = !members.front().errors.is_null();
  if (interval > 0 && !knows_errors)
    throw InputError(option_name("interval") +
                     " needs the model's errors, which release 1.0.0 did not store. Train it again.");
  const ForecastInput input(file, preprocessing, steps);
  const Continuation& all = input.continuation();
  for (Forecaster& member : members) {
    const Table table = all.table_from(file.aligned(*member.preprocessing), *member.preprocessing);
    member.rows = std::make_shared<const EncodedRows>(table, all.timeline, *member.preprocessing, fp64);
  }

  std::vector<Forecast> forecasts;
  for (const Continuation::Series& series : all.series) {
    if (input.suits_network(series)) forecasts.push_back({series.origin, steps});
  }
  run_closed_loop(members, per_target, forecasts);
  const Spread spread(members);
  const bool widens = per_target.size() > 1 && steps > horizon;
  if (widens && !knows_errors)
    warn(fmt::format(
        "Past the horizon of {}, this model's quantiles lie too close together. Train it again to have them widen.",
        horizon));
  for (Forecast& forecast : forecasts) {
    if (widens && knows_errors) widen_quantiles(forecast, spread, per_target, horizon);
    if (!std::ranges::all_of(forecast.values, [](double value) { return std::isfinite(value); }))
      throw RunError(fmt::format("The forecast grows without bound. Ask for fewer {}.", option_name("steps")));
  }
  for (const Continuation::Series& series : all.series) {
    if (!input.suits_network(series))
      forecasts.push_back(smoothed_forecast(all, series, members, per_target, spread, steps));
  }
  std::ranges::sort(forecasts, {}, &Forecast::place);

  std::vector<OutputColumn> columns = input.key_columns();
  const Preprocessing one_step = single_step(preprocessing);
  const std::vector<std::string> names = output_names(one_step, per_target);
  for (std::size_t j = 0; j < names.size(); ++j) {
    OutputColumn& column = columns.emplace_back(OutputColumn{names[j]});
    for (const Forecast& forecast : forecasts) {
      for (std::size_t i = j; i < forecast.values.size(); i += names.size())
        column.numbers.push_back(forecast.values[i]);
    }
  }
  if (interval > 0) add_intervals(columns, forecasts, spread, one_step, per_target, interval);
  return columns;
}

}  // namespace lamina::series
