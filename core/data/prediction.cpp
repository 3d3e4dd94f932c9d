#include "data/prediction.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "data/column_types.h"
#include "data/csv_writer.h"
#include "data/data_options.h"
#include "data/encode.h"
#include "data/files.h"
#include "data/read/cells.h"

namespace lamina {
namespace {

using namespace tables;

/// The `data` section as far as it concerns a file that is read after training.
Value resolve_reading(const Value& given) {
  constexpr std::string_view keys[] = {"format",    "encoding", "delimiter",  "decimal",  "header",
                                       "skip_rows", "missing",  "date_order", "label_map"};
  std::vector<OptionSpec> specs;
  for (const OptionSpec& spec : data_option_specs()) {
    if (std::ranges::count(keys, spec.name) > 0) specs.push_back(spec);
  }
  return resolve_options(given, specs, "data, for a trained model");
}

/// Adds to the spellings and labels that training knew, and replaces its other rules.
void add_rules(Value& rules, const Value& reading) {
  const Value added = cell_rule_keys(reading);
  for (const Value::Entry& entry : added.entries()) {
    Value value = entry.value;
    if (const Value* old = rules.find(entry.key); old != nullptr && old->is_map()) {
      value = *old;
      for (const Value::Entry& label : entry.value.entries()) value.set(label.key, label.value);
    } else if (old != nullptr && entry.key == "missing") {
      value = Value::list();
      for (const Value* list : {old, &entry.value}) {
        for (const Value& spelling : one_or_many(*list)) value.push_back(spelling);
      }
    }
    rules.set(entry.key, std::move(value));
  }
}

std::optional<std::int64_t> as_position(const std::string& text) {
  std::int64_t position = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), position);
  return status == std::errc() && *end == '\0' ? std::optional(position) : std::nullopt;
}

TextColumn kept_column(const Table& table, const std::string& name) {
  const bool by_position = as_position(name) && !find_column(table, name);
  const Column& column = table.columns[require_column(table, by_position ? Value(*as_position(name)) : Value(name))];
  TextColumn kept{column.name, {}};
  for (std::int64_t row = 0; row < table.rows; ++row) {
    if (column.words) {
      kept.cells.push_back(column.words->distinct[column.words->codes[row]]);
    } else {
      kept.cells.push_back(std::isnan(column.number(row)) ? "" : number_text(column.number(row)));
    }
  }
  return kept;
}

std::vector<std::string> prediction_names(const Preprocessing& preprocessing, std::span<const std::string> per_target) {
  std::vector<std::string> names;
  if (preprocessing.task == Task::classification) names.emplace_back("prediction");
  for (const Target& target : preprocessing.targets) {
    const std::string name = preprocessing.targets.size() == 1 ? "prediction" : "prediction_" + target.name;
    if (per_target.empty()) names.push_back(name);
    for (const std::string& output : per_target) names.push_back(fmt::format("{}_{}", name, output));
  }
  for (const std::string& name : preprocessing.classes) names.push_back("p_" + name);
  if (preprocessing.task == Task::multi_label) {
    for (const Target& target : preprocessing.targets) names.push_back("p_" + target.name);
  }
  return names;
}

void write_prediction(CsvWriter& csv, std::span<const double> row, const Preprocessing& preprocessing) {
  if (preprocessing.task == Task::classification) csv.text(preprocessing.classes[predicted_class(row)]);
  if (preprocessing.task == Task::multi_label) {
    for (const double probability : row) csv.number(probability > 0.5 ? 1 : 0);
  }
  for (const double value : row) csv.number(value);
}

}  // namespace

InputRows read_input(const InputRequest& request, const Preprocessing& stored) {
  const Value reading = resolve_reading(request.reading);
  Preprocessing preprocessing = stored;
  add_rules(preprocessing.reading, reading);
  ReadOptions options = read_options(reading);
  options.missing = CellRules(preprocessing.reading).missing_words;
  for (const std::string& name : request.keep) {
    options.text_columns.emplace_back(name);
    if (const auto position = as_position(name)) options.text_columns.emplace_back(*position);
  }
  const Table raw = read_later_files(std::move(open_files({request.files}).front()), options, preprocessing);
  InputRows input{{}, raw.rows, {}};
  for (const std::string& name : request.keep) input.kept.push_back(kept_column(raw, name));
  const Table table = align(raw, preprocessing, preprocessing.features, request.labelled);
  Rows rows(table.rows);
  std::iota(rows.begin(), rows.end(), 0);
  if (request.labelled) rows = labelled_rows(table, preprocessing);
  report_novelties(table, rows, preprocessing);
  input.part = encode_rows(table, std::move(rows), preprocessing, request.fp64);
  return input;
}

std::string predictions_csv(const InputRows& input, const Outputs& outputs, std::span<const double> losses,
                            const Preprocessing& preprocessing, bool verbatim) {
  const std::vector<double> decoded = decode_outputs(outputs, input.part.count(), preprocessing);
  const std::size_t width = decoded.size() / input.part.count();
  std::vector<std::string> names = prediction_names(preprocessing, outputs.per_target);
  if (!losses.empty()) names.emplace_back("loss");
  CsvWriter csv(verbatim);
  for (const TextColumn& column : input.kept) {
    csv.text(std::ranges::count(names, column.name) > 0 ? "input_" + column.name : column.name);
  }
  for (const std::string& name : names) csv.text(name);
  csv.end_row();
  for (std::int64_t row = 0, sample = 0; row < input.file_rows; ++row) {
    for (const TextColumn& column : input.kept) csv.text(column.cells[row]);
    if (sample < input.part.count() && input.part.rows[sample] == row) {
      write_prediction(csv, std::span(decoded).subspan(sample * width, width), preprocessing);
      if (!losses.empty()) csv.number(losses[sample]);
      ++sample;
    } else {
      for (std::size_t i = 0; i < names.size(); ++i) csv.text("");
    }
    csv.end_row();
  }
  return std::move(csv).finish();
}

}  // namespace lamina
