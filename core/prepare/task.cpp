#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "base/log.h"
#include "base/options.h"
#include "base/parallel_ranges.h"
#include "prepare/column_types.h"
#include "prepare/encode.h"
#include "prepare/schema.h"
#include "table/limits.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

/// A numeric column's distinct values, but no more than one past `most_guessed_classes`.
std::set<double> first_values(const Column& column, std::int64_t rows) {
  constexpr std::int64_t step = 16 * items_in_task;
  std::vector<std::vector<double>> found(range_count(rows, step));
  parallel_for_ranges(rows, step, [&](std::int64_t first, std::int64_t end) {
    std::vector<double> own;
    for (std::int64_t row = first; row < end && own.size() <= most_guessed_classes; ++row) {
      const double value = column.number(row);
      if (!std::isnan(value) && std::ranges::count(own, value) == 0) own.push_back(value);
    }
    found[first / step] = std::move(own);
  });
  std::set<double> values;
  for (const std::vector<double>& own : found) {
    for (std::size_t i = 0; i < own.size() && values.size() <= most_guessed_classes; ++i) values.insert(own[i]);
  }
  return values;
}

bool is_whole(double value) { return value == std::floor(value); }
bool is_flag(double value) { return value == 0 || value == 1; }

struct Choice {
  bool classes;
  const char* reason;
};

Choice guess(const Table& table, Schema& schema, const TargetNeeds& needs, const CellRules& rules) {
  const std::vector<int>& targets = schema.unfitted.target_columns;
  bool text = false;
  bool few_whole = true;
  bool flags = true;
  for (const int column : targets) {
    ColumnType& type = schema.uses[column].type;
    const bool mapped = table.columns[column].words && !rules.label_map.empty();
    const bool declared = mapped || type == ColumnType::category;
    type = declared ? ColumnType::category : infer_type(table, column, rules);
    if (!declared && type == ColumnType::category && targets.size() > 1) {
      throw InputError({table.file}, fmt::format("Column {} holds labels, so it must be the only target. Several "
                                                 "targets must be numbers, or true and false.",
                                                 table.label(column)));
    }
    text |= type == ColumnType::category || type == ColumnType::boolean;
    if (type == ColumnType::category) continue;
    const std::set<double> values = first_values(interpret(table, column, type, rules), table.rows);
    few_whole &= values.size() <= most_guessed_classes && std::ranges::all_of(values, is_whole);
    flags &= std::ranges::all_of(values, is_flag);
    if (needs.implies_classes && !text && values.size() > most_guessed_classes &&
        !std::ranges::all_of(values, is_whole)) {
      throw InputError({table.file}, fmt::format("The model or its loss needs class labels, but column {} holds "
                                                 "fractions. Choose a regression loss such as MSE, or set the task.",
                                                 table.label(column)));
    }
  }
  if (text && (targets.size() == 1 || (flags && !needs.implies_values))) return {true, "the target holds labels"};
  if (needs.implies_classes || (needs.binary_targets && flags)) return {true, "the model and its loss are for classes"};
  if (needs.implies_values) return {false, "the loss is for values"};
  if (targets.size() > 1) return {flags, flags ? "each target is 0 or 1" : "the targets are numbers"};
  if (few_whole) return {true, "the target has at most 20 values, all whole"};
  return {false, "the target has fractions or more than 20 values"};
}

/// Warns of labels that will not each become a class.
void warn_of_lost_labels(const Table& table, int index, const Column& labels, const CellRules& rules) {
  const Column& raw = table.columns[index];
  if (!raw.words) {
    std::int64_t first = -1;
    raw.for_each(table.rows, [&](std::int64_t row, double label) {
      if (std::abs(label) > 0x1p53 && first < 0) first = row;
    });
    if (first < 0) return;
    return warn(
        fmt::format("{} holds a label of so many digits that it may merge with others. Save the labels as text.",
                    table.place(first, index)));
  }
  for (std::int64_t row = 0; row < table.rows; ++row) {
    if (labels.words->codes[row] >= 0) continue;
    const std::string word(trim(raw.words->distinct[raw.words->codes[row]]));
    if (word.empty() || std::isalpha(static_cast<unsigned char>(word[0])) == 0 ||
        std::ranges::count(rules.missing_words, word) > 0 || rules.label_map.contains(word))
      continue;
    return warn(
        fmt::format("{} holds {}, which is read as a missing value. If it is a class, give it another name with "
                    "data.label_map, as in {{'{}': NAME}}.",
                    table.place(row, index), in_quotes(word), printable(word)));
  }
}

void find_classes(Table& table, Schema& schema, const CellRules& rules, const TargetNeeds& needs, bool guessed) {
  const int column = schema.unfitted.target_columns.front();
  if (schema.uses[column].type == ColumnType::number && table.columns[column].numbers &&
      !table.columns[column].holds_days) {
    table.columns[column] = interpret(table, column, ColumnType::number, rules);
  }
  Column labels = interpret_labels(table, column, rules);
  warn_of_lost_labels(table, column, labels, rules);
  table.columns[column] = std::move(labels);
  schema.uses[column].type = ColumnType::category;
  const std::vector<std::string>& classes = table.columns[column].words->distinct;
  if (classes.size() < 2 || classes.size() > max_classes) {
    throw InputError({table.file}, fmt::format("Classification needs from 2 to {} classes, but column {} has {}{}.",
                                               max_classes, table.label(column), classes.size(),
                                               classes.empty() ? "" : ": " + some_of(classes, 3)));
  }
  if (guessed && classes.size() > most_guessed_classes && 2 * std::ssize(classes) > table.all_rows()) {
    const std::string doubt = fmt::format(
        "{}: The target, column {}, has {} different labels in {} rows, such as {}. If they "
        "really are classes, set data.task to classification.",
        table.file, table.label(column), classes.size(), table.all_rows(), in_quotes(classes.front()));
    if (!needs.implies_classes) throw InputError(doubt);
    warn(doubt + " Otherwise choose a regression loss such as MSE.");
  }
  warn_of_like_words(table, column, "join them with data.label_map");
  schema.unfitted.classes = classes;
}

}  // namespace

std::size_t find_positive(const Value& given, const std::vector<std::string>& classes) {
  if (given.is_list() || given.is_map())
    throw InputError(given.location, fmt::format("data.positive names one class, but is {}.", given.describe()));
  const std::string label = given.is_text() ? given.text() : to_json(given);
  if (const std::int32_t place = CategoryIndex(classes).find(label); place >= 0) return place;
  throw InputError(given.location, fmt::format("data.positive is {}, which is not a class.{} The classes are {}.",
                                               in_quotes(label), suggestion(label, classes), some_of(classes, 20)));
}

void choose_task(Table& table, Schema& schema, const DataSettings& settings, const TargetNeeds& needs) {
  Preprocessing& unfitted = schema.unfitted;
  const CellRules rules(unfitted.reading);
  const std::optional<bool> given = settings.classifies;
  const Choice choice = given ? Choice{*given, ""} : guess(table, schema, needs, rules);
  const bool several = unfitted.target_columns.size() > 1;
  unfitted.task = !choice.classes ? Task::regression : several ? Task::multi_label : Task::classification;
  if (!given) {
    notice(
        fmt::format("The task is {}, since {}. data.task can change that.", task_name(unfitted.task), choice.reason));
  }
  if (unfitted.task == Task::classification) {
    find_classes(table, schema, rules, needs, !given);
    // A sample may lack some classes, so a streamed table looks for the positive one once it knows them all.
    if (!settings.positive.is_null() && table.sampled_rows == 0)
      unfitted.decision.positive = find_positive(settings.positive, unfitted.classes);
    return;
  }
  if (!settings.positive.is_null() && !settings.reconstructs) {
    throw InputError(
        settings.positive.location,
        fmt::format("data.positive needs one target of classes, and the task is {}.", task_name(unfitted.task)));
  }
  if (choice.classes && needs.implies_classes && !needs.binary_targets) {
    throw InputError(settings.location_of("target"),
                     "This model chooses one class for each row, so it needs one target column of labels. For several "
                     "columns of 0 and 1, use the loss BinaryCrossEntropy.");
  }
  for (const int column : unfitted.target_columns) {
    schema.uses[column].type = target_type(unfitted.task);
    table.columns[column] = interpret(table, column, schema.uses[column].type, rules);
    unfitted.targets.push_back({table.columns[column].name});
  }
}

}  // namespace lamina::tables
