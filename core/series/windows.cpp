#include "series/windows.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/parallel.h"
#include "prepare/encode.h"

namespace lamina::series {
namespace {

using namespace tables;
using Scale = Window::Scale;

/// A target further than so many units from its forecast counts as this far, lest it swamp the loss of all others.
constexpr double farthest_target = 100;

double inverse_or_zero(double x) { return x > 0 ? 1 / x : 0; }

template <class T> std::shared_ptr<const Numbers> shared(std::vector<T> values) {
  return std::make_shared<const Numbers>(std::move(values));
}

/// A matrix that is filled in, in the precision of the samples.
class SampleMatrix {
 public:
  SampleMatrix(std::size_t rows, std::size_t width, bool fp64)
      : floats_(fp64 ? 0 : rows * width), doubles_(fp64 ? rows * width : 0), width_(width) {}

  void set(std::size_t row, std::size_t column, double value) {
    if (doubles_.empty()) {
      floats_[row * width_ + column] = static_cast<float>(value);
    } else {
      doubles_[row * width_ + column] = value;
    }
  }

  Segment finish() {
    return {doubles_.empty() ? shared(std::move(floats_)) : shared(std::move(doubles_)), static_cast<int>(width_)};
  }

 private:
  std::vector<float> floats_;
  std::vector<double> doubles_;
  std::size_t width_;
};

/// For each place, `count` rows from `offset` rows after it.
Segment runs_of(const Segment& rows, std::span<const std::int64_t> places, int offset, int count) {
  Segment runs{rows.numbers, count * rows.width};
  for (const std::int64_t place : places) runs.starts.push_back((place + offset) * rows.width);
  return runs;
}

/// The inputs that depend on a window's own past, and the way back from its outputs. Threads may fill in one sample
/// each.
class ScaledWindows {
 public:
  ScaledWindows(const EncodedRows& rows, const Window& window, std::size_t count)
      : window_(window),
        columns_(rows.targets.columns),
        shifts_(count * columns_),
        factors_(shifts_),
        smoothed_(window.scale == Scale::window ? count : 0, window.horizon * columns_, rows.fp64),
        outputs_{std::vector<double>(shifts_.size() * window.horizon), shifts_, shifts_} {}

  void set(std::size_t sample, std::span<const Past> pasts) {
    std::vector<double> origins(window_.horizon);
    for (std::size_t column = 0; column < columns_; ++column) {
      const Past& past = pasts[column];
      const bool smooths = window_.scale == Scale::window;
      const Past::Spread spread = smooths ? past.window_spread() : past.whole_spread();
      const double unit = smooths ? past.unit() : spread.deviation;
      const std::size_t at = sample * columns_ + column;
      shifts_[at] = spread.mean;
      factors_[at] = inverse_or_zero(spread.deviation + quiet_window_share * unit);
      outputs_.units[at] = unit;
      outputs_.floors[at] = past.floor();
      smooths ? past.smoothing().forecast(window_.preferences[column], origins)
              : void(origins.assign(origins.size(), spread.mean));
      for (int step = 0; step < window_.horizon; ++step) {
        const std::size_t target = step * columns_ + column;
        outputs_.origins[sample * window_.horizon * columns_ + target] = origins[step];
        if (!smooths) continue;
        const double distance = (origins[step] - past.seasonal(step)) * inverse_or_zero(unit);
        smoothed_.set(sample, target, std::clamp(distance, -farthest_smoothed, farthest_smoothed));
      }
    }
  }

  /// The targets that follow `place`, on the scale of the sample's outputs.
  void write_targets(std::size_t sample, std::int64_t place, const TargetRows& rows, SampleMatrix& targets) const {
    const std::size_t width = window_.horizon * columns_;
    const double* truth = rows.values().data() + place * columns_;
    for (std::size_t column = 0; column < columns_; ++column) {
      const double factor = inverse_or_zero(outputs_.units[sample * columns_ + column]);
      for (std::size_t i = column; i < width; i += columns_) {
        const double target = (truth[i] - outputs_.origins[sample * width + i]) * factor;
        targets.set(sample, i, std::clamp(target, -farthest_target, farthest_target));
      }
    }
  }

  /// `values` and `changes` are the windows in their own units.
  void finish(Segment values, Segment changes, Samples& samples) {
    values.shifts = std::move(shifts_);
    values.factors = std::move(factors_);
    samples.inputs.push_back(std::move(values));
    if (window_.scale == Scale::window) {
      changes.shifts.resize(outputs_.units.size());
      for (const double unit : outputs_.units) changes.factors.push_back(inverse_or_zero(unit));
      samples.inputs.push_back(std::move(changes));
      samples.inputs.push_back(smoothed_.finish());
    }
    samples.output_scaling = std::make_shared<const OutputScaling>(std::move(outputs_));
  }

 private:
  const Window& window_;
  std::size_t columns_;
  std::vector<double> shifts_, factors_;
  SampleMatrix smoothed_;
  OutputScaling outputs_;
};

void add_features(const EncodedRows& rows, const Window& window, std::span<const std::int64_t> places,
                  Samples& samples) {
  if (rows.lagged.width > 0) samples.inputs.push_back(runs_of(rows.lagged, places, -window.lags, window.lags));
  if (rows.future.width > 0) {
    std::vector<std::int64_t> padded;
    for (const std::int64_t place : places)
      padded.push_back(place + static_cast<std::int64_t>(rows.series_at(place)) * window.horizon);
    samples.inputs.push_back(runs_of(rows.future, padded, -window.lags, window.lags + window.horizon));
  }
  if (rows.fixed.width > 0) samples.inputs.push_back(runs_of(rows.fixed, places, -1, 1));
  if (rows.cycles.width > 0) samples.inputs.push_back(runs_of(rows.cycles, places, 0, 1));
}

/// A copy of the lagged windows of a global scale, with the targets that `pasts` have.
Segment with_targets(const Segment& lagged, const Preprocessing& preprocessing,
                     std::span<const std::vector<Past>* const> pasts) {
  const auto* bytes = std::get_if<Bytes>(lagged.numbers.get());
  const double divisor = bytes != nullptr ? bytes->divide_by : 1;
  const int lags = window_of(preprocessing)->lags, width = lagged.width / lags;
  std::vector<double> values(pasts.size() * lagged.width);
  for (std::size_t i = 0; i < pasts.size(); ++i) {
    double* window = values.data() + i * lagged.width;
    const Column rows{"", lagged.numbers, lagged.starts[i]};
    rows.for_each(lagged.width, [&](std::int64_t at, double value) { window[at] = value / divisor; });
    for (std::size_t column = 0; column < pasts[i]->size(); ++column) {
      for (std::size_t at = column; const double value : (*pasts[i])[column].values())
        window[std::exchange(at, at + width)] = preprocessing.features[column].scaler.apply(value);
    }
  }
  return {shared(std::move(values)), lagged.width};
}

/// The windows of `Past::values` or `Past::changes`, one after another.
Segment copied_windows(std::span<const std::vector<Past>* const> pasts, int lags,
                       std::span<const double> (Past::*window)() const) {
  const std::size_t columns = pasts.front()->size();
  Segment copy{nullptr, static_cast<int>(lags * columns)};
  std::vector<double> values(pasts.size() * copy.width);
  for (std::size_t i = 0; i < pasts.size(); ++i) {
    copy.starts.push_back(static_cast<std::int64_t>(i) * copy.width);
    for (std::size_t column = 0; column < columns; ++column) {
      for (std::size_t at = i * copy.width + column; const double value : ((*pasts[i])[column].*window)())
        values[std::exchange(at, at + columns)] = value;
    }
  }
  copy.numbers = shared(std::move(values));
  return copy;
}

}  // namespace

InputRole role_of(const Preprocessing& preprocessing, const Feature& feature) {
  const Window& window = *window_of(preprocessing);
  const auto is_in = [&](const std::vector<int>& columns) { return std::ranges::count(columns, feature.column) > 0; };
  if (is_in(preprocessing.target_columns))
    return window.scale == Scale::global ? InputRole::lagged : InputRole::scaled_target;
  if (is_in(window.future_columns)) return InputRole::future;
  return is_in(window.static_columns) ? InputRole::fixed : InputRole::lagged;
}

Preprocessing with_role(Preprocessing preprocessing, InputRole role) {
  std::vector<Feature> features = preprocessing.features;
  std::erase_if(features, [&](const Feature& feature) { return role_of(preprocessing, feature) != role; });
  preprocessing.features = std::move(features);
  return preprocessing;
}

std::vector<InputColumn> window_inputs(const Preprocessing& preprocessing, std::span<const InputColumn> of_row) {
  const Window& window = *window_of(preprocessing);
  const int scaled_rows = window.scale == Scale::window ? 2 * window.lags + window.horizon : window.lags;
  std::vector<InputColumn> all;
  for (const auto& [role, rows] : {std::pair{InputRole::scaled_target, scaled_rows},
                                   {InputRole::lagged, window.lags},
                                   {InputRole::future, window.lags + window.horizon},
                                   {InputRole::fixed, 1}}) {
    for (int row = 0; row < rows; ++row) {
      auto first = of_row.begin();
      for (const Feature& feature : preprocessing.features) {
        if (role_of(preprocessing, feature) == role) all.insert(all.end(), first, first + feature.width());
        first += feature.width();
      }
    }
  }
  all.resize(all.size() + 2 * window.cycles.size());
  return all;
}

TargetRows::TargetRows(const Table& table, const Timeline& timeline, const Preprocessing& preprocessing)
    : columns(preprocessing.target_columns.size()), history(timeline.history) {
  std::vector<double> all(timeline.rows.size() * columns);
  for (std::size_t column = 0; column < columns; ++column) {
    std::size_t at = column;
    table.columns[preprocessing.target_columns[column]].for_each(
        timeline.rows, [&](std::int64_t, double value) { all[std::exchange(at, at + columns)] = value; });
  }
  numbers = shared(std::move(all));
}

std::vector<double> TargetRows::column(std::size_t index) const {
  std::vector<double> own(history.size());
  for (std::int64_t place = 0; place < std::ssize(own); ++place) own[place] = at(place, index);
  return own;
}

void TargetRows::for_each_past(std::span<const std::int64_t> places, const Window& window,
                               const PastVisitor& visit) const {
  const auto start_of = [&](std::size_t i) { return places[i] - history[places[i]]; };
  // The places of one unbroken stretch share a pass through it.
  std::vector<std::size_t> firsts;
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (i == 0 || start_of(i) != start_of(i - 1)) firsts.push_back(i);
  }
  firsts.push_back(places.size());
  parallel_for(std::ssize(firsts) - 1, [&](std::int64_t stretch) {
    std::vector<Past> pasts(columns, Past(window, window.scale == Scale::window));
    std::int64_t place = start_of(firsts[stretch]);
    for (std::size_t i = firsts[stretch]; i < firsts[stretch + 1]; ++i) {
      for (; place < places[i]; ++place) {
        for (std::size_t column = 0; column < columns; ++column) pasts[column].add(at(place, column));
      }
      visit(i, pasts);
    }
  });
}

EncodedRows::EncodedRows(const Table& table, const Timeline& timeline, const Preprocessing& preprocessing, bool fp64)
    : fp64(fp64), targets(table, timeline, preprocessing), times(timeline.rows.size()), ends(timeline.ends) {
  const Window& window = *window_of(preprocessing);
  const Preprocessing one_step = single_step(preprocessing);
  // A row's targets and weight come with any of its features, and the targets themselves are always among those.
  const InputRole own = window.scale == Scale::global ? InputRole::lagged : InputRole::scaled_target;
  const Part with_targets = encode_rows(table, timeline.rows, with_role(one_step, own), fp64);
  scaled_targets = with_targets.samples->targets;
  weights = with_targets.samples->weights;
  const auto encode = [&](InputRole role, const Rows& rows) {
    const Preprocessing some = with_role(one_step, role);
    return some.features.empty() ? Segment() : encode_rows(table, rows, some, fp64).samples->inputs.front();
  };
  lagged = own == InputRole::lagged ? with_targets.samples->inputs.front() : encode(InputRole::lagged, timeline.rows);
  fixed = encode(InputRole::fixed, timeline.rows);

  Rows padded;
  for (auto begin = timeline.rows.begin(); const std::int64_t end : ends) {
    names.push_back(series_name(table, *begin, window));
    if (!window.future_columns.empty()) {
      padded.insert(padded.end(), begin, timeline.rows.begin() + end);
      padded.insert(padded.end(), window.horizon, timeline.rows[end - 1]);
    }
    begin = timeline.rows.begin() + end;
  }
  future = encode(InputRole::future, padded);

  table.columns[window.time_column()].gather(timeline.rows, times.data());
  SampleMatrix waves(times.size(), 2 * window.cycles.size(), fp64);
  for (std::size_t cycle = 0; cycle < window.cycles.size(); ++cycle) {
    for (std::size_t place = 0; place < times.size(); ++place) {
      waves.set(place, 2 * cycle, std::sin(2 * std::numbers::pi * times[place] / window.cycles[cycle]));
      waves.set(place, 2 * cycle + 1, std::cos(2 * std::numbers::pi * times[place] / window.cycles[cycle]));
    }
  }
  cycles = waves.finish();

  if (window.scale != Scale::window) return;
  const std::vector<double>& values = targets.values();
  std::vector<double> differences(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (targets.history[i / targets.columns] >= window.season)
      differences[i] = values[i] - values[i - window.season * targets.columns];
  }
  changes = shared(std::move(differences));
}

std::size_t EncodedRows::series_at(std::int64_t place) const {
  return std::ranges::upper_bound(ends, place) - ends.begin();
}

Samples windows_at(const EncodedRows& rows, const Preprocessing& preprocessing, std::span<const std::int64_t> places,
                   bool labelled) {
  const Window& window = *window_of(preprocessing);
  Samples samples{std::ssize(places)};
  if (window.scale == Scale::global) {
    if (labelled) samples.targets = runs_of(rows.scaled_targets, places, 0, window.horizon);
  } else {
    const auto columns = static_cast<int>(rows.targets.columns);
    ScaledWindows scaled(rows, window, places.size());
    SampleMatrix targets(labelled ? places.size() : 0, preprocessing.targets.size(), rows.fp64);
    rows.targets.for_each_past(places, window, [&](std::size_t sample, std::span<const Past> past) {
      scaled.set(sample, past);
      if (labelled) scaled.write_targets(sample, places[sample], rows.targets, targets);
    });
    scaled.finish(runs_of({rows.targets.numbers, columns}, places, -window.lags, window.lags),
                  runs_of({rows.changes, columns}, places, -window.lags, window.lags), samples);
    if (labelled) samples.targets = targets.finish();
  }
  add_features(rows, window, places, samples);
  for (std::size_t i = 0; !rows.weights.empty() && i < places.size(); ++i)
    samples.weights.push_back(rows.weights[places[i]]);
  return samples;
}

Samples windows_after(const EncodedRows& rows, const Preprocessing& preprocessing, std::span<const std::int64_t> places,
                      std::span<const std::vector<Past>* const> pasts) {
  const Window& window = *window_of(preprocessing);
  Samples samples{std::ssize(places)};
  if (window.scale != Scale::global) {
    ScaledWindows scaled(rows, window, places.size());
    parallel_for(samples.count, [&](std::int64_t sample) { scaled.set(sample, *pasts[sample]); });
    scaled.finish(copied_windows(pasts, window.lags, &Past::values), copied_windows(pasts, window.lags, &Past::changes),
                  samples);
  }
  add_features(rows, window, places, samples);
  if (window.scale == Scale::global)
    samples.inputs.front() = with_targets(samples.inputs.front(), preprocessing, pasts);
  return samples;
}

Preprocessing single_step(Preprocessing preprocessing) {
  Window window = *window_of(preprocessing);
  window.horizon = 1;
  set_window(preprocessing, std::move(window));
  preprocessing.targets.resize(preprocessing.target_columns.size());
  for (std::size_t i = 0; i < preprocessing.targets.size(); ++i)
    preprocessing.targets[i].name = preprocessing.columns[preprocessing.target_columns[i]];
  return preprocessing;
}

}  // namespace lamina::series
