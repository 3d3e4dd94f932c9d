#include <fmt/core.h>

#include "commands.h"
#include "flags.h"
#include "learner/explanation.h"
#include "output.h"
#include "report/text.h"
#include "table/text.h"

namespace lamina {
namespace {

constexpr std::size_t most_printed_columns = 50;

void show_importance(LoadedModel& model, const Arguments& arguments) {
  for (const std::string flag : {"--output", "--keep", "--verbatim", "--background", "--of", "--orders"}) {
    if (arguments.has(flag)) throw InputError(flag + " needs --rows.");
  }
  const Importance importance = explain_columns(model, table_request(arguments));
  if (arguments.has("--json")) return print_json(to_value(importance));
  TextTable rows = {{"column", "importance", "spread"}};
  const double largest = importance.columns.front().mean;
  const std::size_t printed = std::min(importance.columns.size(), most_printed_columns);
  for (const Importance::Column& column : std::span(importance.columns).first(printed))
    rows.push_back(
        {tables::printable(column.name), aligned_text(column.mean, largest), aligned_text(column.spread, largest)});
  print(fmt::format("On {}, the {} is {}. It rises by this much when a column is shuffled:\n\n{}",
                    counted_text(importance.rows, "row"), importance.metric, number_text(importance.error),
                    table_text(rows)));
  if (printed < importance.columns.size())
    print(fmt::format("and {} more, which --json lists\n", importance.columns.size() - printed));
}

void write_shapley_values(LoadedModel& model, const Arguments& arguments) {
  if (arguments.has("--targets")) throw InputError("--targets does not go with --rows, which needs no target.");
  RowsOutput output(arguments);
  const ShapleyRequest shapley{arguments.text("--background"), arguments.text("--of"),
                               arguments.has("--orders") ? count_of(arguments, "--orders", most_orders) : 0};
  output.add(explain_rows(model, table_request(arguments), shapley), true);
  std::move(output).finish();
}

int explain(const Arguments& arguments) {
  LoadedModel model = open_model(arguments);
  arguments.has("--rows") ? write_shapley_values(model, arguments) : show_importance(model, arguments);
  return 0;
}

}  // namespace

Command explain_command() {
  std::vector<Flag> flags = inference_flags("With --rows: write here, not to standard output");
  std::erase_if(flags, [](const Flag& flag) { return flag.name == "--equalize"; });
  flags.push_back({"--targets", "FILE", "The file of targets, where the input has none"});
  flags.push_back({"--rows", "", "Give each row's Shapley values, and not the importance of each column"});
  flags.push_back({"--background", "FILE", "The usual rows, with which each row is compared. By default the input's"});
  flags.push_back({"--of", "NAME", "The class or the target to explain"});
  flags.push_back({"--orders", "N", "The orders of the columns to sample for each row. More are slower and closer"});
  return {"explain", "Show which columns a model relies on, overall or for each row", std::move(flags), explain};
}

}  // namespace lamina
