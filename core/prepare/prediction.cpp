#include "prepare/prediction.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/log.h"
#include "base/parallel_ranges.h"
#include "base/silence.h"
#include "prepare/align.h"
#include "prepare/budget.h"
#include "prepare/column_types.h"
#include "prepare/encode.h"
#include "prepare/part_store.h"
#include "prepare/reconstruction.h"
#include "prepare/scoring.h"
#include "prepare/sparse_store.h"
#include "prepare/target_groups.h"
#include "table/cells.h"
#include "table/csv/writer.h"
#include "table/files/pair.h"

namespace lamina {
namespace {

using namespace tables;

/// Unless `data.memory` says otherwise. A file that fits is checked whole before anything is written.
constexpr std::int64_t default_budget = 256'000'000;

/// Adds to the spellings and labels that training knew, and replaces its other rules.
void add_rules(Value& rules, const Value& added) {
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
  const int index = require_column(table, by_position ? Value(*as_position(name)) : Value(name));
  require_usable(table, index);
  const Column& column = table.columns[index];
  OutputColumn kept{.name = column.name, .arrow_format = column.arrow_format};
  for (std::int64_t row = 0; row < table.rows; ++row) {
    if (column.words) {
      kept.texts.push_back(column.words->distinct[column.words->codes[row]]);
    } else if (column.holds_days) {
      kept.texts.push_back(std::isnan(column.number(row)) ? "" : date_text(column.number(row)));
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
    parallel_for_items(std::ssize(used), [&](std::int64_t i) { cells[used[i]] = get(i); });
    return cells;
  }
  template <class Get> OutputColumn numbers(const std::string& name, const Get& get) const {
    return {name, {}, spread(std::numeric_limits<double>::quiet_NaN(), get)};
  }

  std::vector<OutputColumn> matrix(std::span<const std::string> names, std::span<const double> values) const {
    std::vector<OutputColumn> columns;
    for (std::size_t j = 0; j < names.size(); ++j)
      columns.push_back(numbers(names[j], [&](std::size_t i) { return values[i * names.size() + j]; }));
    return columns;
  }
};

/// `lone` follows the first word of each name where the task has one target column.
std::vector<std::string> names_of_task(const Preprocessing& preprocessing, std::span<const std::string> per_target,
                                       const std::string& lone) {
  std::vector<std::string> names;
  for (const std::string& name : preprocessing.classes) names.push_back(fmt::format("p{}_{}", lone, name));
  for (const Target& target : preprocessing.targets) {
    std::string name = preprocessing.task == Task::multi_label ? "p" : "prediction";
    // A series' lone column has a target for each step of the horizon.
    name += preprocessing.target_columns.size() > 1 || reconstructs(preprocessing) ? "_" + target.name
            : preprocessing.targets.size() > 1 ? target.name.substr(target.name.rfind('_'))
                                               : lone;
    if (per_target.empty()) names.push_back(name);
    for (const std::string& output : per_target)
      names.push_back(output.empty() ? name : fmt::format("{}_{}", name, output));
  }
  return names;
}

std::vector<OutputColumn> columns_of_task(const Spreader& spreader, std::span<const double> decoded,
                                          std::span<const std::string> per_target, const Preprocessing& preprocessing,
                                          const std::string& lone) {
  const std::vector<std::string> names = names_of_task(preprocessing, per_target, lone);
  const auto row = [&](std::size_t i) { return decoded.subspan(i * names.size(), names.size()); };
  std::vector<OutputColumn> columns;
  if (preprocessing.task == Task::classification) {
    const auto label = [&](std::size_t i) { return preprocessing.classes[preprocessing.decision.choose(row(i))]; };
    columns.push_back({"prediction" + lone, spreader.spread(std::string(), label)});
  }
  for (std::size_t j = 0; preprocessing.task == Task::multi_label && j < preprocessing.targets.size(); ++j) {
    const auto flag = [&](std::size_t i) { return row(i)[j] > 0.5 ? 1 : 0; };
    columns.push_back(spreader.numbers("prediction_" + preprocessing.targets[j].name, flag));
  }
  for (OutputColumn& column : spreader.matrix(names, decoded)) columns.push_back(std::move(column));
  return columns;
}

}  // namespace

/// What is carried from one batch to the next.
struct InputFile::Progress {
  /// Turns the model's columns of dates into days, in one order of day and month throughout the file.
  void read_dates(Table& raw, const Preprocessing& preprocessing, const Value& reading) {
    if (std::ranges::count(preprocessing.features, ColumnType::date, &Feature::type) == 0) return;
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

  std::map<int, DateOrder> date_orders;
  TargetGaps gaps;
  Novelties novelties;
};

InputFile::InputFile(InputFile&&) noexcept = default;
InputFile::~InputFile() = default;

InputFile::InputFile(InputRequest request, const Preprocessing& preprocessing)
    : request_(std::move(request)), progress_(std::make_unique<Progress>()), rules_(preprocessing.reading) {
  const ReadingSettings reading = ReadingSettings::for_trained_model(request_.reading);
  add_rules(rules_, reading.cell_rules);
  ReadOptions options = reading.options;
  options.memory = request_.tables;
  options.keeps_empty_rows = preprocessing.kind->needs_all_rows() == nullptr;
  options.keeps_sparse = options.keeps_empty_rows && preprocessing.task != Task::several;
  options.missing = CellRules(rules_).missing_words;
  for (const std::string& name : request_.keep) {
    options.text_columns.emplace_back(name);
    if (const auto position = as_position(name)) options.text_columns.emplace_back(*position);
  }
  options = later_options(std::move(options), preprocessing);
  const std::optional<std::int64_t> stated = reading.memory;
  const std::int64_t budget = stated.value_or(default_budget);
  const std::int64_t piece_rows = rows_in_piece(request_.inputs, request_.outputs);
  // What the model makes of a row can take far more than the row.
  const std::int64_t row_bytes = piece_bytes / piece_rows;
  Footprint footprint = footprint_of(request_.files, options, budget / std::max<std::int64_t>(row_bytes / 256, 1));
  if (footprint.has_shards) throw InputError(option_name("input") + " takes one file, and not a pattern.");
  if (const char* reason = preprocessing.kind->needs_all_rows()) footprint.obstacle = reason;
  if (!request_.may_stream) footprint.obstacle = "This needs all rows at once.";
  const double bytes = footprint.host_bytes + footprint.rows * static_cast<double>(row_bytes);
  is_streamed_ = bytes > static_cast<double>(budget) && footprint.obstacle.empty();
  if (stated && bytes > static_cast<double>(budget) && !is_streamed_) {
    throw InputError(reading.memory_location,
                     fmt::format("The input could take {}, so it must be streamed, but it cannot be: {}",
                                 size_text(bytes), footprint.obstacle));
  }
  // Where the budget allows, larger pieces give more threads work, and a GPU fewer round trips.
  if (is_streamed_) limit_ = {piece_rows, std::clamp<std::size_t>(budget / 32, batch_bytes, 4 * batch_bytes)};
  reader_ = std::move(open_files({request_.files}, options.memory).front()).open(options);
  read_batch();
  // A sparse table is small, but what the model makes of it may not be.
  const std::int64_t most_rows = rows_in_piece(preprocessing.statistics ? request_.inputs : 0, request_.outputs);
  if (!request_.may_stream || !raw_.columns.back().nonzeros || raw_.rows <= most_rows) return;
  is_streamed_ = true;
  limit_ = {most_rows};
  reader_ = whole_table_reader(raw_.file, nullptr, [whole = raw_] { return whole; });
  raw_ = {};
  read_batch();
}

void InputFile::read_batch() {
  first_row_ += raw_.rows;
  raw_ = reader_->read(limit_);
  if (reader_->is_done()) reader_.reset();
  is_aligned_ = false;
  kept_.clear();
  for (const std::string& name : request_.keep) kept_.push_back(kept_column(raw_, name));
}

bool InputFile::next_piece() {
  if (reader_) {
    read_batch();
    return true;
  }
  if (is_streamed_) report();
  return false;
}

void InputFile::report() const {
  if (request_.labelled) progress_->gaps.report();
  progress_->novelties.report();
}

Table InputFile::aligned(const Preprocessing& stored) {
  Preprocessing preprocessing = stored;
  preprocessing.reading = rules_;
  if (is_streamed_) progress_->read_dates(raw_, preprocessing, rules_);
  std::optional<Silence> silence;
  if (first_row_ > 0) silence.emplace();
  Table table = align(raw_, preprocessing, preprocessing.features, request_.labelled);
  if (std::exchange(is_aligned_, true)) return table;
  Rows rows(table.rows);
  std::iota(rows.begin(), rows.end(), 0);
  if (request_.labelled) rows = progress_->gaps.labelled_rows(table, preprocessing);
  usable_rows_ = std::ssize(rows);
  layout_ = preprocessing.kind->lay_out(table, std::move(rows), preprocessing, request_.lags);
  progress_->novelties.add(table, layout_->input_rows(table, preprocessing), preprocessing);
  if (!is_streamed_) report();
  return table;
}

Part InputFile::encode(const Preprocessing& preprocessing, bool fp64) {
  const Table table = aligned(preprocessing);
  if (suits_sparse_rows(table, preprocessing))
    return sparse_rows(table, layout_->rows(), preprocessing, fp64, is_streamed());
  if (!request_.labelled) return layout_->unlabelled(table, preprocessing, fp64);
  if (is_streamed()) return encode_rows(table, layout_->rows(), preprocessing, fp64, true);
  return layout_->labelled(table, preprocessing, fp64)(layout_->rows(), "rows");
}

std::vector<OutputColumn> InputFile::results(const Part& part, std::span<const double> decoded,
                                             std::span<const std::string> per_target, std::span<const double> losses,
                                             const Preprocessing& preprocessing) const {
  std::vector<OutputColumn> columns = prediction_columns(part.rows, raw_.rows, decoded, per_target, preprocessing);
  const Spreader spreader{part.rows, raw_.rows};
  const std::size_t heads = std::max<std::size_t>(preprocessing.loss_groups.size(), 1);
  const auto sum = [&](std::size_t i) { return std::reduce(&losses[i * heads], &losses[i * heads] + heads); };
  if (request_.labelled) columns.push_back(spreader.numbers("loss", sum));
  return columns;
}

std::vector<OutputColumn> InputFile::plain_results(const Part& part, std::span<const double> values,
                                                   std::span<const std::string> names) const {
  return Spreader{part.rows, raw_.rows}.matrix(names, values);
}

std::vector<OutputColumn> InputFile::with_kept(std::vector<OutputColumn> columns) const {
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
  const Spreader spreader{used, rows};
  if (preprocessing.task != Task::several) return columns_of_task(spreader, decoded, per_target, preprocessing, "");
  std::vector<OutputColumn> columns;
  for (const TargetGroup& group : preprocessing.groups) {
    std::ranges::move(columns_of_task(spreader, decoded_of(preprocessing, group, decoded), group.per_target,
                                      alone(preprocessing, group), "_" + preprocessing.targets[group.first].name),
                      std::back_inserter(columns));
  }
  return columns;
}

std::vector<std::string> output_names(const Preprocessing& preprocessing, std::span<const std::string> per_target) {
  if (preprocessing.task != Task::several) return names_of_task(preprocessing, per_target, "");
  std::vector<std::string> names;
  for (const TargetGroup& group : preprocessing.groups) {
    std::ranges::move(
        names_of_task(alone(preprocessing, group), group.per_target, "_" + preprocessing.targets[group.first].name),
        std::back_inserter(names));
  }
  return names;
}

void write_header(CsvWriter& csv, std::span<const OutputColumn> columns) {
  for (const OutputColumn& column : columns) csv.text(column.name);
  csv.end_row();
}

void write_rows(CsvWriter& csv, std::span<const OutputColumn> columns) {
  const std::int64_t rows = std::ssize(columns.front().texts) + std::ssize(columns.front().numbers);
  csv.rows(rows, [&](CsvWriter& part, std::int64_t row) {
    for (const OutputColumn& column : columns)
      column.numbers.empty() ? part.text(column.texts[row]) : part.number(column.numbers[row]);
  });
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
