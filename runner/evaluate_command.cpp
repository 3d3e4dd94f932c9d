#include "audio/sound_kind.h"
#include "commands.h"
#include "flags.h"
#include "learner/sound_inference.h"
#include "output.h"
#include "prepare/scoring.h"
#include "report/tables.h"
#include "report/text.h"
#include "table/text.h"

namespace lamina {
namespace {

constexpr std::size_t most_printed_classes = 20;

TextTable score_table(const Value& result, const Preprocessing& preprocessing) {
  TextTable rows = {
      {"", "model"}, {"rows", count_text(result.at("rows").integer())}, {"loss", number_text(result.at("loss"))}};
  const std::vector<Value::Entry> baselines = named_baselines(result.at("baseline"), preprocessing);
  for (const Value::Entry& baseline : baselines) rows.front().push_back(baseline.key);
  for (const MetricSpec& metric : shown_metrics(preprocessing)) {
    rows.push_back({tables::printable(metric.name), number_text(metric_named(result, metric.name))});
    for (const Value::Entry& baseline : baselines)
      rows.back().push_back(number_text(metric_named(baseline.value, metric.name)));
  }
  return rows;
}

TextTable confusion_table(const Value& confusion, const std::vector<std::string>& classes) {
  TextTable rows = {{"actual \\ predicted"}};
  for (std::size_t i = 0; i < classes.size(); ++i) {
    rows.front().push_back(tables::printable(classes[i]));
    rows.push_back({tables::printable(classes[i])});
    for (const Value& count : confusion.items()[i].items()) rows.back().push_back(count_text(count.integer()));
  }
  return rows;
}

Value score_rows(LoadedModel& model, const Arguments& arguments) {
  for (const std::string flag : {"--keep", "--verbatim"}) {
    if (arguments.has(flag) && !arguments.has("--output")) throw InputError(flag + " needs --output.");
  }
  TableOutput output(arguments);
  ColumnSink sink;
  if (arguments.has("--output")) sink = [&](std::span<const OutputColumn> columns, bool) { output.add(columns); };
  Value result = evaluate_table(model, table_request(arguments), sink);
  std::move(output).finish();
  return result;
}

Value score_sound(LoadedModel& model, const Arguments& arguments) {
  if (arguments.has("--targets") == arguments.has("--noise")) {
    throw InputError(
        "A model of sound is evaluated with --input NOISY --targets CLEAN, or with --input CLEAN --noise NOISE.");
  }
  return evaluate_sound(model, {arguments.text("--input"), arguments.text("--targets"), arguments.text("--noise"),
                                arguments.text("--output")});
}

int evaluate(const Arguments& arguments) {
  LoadedModel model = open_model(arguments);
  const bool is_sound = audio::settings_of(model.preprocessing()) != nullptr;
  const Value result = is_sound ? score_sound(model, arguments) : score_rows(model, arguments);
  if (arguments.has("--json")) {
    print_json(result);
    return 0;
  }
  print(table_text(score_table(result, model.preprocessing())));
  for (const std::string& remark : metrics_remarks(result, model.preprocessing(), "rows")) print(remark + "\n");
  if (const TextTable by_snr = snr_table(result, result.at("baseline")); !by_snr.empty())
    print("\n" + table_text(by_snr));
  const std::vector<std::string>& classes = model.preprocessing().classes;
  if (!classes.empty() && classes.size() <= most_printed_classes) {
    print("\n" + table_text(confusion_table(result.at("confusion"), classes)));
  }
  return 0;
}

}  // namespace

Command evaluate_command() {
  std::vector<Flag> flags = inference_flags("Write each row's prediction and loss here, as CSV; or the clips of sound");
  flags.push_back({"--targets", "FILE", "The file of targets, where the input has none; or the clean sound"});
  flags.push_back({"--noise", "PATH", "Sound: mix the input, which is clean, with this noise"});
  return {"evaluate", "Show a model's metrics on a labelled file", std::move(flags), evaluate};
}

}  // namespace lamina
