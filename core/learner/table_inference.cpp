#include "learner/table_inference.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "audio/sound_kind.h"
#include "base/log.h"
#include "prepare/reconstruction.h"
#include "series/forecast.h"
#include "series/series_kind.h"
#include "train/decisions.h"
#include "train/intervals.h"

namespace lamina {
namespace {

void refuse_layer(const LoadedModel& model, const std::string& option) {
  if (!model.model().hidden_names.empty())
    throw InputError(fmt::format("{} does not go with {}.", option_name("layer"), option));
}

void check_share(double share) {
  if (share == 0 || (share > 0 && share < 1)) return;
  throw InputError(
      fmt::format("{} must be a share above 0 and below 1, such as 0.8, but is {}.", option_name("interval"), share));
}

Intervals intervals_of(const LoadedModel& model, double share) {
  const std::string option = option_name("interval");
  refuse_layer(model, option);
  if (reconstructs(model.preprocessing())) throw InputError(option + " does not go with a reconstruction.");
  if (series::window_of(model.preprocessing()) != nullptr)
    throw InputError(
        fmt::format("For a time series, {} bounds a forecast, and needs {}.", option, option_name("steps")));
  if (model.preprocessing().task == Task::several)
    throw InputError(option + " needs a model with one loss. In a list of losses, Quantile gives bounds.");
  if (model.preprocessing().task != Task::regression)
    throw InputError(option + " is for a regression. A classifier's probabilities say how sure it is.");
  if (model.file().intervals.is_null()) {
    throw InputError(option +
                     " needs the errors on held-out rows, and this model has none. It was trained without "
                     "validation rows, or by release 1.0.0. Train it again with some.");
  }
  Intervals intervals(model.model(), model.file().intervals);
  if (share <= intervals.largest_share()) return intervals;
  throw InputError(
      fmt::format("{} is {}, but the model's {} held-out rows can show a share of at most {:.4g}. Hold out more "
                  "with data.validation, or all with sweep.folds.",
                  option, share, intervals.held_out_rows(), std::floor(intervals.largest_share() * 1e4) / 1e4));
}

void add_bounds(std::vector<OutputColumn>& columns, std::span<const Interval> bounds,
                const std::vector<Target>& targets) {
  for (std::size_t target = 0; target < targets.size(); ++target) {
    const std::string suffix = targets.size() > 1 ? "_" + targets[target].name : "";
    OutputColumn lower{"lower" + suffix}, upper{"upper" + suffix};
    for (std::size_t i = target; i < bounds.size(); i += targets.size()) {
      lower.numbers.push_back(bounds[i].lower);
      upper.numbers.push_back(bounds[i].upper);
    }
    columns.insert(columns.end(), {std::move(lower), std::move(upper)});
  }
}

Inference run_piece(LoadedModel& model, InputFile& file, const TableRequest& request) {
  const auto encode = [&](const Preprocessing& own) { return file.encode(own, model.file().fp64); };
  return model.run(encode, request.input, file.first_row());
}

std::vector<OutputColumn> columns_of(const LoadedModel& model, const InputFile& file, const Inference& inference) {
  const auto& [part, decoded, losses] = inference;
  if (const auto& names = model.model().hidden_names; !names.empty()) return file.plain_results(part, decoded, names);
  return file.results(part, decoded, model.model().outputs_per_target, losses, model.preprocessing());
}

}  // namespace

InputFile open_table(const LoadedModel& model, const TableRequest& table, Reading reading) {
  if (audio::settings_of(model.preprocessing()) != nullptr)
    throw InputError("This is a model of sound, not of a table.");
  Value files = table.input;
  if (!table.targets.empty()) files = Value::map({{"inputs", files}, {"targets", table.targets}});
  const bool labelled = reading == Reading::labelled || reading == Reading::labelled_whole;
  InputRequest request{files, data_settings(table.settings), table.keep, labelled};
  request.tables = table.tables;
  request.may_stream = reading == Reading::labelled || reading == Reading::unlabelled;
  for (const TrainedModel& member : model.file().members) {
    if (const Window* window = series::window_of(member.preprocessing))
      request.lags = std::max(request.lags, window->lags);
    request.inputs = std::max(request.inputs, member.model->input_width());
    request.outputs = std::max(request.outputs, member.model->output_width());
  }
  return {std::move(request), model.preprocessing()};
}

void predict_table(LoadedModel& model, const TableRequest& request, const ColumnSink& sink, double interval) {
  check_share(interval);
  const std::optional<Intervals> intervals = interval > 0 ? std::optional(intervals_of(model, interval)) : std::nullopt;
  InputFile file = open_table(model, request, Reading::unlabelled);
  do {
    const Inference inference = run_piece(model, file, request);
    std::vector<OutputColumn> columns = columns_of(model, file, inference);
    if (intervals)
      add_bounds(columns, intervals->of({inference.part, inference.decoded}, interval), model.preprocessing().targets);
    sink(file.with_kept(std::move(columns)), !file.is_streamed());
  } while (file.next_piece());
}

Value evaluate_table(LoadedModel& model, const TableRequest& request, const ColumnSink& sink) {
  InputFile file = open_table(model, request, Reading::labelled);
  if (const std::string text = common_positive_warning(model.preprocessing()); !text.empty()) warn(text);
  PiecewiseMetrics of_pieces(model);
  Value result;
  std::int64_t rows = 0;
  std::int64_t rows_left_out = 0;
  do {
    const Inference inference = run_piece(model, file, request);
    if (sink) sink(file.with_kept(columns_of(model, file, inference)), !file.is_streamed());
    if (file.is_streamed()) {
      of_pieces.add(inference);
    } else {
      result = model.metrics(inference);
    }
    rows += inference.part.count();
    rows_left_out += file.rows_left_out();
  } while (file.next_piece());
  if (file.is_streamed()) result = of_pieces.metrics();
  const std::vector<std::string>& classes = model.preprocessing().classes;
  if (!classes.empty()) result.set("classes", value_list(classes));
  add_decision(result, model.preprocessing());
  result.set("rows", rows);
  result.set("rows_without_target", rows_left_out);
  return result;
}

std::vector<OutputColumn> forecast_table(LoadedModel& model, const TableRequest& request, int steps, double interval) {
  check_share(interval);
  const std::string option = option_name("steps");
  refuse_layer(model, option);
  if (series::window_of(model.preprocessing()) == nullptr)
    throw InputError(option + " needs a model of a time series, trained with data.window.");
  if (!request.keep.empty()) {
    throw InputError(
        fmt::format("{} does not go with {}, whose rows are not those of the input.", option_name("keep"), option));
  }
  if (steps < 1 || steps > most_forecast_steps) {
    throw InputError(
        fmt::format("{} must be a whole number from 1 to {}, but is '{}'.", option, most_forecast_steps, steps));
  }
  std::vector<series::Forecaster> members;
  for (const TrainedModel& member : model.file().members) {
    members.push_back({&member.preprocessing, [&model, i = members.size()](const Samples& samples) {
                         return model.predict(i, samples).outputs;
                       }});
    members.back().ensemble_weight = member.ensemble_weight;
    members.back().errors = member.forecast_errors;
  }
  InputFile file = open_table(model, request, Reading::unlabelled);
  return series::forecast_table(file, members, model.model().outputs_per_target, steps, model.file().fp64, interval);
}

}  // namespace lamina
