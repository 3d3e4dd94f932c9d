#include <fmt/core.h>

#include <charconv>

#include "audio/sound_kind.h"
#include "base/log.h"
#include "commands.h"
#include "flags.h"
#include "learner/sound_inference.h"
#include "output.h"
#include "report/text.h"

namespace lamina {
namespace {

int forecast_steps(const std::string& text) {
  int steps = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), steps);
  if (status == std::errc() && *end == '\0') return steps;
  throw InputError(fmt::format("--steps must be a whole number from 1 to {}, but is '{}'.", most_forecast_steps, text));
}

double interval_share(const Arguments& arguments) {
  if (!arguments.has("--interval")) return 0;
  if (!arguments.has("--steps")) throw InputError("--interval is for a forecast, and needs --steps.");
  const std::string text = arguments.text("--interval");
  double share = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), share);
  if (status == std::errc() && *end == '\0' && share > 0 && share < 1) return share;
  throw InputError(fmt::format("--interval must be a share above 0 and below 1, such as 0.8, but is '{}'.", text));
}

Value predict_rows(LoadedModel& model, const Arguments& arguments) {
  const double interval = interval_share(arguments);
  const bool as_json = arguments.has("--json") && !arguments.has("--output");
  Value result = Value::map({{"rows", 0}});
  CsvOutput output(arguments);
  std::int64_t rows = 0;
  const auto emit = [&](std::span<const OutputColumn> columns, bool is_whole) {
    rows += std::ssize(columns.back().numbers);
    if (!as_json) return output.add(columns);
    if (!is_whole) {
      throw InputError(
          "The input is streamed, so its predictions cannot be held as one JSON object. Name a file with --output, or "
          "raise the budget with --set data.memory=SIZE.");
    }
    result.set("columns", to_value(columns));
  };
  if (arguments.has("--steps")) {
    emit(forecast_table(model, table_request(arguments), forecast_steps(arguments.text("--steps")), interval), true);
  } else {
    predict_table(model, table_request(arguments), emit);
  }
  std::move(output).finish();
  result.set("rows", rows);
  if (arguments.has("--output")) {
    notice(fmt::format("Wrote {} to {}.", counted_text(rows, "row"), arguments.text("--output")));
    result.set("output", arguments.text("--output"));
  }
  return result;
}

Value enhance(LoadedModel& model, const Arguments& arguments) {
  if (!arguments.has("--output")) throw InputError("Name a file or a folder for the enhanced sound with --output.");
  const std::string output = arguments.text("--output");
  if (output == "-" && arguments.has("--json")) throw InputError("--json cannot share standard output with the sound.");
  const std::int64_t files = enhance_sound(model, arguments.text("--input"), output);
  notice(fmt::format("Enhanced {}, and wrote {}.", counted_text(files, "file"), output));
  return Value::map({{"files", files}, {"output", output}});
}

int predict(const Arguments& arguments) {
  LoadedModel model = open_model(arguments);
  const bool is_sound = audio::settings_of(model.preprocessing()) != nullptr;
  const Value result = is_sound ? enhance(model, arguments) : predict_rows(model, arguments);
  if (arguments.has("--json")) print_json(result);
  return 0;
}

}  // namespace

Command predict_command() {
  std::vector<Flag> flags = inference_flags("Write here, not to standard output");
  flags.push_back({"--steps", "N", "Forecast this many rows past the end of a time series"});
  flags.push_back({"--interval", "SHARE", "Add to a forecast the bounds that hold this share of the values"});
  return {"predict", "Predict from a raw file, forecast a series, or enhance sound", std::move(flags), predict};
}

}  // namespace lamina
