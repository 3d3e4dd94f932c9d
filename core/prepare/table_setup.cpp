#include "prepare/table_setup.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "prepare/inherit.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr int default_one_hot_categories = 128;
constexpr int default_embedded_categories = 100'000;

/// Lists the columns that were taken for ids or codes, so that a run's config.yaml reads them alike in later releases.
void pin_columns(ColumnSettings& columns, const Table& table, const Schema& schema) {
  for (int i = 0; i < std::ssize(schema.uses); ++i) {
    const ColumnUse& use = schema.uses[i];
    if (use.role != Role::left_out && !use.holds_codes) continue;
    (use.role == Role::left_out ? columns.ignore : columns.categorical)
        .push_back(table.has_header ? Value(table.columns[i].name) : Value(i));
  }
}

void report_fit(const Preprocessing& fitted, const Table& table, const Schema& schema, const DataSettings& settings) {
  std::vector<std::string> constant;
  auto feature = fitted.features.begin();
  for (const int column : schema.features) {
    if (feature == fitted.features.end() || feature->column != column) {
      constant.push_back(fitted.columns[column]);
      continue;
    }
    const auto& words = table.columns[column].words;
    const auto kept = std::ssize(feature++->categories);
    if (words && kept == settings.max_categories && kept < std::ssize(words->distinct)) {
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

void check_time_column(const Schema& schema, const DataSettings& settings) {
  if (schema.time < 0 || schema.uses[schema.time].type != ColumnType::category) return;
  throw InputError(settings.columns.time.location, "The column of data.time must hold dates or numbers.");
}

void fill_in_choices(DataSettings& settings, const Table& table, const Schema& schema, const DataNeeds& needs) {
  pin_columns(settings.columns, table, schema);
  const Task task = schema.unfitted.task;
  if (task != Task::several) settings.classifies = task != Task::regression;
  if (!settings.split_seed) settings.split_seed = needs.seed;
  if (!settings.max_categories)
    settings.max_categories = needs.category_indices ? default_embedded_categories : default_one_hot_categories;
  const auto holds_bytes = [&](int column) { return table.columns[column].holds_bytes(); };
  const bool images = table.appended_targets > 0 && std::ranges::all_of(schema.features, holds_bytes);
  if (!settings.normalize && images)
    settings.normalize.emplace(Value::map({{"type", "Scale"}, {"divide_by", pixel_scale}}));
  if (!settings.normalize) settings.normalize.emplace(needs.is_automatic_model ? "Robust" : "Standard");
  if (task == Task::several) return;
  const bool raw = task != Task::regression || needs.target.raw_targets || settings.reconstructs;
  if (!settings.normalize_target) settings.normalize_target.emplace(raw ? "None" : "Standard");
  if (raw && settings.normalize_target->type() != Normalizer::Type::none) {
    throw InputError(
        settings.location_of("normalize_target"),
        fmt::format("data.normalize_target must be None, since {}.",
                    task == Task::regression ? "the loss needs the targets as they are" : "the targets are classes"));
  }
}

void conclude_fit(Preprocessing& fitted, const Table& table, const Schema& schema, const DataSettings& settings,
                  const DataNeeds& needs, bool tell) {
  if (needs.inherited && inherit_preprocessing(fitted, *needs.inherited, needs.category_indices)) {
    if (tell) notice("The columns are preprocessed as they were for the model of train.init_from.");
  } else if (tell) {
    report_fit(fitted, table, schema, settings);
  }
}

}  // namespace lamina::tables
