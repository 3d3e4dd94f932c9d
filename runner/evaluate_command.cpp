#include "base/files.h"
#include "commands.h"
#include "data/metrics.h"
#include "data/read/text.h"
#include "inference.h"
#include "text.h"

namespace lamina {
namespace {

constexpr std::size_t most_printed_classes = 20;

TextTable score_table(const Value& result, Task task) {
  TextTable rows = {{"", "model", "baseline"},
                    {"rows", count_text(result.at("rows").integer()), ""},
                    {"loss", number_text(result.at("loss")), ""}};
  for (const MetricSpec& metric : metric_specs(task)) {
    rows.push_back(
        {metric.name, number_text(result.at(metric.name)), number_text(result.at("baseline").at(metric.name))});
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

int evaluate(const Arguments& arguments) {
  for (const std::string flag : {"--keep", "--verbatim"}) {
    if (arguments.has(flag) && !arguments.has("--output")) throw InputError(flag + " needs --output.");
  }
  const Inference inference(arguments, true);
  if (arguments.has("--output")) {
    write_file(arguments.text("--output"), to_csv(inference.columns(), arguments.has("--verbatim")));
  }
  const std::vector<std::string>& classes = inference.classes();
  Value result = inference.metrics();
  if (!classes.empty()) result.set("classes", Value::list({classes.begin(), classes.end()}));
  result.set("baseline", inference.baseline());
  result.set("rows", inference.rows_used());
  result.set("rows_without_target", inference.rows_in_file() - inference.rows_used());
  if (arguments.has("--json")) {
    print_json(result);
    return 0;
  }
  print(table_text(score_table(result, inference.task())));
  if (!classes.empty() && classes.size() <= most_printed_classes) {
    print("\n" + table_text(confusion_table(result.at("confusion"), classes)));
  }
  return 0;
}

}  // namespace

Command evaluate_command() {
  std::vector<Flag> flags = inference_flags("Write each row's prediction and loss here, as CSV");
  flags.push_back({"--targets", "FILE", "The file of targets, where the input has none"});
  return {"evaluate", "Show a model's metrics on a labelled file", std::move(flags), evaluate};
}

}  // namespace lamina
