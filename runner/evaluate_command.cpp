#include "audio/sound_kind.h"
#include "commands.h"
#include "enhancement.h"
#include "prepare/scoring.h"
#include "table/text.h"
#include "tables.h"
#include "text.h"
#include "train/evaluation.h"

namespace lamina {
namespace {

constexpr std::size_t most_printed_classes = 20;

TextTable score_table(const Value& result, const Preprocessing& preprocessing) {
  TextTable rows = {
      {"", "model"}, {"rows", count_text(result.at("rows").integer())}, {"loss", number_text(result.at("loss"))}};
  const std::vector<Value::Entry> baselines = named_baselines(result.at("baseline"), preprocessing);
  for (const Value::Entry& baseline : baselines) rows.front().push_back(baseline.key);
  for (const MetricSpec& metric : metric_specs(preprocessing)) {
    rows.push_back({metric.name, number_text(result.at(metric.name))});
    for (const Value::Entry& baseline : baselines) rows.back().push_back(number_text(baseline.value.at(metric.name)));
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

Value evaluate_table(LoadedModel& model, const Arguments& arguments) {
  for (const std::string flag : {"--keep", "--verbatim"}) {
    if (arguments.has(flag) && !arguments.has("--output")) throw InputError(flag + " needs --output.");
  }
  InputFile file = model.read_table(arguments, true);
  const Preprocessing& preprocessing = model.preprocessing();
  CsvOutput output(arguments);
  StreamedScore score(model.model(), preprocessing);
  MetricTally baseline(preprocessing, {}, true);
  Value result;
  std::int64_t rows = 0;
  std::int64_t rows_left_out = 0;
  do {
    const Inference inference = model.run(file);
    const auto& [part, decoded, losses] = inference;
    if (arguments.has("--output"))
      output.add(file.results(part, decoded, model.outputs_per_target(), losses, preprocessing));
    if (!file.is_streamed()) {
      result = model.metrics(inference);
    } else if (part.count() > 0) {
      score.add(decoded, losses, part);
      baseline.add_baseline(part);
    }
    rows += part.count();
    rows_left_out += file.rows_left_out();
  } while (file.next_piece());
  std::move(output).finish();
  if (file.is_streamed()) {
    result = score.metrics();
    result.set("baseline", baseline.brief_metrics());
  }
  const std::vector<std::string>& classes = preprocessing.classes;
  if (!classes.empty()) result.set("classes", Value::list({classes.begin(), classes.end()}));
  result.set("rows", rows);
  result.set("rows_without_target", rows_left_out);
  return result;
}

int evaluate(const Arguments& arguments) {
  LoadedModel model(arguments);
  const Value result = (audio::settings_of(model.preprocessing()) ? evaluate_sound : evaluate_table)(model, arguments);
  if (arguments.has("--json")) {
    print_json(result);
    return 0;
  }
  print(table_text(score_table(result, model.preprocessing())));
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
