#include <fmt/core.h>

#include <charconv>

#include "audio/sound_kind.h"
#include "base/log.h"
#include "commands.h"
#include "enhancement.h"
#include "series/forecast.h"
#include "series/series_kind.h"
#include "text.h"

namespace lamina {
namespace {

constexpr int most_steps = 100'000;

std::vector<OutputColumn> forecast(LoadedModel& model, const Arguments& arguments) {
  if (!series::window_of(model.preprocessing()))
    throw InputError("--steps needs a model of a time series, trained with data.window.");
  if (arguments.has("--keep"))
    throw InputError("--keep does not go with --steps, whose rows are not those of the input.");
  const std::string text = arguments.text("--steps");
  int steps = 0;
  if (*std::from_chars(text.data(), text.data() + text.size(), steps).ptr != '\0' || steps < 1 || steps > most_steps)
    throw InputError(fmt::format("--steps must be a whole number from 1 to {}, but is '{}'.", most_steps, text));
  std::vector<series::Forecaster> members;
  for (const TrainedModel& member : model.file().members) {
    members.push_back({&member.preprocessing, [&model, i = members.size()](const Samples& samples) {
                         return model.predict(i, samples).outputs;
                       }});
  }
  InputFile file = model.read_table(arguments, false);
  return series::forecast_table(file, members, model.outputs_per_target(), steps, model.file().fp64);
}

Value predict_table(LoadedModel& model, const Arguments& arguments) {
  const bool as_json = arguments.has("--json") && !arguments.has("--output");
  Value result = Value::map({{"rows", 0}});
  CsvOutput output(arguments);
  std::int64_t rows = 0;
  const auto emit = [&](const std::vector<OutputColumn>& columns) {
    rows += std::ssize(columns.back().numbers);
    if (!as_json) return output.add(columns);
    result.set("columns", to_value(columns));
  };
  if (arguments.has("--steps")) {
    emit(forecast(model, arguments));
  } else {
    InputFile file = model.read_table(arguments, false);
    if (as_json && file.is_streamed()) {
      throw InputError(
          "The input is streamed, so its predictions cannot be held as one JSON object. Name a file with --output, or "
          "raise the budget with --set data.memory=SIZE.");
    }
    do {
      const Inference inference = model.run(file);
      emit(file.results(inference.part, inference.decoded, model.outputs_per_target(), {}, model.preprocessing()));
    } while (file.next_piece());
  }
  std::move(output).finish();
  result.set("rows", rows);
  if (arguments.has("--output")) {
    notice(fmt::format("Wrote {} row{} to {}.", count_text(rows), rows == 1 ? "" : "s", arguments.text("--output")));
    result.set("output", arguments.text("--output"));
  }
  return result;
}

int predict(const Arguments& arguments) {
  LoadedModel model(arguments);
  const Value result = (audio::settings_of(model.preprocessing()) ? enhance : predict_table)(model, arguments);
  if (arguments.has("--json")) print_json(result);
  return 0;
}

}  // namespace

Command predict_command() {
  std::vector<Flag> flags = inference_flags("Write here, not to standard output");
  flags.push_back({"--steps", "N", "Forecast this many rows past the end of a time series"});
  return {"predict", "Predict from a raw file, forecast a series, or enhance sound", std::move(flags), predict};
}

}  // namespace lamina
