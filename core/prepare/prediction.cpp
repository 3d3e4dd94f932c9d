#include "prepare/prediction.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <numeric>

#include "base/log.h"
#include "base/silence.h"
#include "prepare/budget.h"
#include "prepare/column_types.h"
#include "prepare/data_options.h"
#include "prepare/encode.h"
#include "prepare/files.h"
#include "prepare/part_store.h"
#include "prepare/scoring.h"
#include "table/csv/writer.h"
#include "table/pieces.h"
#include "table/text.h"

namespace lamina {
namespace {

using namespace tables;

/// Unless `data.memory` says otherwise. A file that fits is checked whole before anything is written.
constexpr std::int64_t default_budget = 256'000'000;

/// The `data` section as far as it concerns a file that is read after training.
Value resolve_reading(const Value& given) {
  constexpr std::string_view keys[] = {"format",    "encoding", "delimiter",  "decimal",   "header",
                                       "skip_rows", "missing",  "date_order", "label_map", "memory"};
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

OutputColumn kept_column(const Table& table, const std::string& name) {
  const bool by_position = as_position(name) && !find_column(table, name);
  const Column& column = table.columns[require_column(table, by_position ? Value(*as_position(name)) : Value(name))];
  OutputColumn kept{column.name};
  for (std::int64_t row = 0; row < table.rows; ++row) {
    if (column.words) {
      kept.texts.push_back(column.words->distinct[column.words->codes[row]]);
    } else {
      kept.numbers.push_back(column.number(row));
    }
  }
  return kept;
}

/// Makes columns with a cell for each row of the file, from values for each row that was used.
struct Spreader {
  const Rows& used;
  std::int64_t rows;

  template <class Cell, class Get> std::vector<Cell> spread(const Cell& none, const Get& get) const {
    std::vector<Cell> cells(rows, none);
    for (std::size_t i = 0; i < used.size(); ++i) cells[used[i]] = get(i);
    return cells;
  }
  template <class Get> OutputColumn numbers(const std::string& name, const Get& get) const {
    return {name, {}, spread(std::numeric_limits<double>::quiet_NaN(), get)};
  }
};

}  // namespace

struct InputFile::Pieces {
  Pieces(const Value& files, ReadOptions given, std::int64_t rows)
      : options(std::move(given)),
        target_options(options_for_targets(options)),
        inputs(open(files.is_map() ? files.at("inputs") : files), options),
        most_rows(rows) {
    if (files.is_map()) targets.emplace(open(files.at("targets")), target_options);
  }

  static FileBytes open(const Value& path) { return {path.text(), path.location}; }

  Table next() {
    Table table = inputs.next(most_rows);
    if (!targets) return table;
    const Table labels = targets->next_exactly(table.rows);
    if (labels.rows < table.rows || (inputs.is_done() && !targets->is_done())) {
      throw InputError({labels.file}, fmt::format("It has {} rows than its inputs in {}.",
                                                  labels.rows < table.rows ? "fewer" : "more", table.file));
    }
    append_targets(table, labels);
    return table;
  }

  /// Turns the model's columns of dates into days, in one order of day and month throughout the file.
  void read_dates(Table& raw, const Preprocessing& preprocessing, const Value& reading) {
    const Silence silence;
    const std::vector<int> matches = find_columns(raw, preprocessing, preprocessing.features, false);
    for (const Feature& feature : preprocessing.features) {
      const int column = matches[feature.column];
      if (feature.type != ColumnType::date || !raw.columns[column].words) continue;
      CellRules rules(reading);
      date_orders[column].follow(raw, column, rules);
      raw.columns[column] = interpret(raw, column, ColumnType::date, rules);
      raw.columns[column].holds_days = true;
    }
  }

  ReadOptions options, target_options;
  TablePieces inputs;
  std::optional<TablePieces> targets;
  std::int64_t most_rows;
  std::map<int, DateOrder> date_orders;
  TargetGaps gaps;
  Novelties novelties;
};

InputFile::InputFile(InputFile&&) noexcept = default;
InputFile::~InputFile() = default;

InputFile::InputFile(InputRequest request, const Preprocessing& preprocessing)
    : request_(std::move(request)), rules_(preprocessing.reading) {
  const Value reading = resolve_reading(request_.reading);
  add_rules(rules_, reading);
  ReadOptions options = read_options(reading);
  options.missing = CellRules(rules_).missing_words;
  for (const std::string& name : request_.keep) {
    options.text_columns.emplace_back(name);
    if (const auto position = as_position(name)) options.text_columns.emplace_back(*position);
  }
  options = later_options(std::move(options), preprocessing);
  const std::optional<std::int64_t> stated = stated_budget(reading);
  const std::int64_t budget = stated.value_or(default_budget);
  const std::int64_t piece_rows = rows_in_piece(request_.inputs, request_.outputs);
  // What the model makes of a row can take far more than the row.
  const std::int64_t row_bytes = piece_bytes / piece_rows;
  Footprint footprint = footprint_of(request_.files, options, budget / std::max<std::int64_t>(row_bytes / 256, 1));
  if (footprint.has_shards) throw InputError("--input takes one file, and not a pattern.");
  if (const char* reason = preprocessing.kind->needs_all_rows()) footprint.obstacle = reason;
  const double bytes = footprint.host_bytes + footprint.rows * static_cast<double>(row_bytes);
  if (bytes > static_cast<double>(budget) && footprint.obstacle.empty()) {
    pieces_ = std::make_unique<Pieces>(request_.files, std::move(options), piece_rows);
    take(pieces_->next());
    return;
  }
  if (stated && bytes > static_cast<double>(budget)) {
    throw InputError(reading.at("memory").location,
                     fmt::format("The input could take {}, so it must be streamed, but it cannot be: {}",
                                 size_text(bytes), footprint.obstacle));
  }
  take(read_files(std::move(open_files({request_.files}).front()), options));
}

void InputFile::take(Table raw) {
  first_row_ += raw_.rows;
  raw_ = std::move(raw);
  is_aligned_ = false;
  kept_.clear();
  for (const std::string& name : request_.keep) kept_.push_back(kept_column(raw_, name));
}

bool InputFile::next_piece() {
  if (!pieces_) return false;
  if (!pieces_->inputs.is_done()) {
    take(pieces_->next());
    return true;
  }
  if (request_.labelled) pieces_->gaps.report();
  pieces_->novelties.report();
  return false;
}

Table InputFile::aligned(const Preprocessing& stored) {
  Preprocessing preprocessing = stored;
  preprocessing.reading = rules_;
  if (pieces_) pieces_->read_dates(raw_, preprocessing, rules_);
  std::optional<Silence> silence;
  if (first_row_ > 0) silence.emplace();
  Table table = align(raw_, preprocessing, preprocessing.features, request_.labelled);
  if (std::exchange(is_aligned_, true)) return table;
  Rows rows(table.rows);
  std::iota(rows.begin(), rows.end(), 0);
  if (request_.labelled)
    rows = pieces_ ? pieces_->gaps.labelled_rows(table, preprocessing) : labelled_rows(table, preprocessing);
  usable_rows_ = std::ssize(rows);
  layout_ = preprocessing.kind->lay_out(table, std::move(rows), preprocessing, request_.lags);
  Novelties of_whole_file;
  (pieces_ ? pieces_->novelties : of_whole_file).add(table, layout_->input_rows(table, preprocessing), preprocessing);
  of_whole_file.report();
  return table;
}

Part InputFile::encode(const Preprocessing& preprocessing, bool fp64) {
  const Table table = aligned(preprocessing);
  if (!request_.labelled) return layout_->unlabelled(table, preprocessing, fp64);
  if (is_streamed()) return encode_rows(table, layout_->rows(), preprocessing, fp64, true);
  return layout_->labelled(table, preprocessing, fp64)(layout_->rows(), "rows");
}

std::vector<OutputColumn> InputFile::results(const Part& part, std::span<const double> decoded,
                                             std::span<const std::string> per_target, std::span<const double> losses,
                                             const Preprocessing& preprocessing) const {
  std::vector<OutputColumn> columns = prediction_columns(part.rows, raw_.rows, decoded, per_target, preprocessing);
  const Spreader spreader{part.rows, raw_.rows};
  if (request_.labelled) columns.push_back(spreader.numbers("loss", [&](std::size_t i) { return losses[i]; }));
  for (std::size_t i = 0; i < kept_.size(); ++i) {
    OutputColumn kept = kept_[i];
    while (std::ranges::count(columns, kept.name, &OutputColumn::name) > 0) kept.name.insert(0, "input_");
    columns.insert(columns.begin() + static_cast<std::ptrdiff_t>(i), std::move(kept));
  }
  return columns;
}

std::vector<OutputColumn> prediction_columns(const std::vector<std::int64_t>& used, std::int64_t rows,
                                             std::span<const double> decoded, std::span<const std::string> per_target,
                                             const Preprocessing& preprocessing) {
  const std::vector<std::string> names = output_names(preprocessing, per_target);
  const auto row = [&](std::size_t i) { return decoded.subspan(i * names.size(), names.size()); };
  const Spreader spreader{used, rows};
  std::vector<OutputColumn> columns;
  if (preprocessing.task == Task::classification) {
    const auto label = [&](std::size_t i) { return preprocessing.classes[predicted_class(row(i))]; };
    columns.push_back({"prediction", spreader.spread(std::string(), label)});
  }
  for (std::size_t j = 0; preprocessing.task == Task::multi_label && j < preprocessing.targets.size(); ++j) {
    const auto flag = [&](std::size_t i) { return row(i)[j] > 0.5 ? 1 : 0; };
    columns.push_back(spreader.numbers("prediction_" + preprocessing.targets[j].name, flag));
  }
  for (std::size_t j = 0; j < names.size(); ++j) {
    columns.push_back(spreader.numbers(names[j], [&](std::size_t i) { return row(i)[j]; }));
  }
  return columns;
}

std::vector<std::string> output_names(const Preprocessing& preprocessing, std::span<const std::string> per_target) {
  std::vector<std::string> names;
  for (const std::string& name : preprocessing.classes) names.push_back("p_" + name);
  for (const Target& target : preprocessing.targets) {
    std::string name = preprocessing.task == Task::multi_label ? "p" : "prediction";
    // A lone column's name is left out, which leaves its step of a horizon.
    name += preprocessing.target_columns.size() > 1 ? "_" + target.name
            : preprocessing.targets.size() > 1      ? target.name.substr(target.name.rfind('_'))
                                                    : "";
    if (per_target.empty()) names.push_back(name);
    for (const std::string& output : per_target) names.push_back(fmt::format("{}_{}", name, output));
  }
  return names;
}

void write_header(CsvWriter& csv, std::span<const OutputColumn> columns) {
  for (const OutputColumn& column : columns) csv.text(column.name);
  csv.end_row();
}

void write_rows(CsvWriter& csv, std::span<const OutputColumn> columns) {
  for (std::size_t row = 0; row < columns.front().texts.size() + columns.front().numbers.size(); ++row) {
    for (const OutputColumn& column : columns) {
      if (column.numbers.empty()) {
        csv.text(column.texts[row]);
      } else {
        csv.number(column.numbers[row]);
      }
    }
    csv.end_row();
  }
}

std::string to_csv(std::span<const OutputColumn> columns, bool verbatim) {
  CsvWriter csv(verbatim);
  write_header(csv, columns);
  write_rows(csv, columns);
  return std::move(csv).finish();
}

Value to_value(std::span<const OutputColumn> columns) {
  std::vector<Value::Entry> entries;
  for (const OutputColumn& column : columns) {
    std::vector<Value> cells(column.texts.begin(), column.texts.end());
    cells.insert(cells.end(), column.numbers.begin(), column.numbers.end());
    entries.push_back({column.name, Value::list(std::move(cells))});
  }
  return Value::map(std::move(entries));
}

}  // namespace lamina
