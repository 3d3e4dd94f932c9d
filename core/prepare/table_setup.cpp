#include "prepare/table_setup.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "prepare/data_options.h"
#include "prepare/inherit.h"
#include "prepare/scaler.h"
#include "prepare/split.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr int default_one_hot_categories = 128;
constexpr int default_embedded_categories = 100'000;

/// So that a run's config.yaml leaves out the same columns, whatever a later release takes for an id.
void pin_left_out_columns(Value& data, const Table& table, const Schema& schema) {
  const std::span<const Value> given = one_or_many(data.at("ignore"));
  Value ignored = Value::list({given.begin(), given.end()});
  for (int i = 0; i < std::ssize(schema.uses); ++i) {
    if (schema.uses[i].role != Role::left_out) continue;
    ignored.push_back(table.has_header ? Value(table.columns[i].name) : Value(i));
  }
  if (ignored.items().size() > given.size()) data.set("ignore", std::move(ignored));
}

void report_fit(const Preprocessing& fitted, const Table& table, const Schema& schema, const Value& data) {
  std::vector<std::string> constant;
  auto feature = fitted.features.begin();
  for (const int column : schema.features) {
    if (feature == fitted.features.end() || feature->column != column) {
      constant.push_back(fitted.columns[column]);
      continue;
    }
    const auto& words = table.columns[column].words;
    const auto kept = std::ssize(feature++->categories);
    if (words && kept == data.at("max_categories").integer() && kept < std::ssize(words->distinct)) {
      notice(fmt::format("Column {} keeps the {} most frequent of its {} categories. data.max_categories sets that.",
                         table.label(column), kept, words->distinct.size()));
    }
  }
  if (!constant.empty()) notice(fmt::format("Left out as constant or empty: column {}.", some_of(constant, 10)));
  for (std::size_t i = 0; i < fitted.classes.size(); ++i) {
    if (fitted.class_counts[i] > 0) continue;
    warn(fmt::format("The class {} has no training row, so the model cannot learn it.", in_quotes(fitted.classes[i])));
    break;
  }
}

}  // namespace

void check_table_keys(Value& data) {
  check_held_out(data);
  for (const char* key : {"normalize", "normalize_target"}) {
    if (!data.at(key).is_null()) data.set(key, resolve_normalizer(data.at(key)));
  }
}

ReadOptions train_options(const Value& data, bool fp64) {
  ReadOptions options = read_options(data);
  options.all_exact = fp64;
  for (const OptionSpec& spec : data_option_specs()) {
    if (!spec.holds.starts_with("column")) continue;
    if (spec.holds == "column" && data.at(spec.name).is_list()) {
      throw InputError(
          data.at(spec.name).location,
          fmt::format("data.{} takes one column, not a list. To use several, join them in the file.", spec.name));
    }
    for (const Value& column : one_or_many(data.at(spec.name))) {
      if (!column.is_text() && column.kind() != Value::Kind::integer) {
        throw InputError(column.location, fmt::format("data.{} takes a column's name or its position from 0, not {}.",
                                                      spec.name, column.describe()));
      }
      if (column.is_text()) options.known_names.push_back(column.text());
      if (spec.name == "group" || spec.name == "categorical") options.text_columns.push_back(column);
      if (spec.name != "features" && spec.name != "ignore") options.exact_columns.push_back(column);
    }
  }
  return options;
}

void check_time_column(const Schema& schema, const Value& data) {
  if (schema.time < 0 || schema.uses[schema.time].type != ColumnType::category) return;
  throw InputError(data.at("time").location, "The column of data.time must hold dates or numbers.");
}

void fill_in_choices(Value& data, const Table& table, const Schema& schema, const DataNeeds& needs) {
  const auto fill_in = [&](const char* key, Value choice) {
    if (data.at(key).is_null()) data.set(key, std::move(choice));
  };
  pin_left_out_columns(data, table, schema);
  const Task task = schema.unfitted.task;
  fill_in("split_seed", needs.seed);
  fill_in("task", task == Task::regression ? "regression" : "classification");
  fill_in("max_categories", needs.category_indices ? default_embedded_categories : default_one_hot_categories);
  const auto holds_bytes = [&](int column) { return table.columns[column].holds_bytes(); };
  const bool images = table.appended_targets > 0 && std::ranges::all_of(schema.features, holds_bytes);
  fill_in("normalize",
          resolve_normalizer(images ? Value::map({{"type", "Scale"}, {"divide_by", pixel_scale}}) : "Standard"));
  const bool raw = task != Task::regression || needs.raw_targets;
  fill_in("normalize_target", resolve_normalizer(raw ? "None" : "Standard"));
  if (const Value& given = data.at("normalize_target"); raw && given.at("type").text() != "None") {
    throw InputError(given.location, fmt::format("data.normalize_target must be None, since {}.",
                                                 task == Task::regression ? "the loss needs the targets as they are"
                                                                          : "the targets are classes"));
  }
}

void conclude_fit(Preprocessing& fitted, const Table& table, const Schema& schema, const Value& data,
                  const DataNeeds& needs, bool tell) {
  if (needs.inherited && inherit_preprocessing(fitted, *needs.inherited, needs.category_indices)) {
    if (tell) notice("The columns are preprocessed as they were for the model of train.init_from.");
  } else if (tell) {
    report_fit(fitted, table, schema, data);
  }
}

}  // namespace lamina::tables
