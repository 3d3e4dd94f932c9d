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

double interval_share(const Arguments& arguments) {
  if (!arguments.has("--interval")) return 0;
  const std::string text = arguments.text("--interval");
  double share = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), share);
  if (status == std::errc() && *end == '\0' && share > 0 && share < 1) return share;
  throw InputError(fmt::format("--interval must be a share above 0 and below 1, such as 0.8, but is '{}'.", text));
}

void predict_rows(LoadedModel& model, const Arguments& arguments) {
  const double interval = interval_share(arguments);
  RowsOutput output(arguments);
  const auto emit = [&](std::span<const OutputColumn> columns, bool is_whole) { output.add(columns, is_whole); };
  if (arguments.has("--steps")) {
    emit(forecast_table(model, table_request(arguments), count_of(arguments, "--steps", most_forecast_steps), interval),
         true);
  } else {
    predict_table(model, table_request(arguments), emit, interval);
  }
  std::move(output).finish();
}

void enhance(LoadedModel& model, const Arguments& arguments) {
  if (!arguments.has("--output")) throw InputError("Name a file or a folder for the enhanced sound with --output.");
  const std::string output = arguments.text("--output");
  if (output == "-" && arguments.has("--json")) throw InputError("--json cannot share standard output with the sound.");
  const std::int64_t files = enhance_sound(model, arguments.text("--input"), output);
  notice(fmt::format("Enhanced {}, and wrote {}.", counted_text(files, "file"),
                     output == "-" ? "it to standard output" : output));
  if (arguments.has("--json")) print_json(Value::map({{"files", files}, {"output", output}}));
}

int predict(const Arguments& arguments) {
  LoadedModel model = open_model(arguments);
  const bool is_sound = audio::settings_of(model.preprocessing()) != nullptr;
  is_sound ? enhance(model, arguments) : predict_rows(model, arguments);
  return 0;
}

}  // namespace

Command predict_command() {
  std::vector<Flag> flags = inference_flags("Write here, not to standard output");
  flags.push_back({"--steps", "N", "Forecast this many rows past the end of a time series"});
  flags.push_back(
      {"--interval", "SHARE", "For a regression or a forecast: add the bounds that hold this share of the values"});
  flags.push_back({"--layer", "NAME", "Give this layer's outputs in place of predictions"});
  return {"predict", "Predict from a raw file, forecast a series, or enhance sound", std::move(flags), predict};
}

}  // namespace lamina
