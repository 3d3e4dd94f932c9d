// From a `data` section with a window to its datasets.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "prepare/table_data.h"
#include "series/choices.h"
#include "series/series_kind.h"
#include "series/time_column.h"
#include "table/text.h"

namespace lamina::series {
namespace {

using namespace tables;
using Scale = Window::Scale;

std::vector<int> positions_of(const Table& table, std::span<const Value> names) {
  std::vector<int> positions;
  for (const Value& name : names) positions.push_back(require_column(table, name));
  return positions;
}

Value names_of(const Table& table, const std::vector<int>& columns) {
  Value names = Value::list();
  for (const int column : columns) names.push_back(table.has_header ? Value(table.columns[column].name) : column);
  return names;
}

class SeriesAdapter : public TableAdapter {
 public:
  /// Checks `data.window`, and fills in what needs no table.
  SeriesAdapter(DataSettings& settings, const DataNeeds& needs) {
    const Location place = settings.window.location;
    options_ = resolve_options(settings.window, window_specs(), "data.window");
    if (one_or_many(settings.columns.time).empty())
      throw InputError(place, "data.window needs data.time, the column of the times.");
    if (settings.classifies.value_or(false)) {
      throw InputError(settings.location_of("task"),
                       "A series with data.window is forecast as numbers, so its task is regression.");
    }
    settings.classifies = false;
    window_.horizon = static_cast<int>(options_.at("horizon").integer());
    window_.ignores_gaps = options_.at("gaps").text() == "ignore";
    window_.is_first_version = needs.is_begun_by_1_0;
    is_automatic_ = needs.is_automatic_model && !needs.is_begun_by_1_0;
    settings.validation.least_times = settings.test.least_times = window_.horizon;
    if (const Window* earlier = needs.inherited ? window_of(*needs.inherited) : nullptr) inherit(*earlier);
    choose_scale(settings, needs);
  }

  void read_keys(Table& table, DataSettings& settings) override {
    window_.time_columns = positions_of(table, one_or_many(settings.columns.time));
    if (window_.is_first_version) return;
    read_times(table, window_.time_columns, CellRules(settings.reading.cell_rules), std::nullopt);
    const Column& times = table.columns[window_.time_column()];
    if (!times.written) return;
    window_.date_form = times.written->style.form;
    // Later files, and the other columns of dates, may not show the order of day and month as this column does.
    const Column text{.name = "", .words = {times.written, &times.written->cells}};
    const std::optional<bool> day_first = shows_day_first(text);
    if (day_first && window_.date_form != DateForm::year_first && !settings.reading.cell_rules.find("date_order"))
      settings.reading.cell_rules.set("date_order", *day_first ? "dmy" : "mdy");
    for (HeldOut* part : {&settings.validation, &settings.test}) {
      if (part->times)
        part->times = {local_bound(part->times->from, false, times), local_bound(part->times->to, true, times)};
    }
  }

  /// Makes the targets the first features.
  void adapt(Schema& schema, const Table& table, const Rows& rows, DataSettings& settings) override {
    const std::vector<int>& targets = schema.unfitted.target_columns;
    schema.features.insert(schema.features.begin(), targets.begin(), targets.end());
    for (const int column : targets) schema.uses[column].required = true;
    window_.group_columns = positions_of(table, one_or_many(settings.columns.group));
    window_.future_columns = positions_of(table, settings.columns.future);
    window_.static_columns = positions_of(table, settings.columns.fixed);
    for (const int column : window_.time_columns) has_calendar_ |= std::erase(window_.future_columns, column) > 0;
    for (const Value& name : settings.columns.fixed) {
      const int column = require_column(table, name);
      if (std::ranges::count(window_.future_columns, column) + std::ranges::count(window_.time_columns, column) > 0)
        throw InputError(name.location, fmt::format("Column {} changes with time, so it cannot be in data.static.",
                                                    table.label(column)));
    }
    window_.has_dates = schema.uses[schema.time].type == ColumnType::date;
    window_.cadence = measure_cadence(table, rows, window_);
    set_window(schema.unfitted, window_);
    drop_validation_without_room(longest_series(table, rows, window_), settings);
  }

  void choose(Preprocessing& fitted, const Table& table, const SampleLayout& layout, const Rows& train,
              DataSettings& chosen) const override {
    Window window = window_;
    Value options = options_;
    const TrainingRows rows(table, timeline_of(layout), train);
    const auto settle = [&](const char* key, const auto& automatic) {
      if (options.at(key).is_null()) options.set(key, automatic());
      return static_cast<int>(options.at(key).integer());
    };
    window.season = settle("season", [&] { return choose_season(rows, window, fitted.target_columns.front()); });
    window.lags = settle("lags", [&] { return choose_lags(rows, window); });
    if (window.is_first_version) {
      for (const char* key : {"season", "scale"}) options.erase(key);
    }
    chosen.window = std::move(options);
    choose_inputs(window, fitted, rows, chosen.section);
    // Each window scales its own targets, so they get no global scaler and no clipping to the training range.
    for (std::size_t i = 0; window.scale != Scale::global && i < fitted.targets.size(); ++i) {
      fitted.targets[i].scaler = {};
      fitted.features[i] = {.column = fitted.features[i].column, .fill = fitted.features[i].fill};
    }
    set_window(fitted, std::move(window));
  }

 private:
  /// Starting weights suit only the windows that they were trained on.
  void inherit(const Window& earlier) {
    for (auto& [key, value] : {std::pair<const char*, Value>{"lags", earlier.lags},
                               {"season", earlier.is_first_version ? Value() : earlier.season},
                               {"scale", scale_name(earlier.scale)}}) {
      if (options_.at(key).is_null()) options_.set(key, value);
    }
  }

  void choose_scale(DataSettings& settings, const DataNeeds& needs) {
    if (options_.at("scale").is_null()) {
      const bool is_free = is_automatic_ && !needs.target.raw_targets && !settings.normalize_target;
      options_.set("scale", scale_name(is_free ? Scale::window : Scale::global));
    }
    window_.scale = scale_named(options_.at("scale"));
    if (window_.scale == Scale::global) return;
    const Location& place = options_.at("scale").location;
    if (needs.target.raw_targets)
      throw InputError(place, "data.window.scale must be global, since the loss needs the targets as they are.");
    if (settings.normalize_target && settings.normalize_target->type() != Normalizer::Type::none)
      notice("data.normalize_target does nothing, since data.window.scale is not global.");
    if (!settings.normalize_target) settings.normalize_target.emplace("None");
  }

  /// The validation rows must span a horizon, and a short series may not have that many to spare.
  void drop_validation_without_room(std::int64_t longest, DataSettings& settings) const {
    const auto length = static_cast<double>(longest), horizon = static_cast<double>(window_.horizon);
    const double fraction = settings.validation.fraction;
    if (fraction == 0 || std::round(fraction * length) >= horizon) return;
    const double test = settings.test.fraction > 0 ? std::max(horizon, settings.test.fraction * length) : 0;
    const double spare = length - test - horizon - (options_.at("lags").is_null() ? 2 : options_.at("lags").number());
    if (spare >= horizon || spare < 0) return;
    warn(
        fmt::format("The longest series has {}, too few to hold out a horizon of {} for validation. None are held out.",
                    counted(longest, "row"), window_.horizon));
    settings.validation.fraction = 0;
    settings.section.set("validation", 0);
  }

  /// The automatic model takes a fixed column once, and the calendar where its window cannot tell the date.
  void choose_inputs(Window& window, const Preprocessing& fitted, const TrainingRows& rows, Value& config) const {
    const Table& table = rows.table;
    for (const int column : window.static_columns) {
      if (is_fixed(rows, column)) continue;
      warn(fmt::format("{}: Column {} is in data.static, but changes within a series. Only its latest value is seen.",
                       table.file, table.label(column)));
    }
    if (is_automatic_ && config.at("static").is_null()) {
      for (const Feature& feature : std::span(fitted.features).subspan(fitted.target_columns.size())) {
        if (std::ranges::count(window.future_columns, feature.column) == 0 && is_fixed(rows, feature.column))
          window.static_columns.push_back(feature.column);
      }
      if (!window.static_columns.empty()) config.set("static", names_of(table, window.static_columns));
    }
    const std::vector<double> cycles = calendar_cycles(rows, window);
    const bool chooses = is_automatic_ && config.at("future").is_null() && needs_calendar(cycles, window);
    if (chooses) config.set("future", names_of(table, {window.time_column()}));
    if (chooses || has_calendar_) window.cycles = cycles;
    if (has_calendar_ && cycles.empty())
      notice("The time is in data.future, but adds no input: the training rows hold no cycle of it twice.");
  }

  Value options_;
  /// The settings that do not depend on the split. `choose` adds the others to a copy.
  Window window_;
  bool is_automatic_;
  bool has_calendar_ = false;
};

/// Explains the folds of a series where one of them cannot be made.
class SeriesSource : public DataSource {
 public:
  explicit SeriesSource(std::unique_ptr<DataSource> table) : table_(std::move(table)) {}

  Dataset prepare() const override { return table_->prepare(); }

  Dataset prepare_fold(int fold, int folds) const override {
    try {
      return table_->prepare_fold(fold, folds);
    } catch (const InputError& error) {
      throw InputError(fmt::format(
          "{} On a series, sweep.folds is a backtest: the times are cut into {} spans, and each fold trains only on "
          "those before its own. So every span must hold a horizon, and the first a whole window. Use fewer folds.",
          error.what(), folds + 1));
    }
  }

 private:
  std::unique_ptr<DataSource> table_;
};

}  // namespace

std::unique_ptr<DataSource> read_series(DataSettings settings, const DataNeeds& needs) {
  auto adapter = std::make_unique<SeriesAdapter>(settings, needs);
  // The automatic encodings of a plain table are made for its model, and not for that of a series.
  DataNeeds of_table = needs;
  of_table.is_automatic_model = false;
  return std::make_unique<SeriesSource>(load_table(std::move(settings), of_table, std::move(adapter)));
}

}  // namespace lamina::series
