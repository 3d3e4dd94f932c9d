#include "export/forecast.h"

#include <cmath>
#include <numbers>

#include "export/raw_inputs.h"
#include "export/scaling.h"
#include "export/smoothing.h"
#include "series/windows.h"

namespace lamina {
namespace {

using series::InputRole;
using Type = Graph::Type;

/// What `series::Past` and the scaling of a window make of one target's past. Each is a single column.
struct ScaledTarget {
  /// The rows of the input that this target adds, in the order of `series/windows.h`.
  std::vector<Tensor> inputs;
  Tensor origins, unit, floor;
};

Tensor mean_of(Tensor column) { return column.column_sums() / (column * 0 + 1).column_sums(); }

Tensor deviation_of(Tensor column) {
  const Tensor distance = column - mean_of(column);
  return mean_of(distance * distance).op("Sqrt");
}

Tensor inverse_or_zero(Tensor x) { return (x * -1).below(0) / x.op("Max", 1e-300); }

ScaledTarget scale_target(Tensor past, const Window& window, std::size_t column) {
  const bool smooths = window.scale == Window::Scale::window;
  const Tensor values = past.rows(-window.lags, Tensor::to_end), latest = past.rows_at({-1});
  const Tensor spread = (smooths ? values : past) - latest;
  const Tensor mean = mean_of(spread) + latest, deviation = deviation_of(spread);
  const Tensor floor = past.op("ReduceMin").below(0) * -1e300;
  const auto levels = [&](Tensor unit) {
    return (values - mean) * inverse_or_zero(deviation + unit * series::quiet_window_share);
  };
  if (!smooths) return {{levels(deviation)}, mean.rows_at(std::vector<double>(window.horizon)), deviation, floor};

  const Tensor index = row_numbers(past), count = index.rows_at({-1}) + 1;
  const Tensor has_change = index.below(window.season) * -1 + 1;
  const Tensor changes = (past - delayed(past, window.season, 1)) * has_change;
  const Tensor weights = ((count - 1 - index) * std::log(series::change_memory(window))).op("Exp") * has_change;
  const auto mean_change = [&](Tensor by) {
    return (changes.op("Abs") * by).column_sums() * inverse_or_zero(by.column_sums());
  };
  const Tensor usual =
      mean_change(weights) * (1 - series::long_run_share) + mean_change(has_change) * series::long_run_share;
  const Tensor least_share = count.below(window.season + 1).op("Max", series::least_unit_share);
  const Tensor unit = usual.op("Max", deviation * least_share);

  std::vector<double> places;
  for (int step = 0; step < window.horizon; ++step) places.push_back(step % window.season - window.season);
  const Tensor is_short = count.below(window.season);
  const Tensor padded = joined({latest.rows_at(std::vector<double>(window.season)), past}, 0);
  const Tensor seasonal = is_short * latest - (is_short - 1) * padded.rows_at(places);
  const Tensor smoothed = trace_smoothing(past, window, window.preferences[column]);
  const Tensor distance = ((smoothed - seasonal) * inverse_or_zero(unit))
                              .op("Max", -series::farthest_smoothed)
                              .op("Min", series::farthest_smoothed);
  return {{levels(unit), changes.rows(-window.lags, Tensor::to_end) * inverse_or_zero(unit), distance},
          smoothed,
          unit,
          floor};
}

}  // namespace

ForecastTracer::ForecastTracer(Graph& graph, RawInputs& inputs, const ModelFile& file)
    : graph_(graph), inputs_(inputs) {
  for (const TrainedModel& member : file.members) {
    const Window& window = *series::window_of(member.preprocessing);
    if (!window.future_columns.empty() || !window.cycles.empty()) rows_to_come_ = window.horizon;
    if (!window.cycles.empty() && times_ < 0)
      times_ = graph.input("times", Type::float64, {member.preprocessing.columns[window.time_column()]});
  }
}

int ForecastTracer::trace(const TrainedModel& member) {
  const Preprocessing& preprocessing = member.preprocessing;
  const Window& window = *series::window_of(preprocessing);
  const double origin = rows_to_come_ > 0 ? -rows_to_come_ : Tensor::to_end;
  std::vector<Tensor> inputs;
  const auto add_input = [&](Tensor rows) { inputs.push_back(rows.cast(Type::float32).reshaped(1, -1)); };

  std::vector<ScaledTarget> targets;
  const auto of_targets = [&](const auto& get) {
    std::vector<Tensor> columns;
    for (const ScaledTarget& target : targets) columns.push_back(get(target));
    return joined(columns, 1);
  };
  if (window.scale != Window::Scale::global) {
    const Tensor all{&graph_, inputs_.encode(series::with_role(preprocessing, InputRole::scaled_target))};
    const Tensor past = all.rows(0, origin).cast(Type::float64);
    for (std::size_t column = 0; column < preprocessing.target_columns.size(); ++column)
      targets.push_back(scale_target(past.columns({static_cast<double>(column)}), window, column));
    for (std::size_t i = 0; i < targets.front().inputs.size(); ++i)
      add_input(of_targets([&](const ScaledTarget& target) { return target.inputs[i]; }));
  }
  for (const InputRole role : {InputRole::lagged, InputRole::future, InputRole::fixed}) {
    const Preprocessing some = series::with_role(preprocessing, role);
    if (some.features.empty()) continue;
    const int rows = role == InputRole::fixed ? 1 : window.lags;
    add_input(Tensor{&graph_, inputs_.encode(some)}.rows(-rows_to_come_ - rows,
                                                         role == InputRole::future ? Tensor::to_end : origin));
  }
  for (const double period : window.cycles) {
    // Runtimes have the sine in float64, but not all of them the cosine.
    const Tensor angle = Tensor{&graph_, times_}.rows_at({origin}) * (2 * std::numbers::pi / period);
    add_input((angle + angle.constant({0, std::numbers::pi / 2})).op("Sin"));
  }

  const int outputs = trace_model(*member.model, member.weights, graph_, joined(inputs, 1).value);
  const std::size_t each = member.model->output_width() / preprocessing.targets.size();
  std::vector<Scaler> scalers;
  for (const Target& target : preprocessing.targets) scalers.insert(scalers.end(), each, target.scaler);
  const Tensor forecast = Tensor{&graph_, trace_unscaling(graph_, outputs, scalers)}.reshaped(window.horizon, -1);
  if (targets.empty()) return forecast.value;
  std::vector<double> columns;
  for (int column = 0; column < std::ssize(targets); ++column) columns.insert(columns.end(), each, column);
  const auto by_output = [&](Tensor ScaledTarget::*field) { return of_targets(std::mem_fn(field)).columns(columns); };
  const Tensor values =
      by_output(&ScaledTarget::origins) + by_output(&ScaledTarget::unit) * forecast.cast(Type::float64);
  return values.op("Max", by_output(&ScaledTarget::floor)).cast(Type::float32).value;
}

}  // namespace lamina
