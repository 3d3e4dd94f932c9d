#include "learner/table_inference.h"

#include <fmt/core.h>

#include <algorithm>

#include "audio/sound_kind.h"
#include "base/log.h"
#include "series/forecast.h"
#include "series/series_kind.h"

namespace lamina {
namespace {

InputFile open_table(const LoadedModel& model, const TableRequest& table, bool labelled) {
  if (audio::settings_of(model.preprocessing()) != nullptr)
    throw InputError("This is a model of sound, not of a table.");
  Value files = table.input;
  if (!table.targets.empty()) files = Value::map({{"inputs", files}, {"targets", table.targets}});
  InputRequest request{files, data_settings(table.settings), table.keep, labelled};
  request.tables = table.tables;
  for (const TrainedModel& member : model.file().members) {
    if (const Window* window = series::window_of(member.preprocessing))
      request.lags = std::max(request.lags, window->lags);
    request.inputs = std::max(request.inputs, member.model->input_width());
    request.outputs = std::max(request.outputs, member.model->output_width());
  }
  return {std::move(request), model.preprocessing()};
}

Inference run_piece(LoadedModel& model, InputFile& file, const TableRequest& request, const ColumnSink& sink) {
  const auto encode = [&](const Preprocessing& own) { return file.encode(own, model.file().fp64); };
  Inference inference = model.run(encode, request.input, file.first_row());
  if (!sink) return inference;
  const auto& [part, decoded, losses] = inference;
  sink(file.results(part, decoded, model.model().outputs_per_target, losses, model.preprocessing()),
       !file.is_streamed());
  return inference;
}

}  // namespace

void predict_table(LoadedModel& model, const TableRequest& request, const ColumnSink& sink) {
  InputFile file = open_table(model, request, false);
  do {
    run_piece(model, file, request, sink);
  } while (file.next_piece());
}

Value evaluate_table(LoadedModel& model, const TableRequest& request, const ColumnSink& sink) {
  InputFile file = open_table(model, request, true);
  PiecewiseMetrics of_pieces(model);
  Value result;
  std::int64_t rows = 0;
  std::int64_t rows_left_out = 0;
  do {
    const Inference inference = run_piece(model, file, request, sink);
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
  if (!classes.empty()) result.set("classes", Value::list({classes.begin(), classes.end()}));
  result.set("rows", rows);
  result.set("rows_without_target", rows_left_out);
  return result;
}

std::vector<OutputColumn> forecast_table(LoadedModel& model, const TableRequest& request, int steps, double interval) {
  const std::string option = option_name("steps");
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
  InputFile file = open_table(model, request, false);
  return series::forecast_table(file, members, model.model().outputs_per_target, steps, model.file().fp64, interval);
}

}  // namespace lamina
