#include "series/series_kind.h"

#include <algorithm>

#include "series/layout.h"
#include "series/scores.h"
#include "series/time_column.h"

namespace lamina::series {
namespace {

using namespace tables;

class SeriesKind : public DataKind {
 public:
  explicit SeriesKind(Window window) : window_(std::move(window)) {}

  const Window& window() const { return window_; }

  Value stored(Value of_table) const override {
    of_table.set("source", "series");
    of_table.set("window", to_value(window_));
    return of_table;
  }

  std::vector<InputColumn> inputs(std::vector<InputColumn> of_row, const Preprocessing& preprocessing) const override {
    return window_inputs(preprocessing, of_row);
  }

  std::vector<Feature> key_columns() const override {
    std::vector<Feature> keys;
    for (const int column : window_.time_columns)
      keys.push_back({column, window_.has_dates ? ColumnType::date : ColumnType::number});
    for (const int column : window_.group_columns) keys.push_back({column, ColumnType::category});
    return keys;
  }

  void read_keys(Table& raw, std::span<const int> matches, const Preprocessing& preprocessing) const override {
    if (!window_.has_dates || window_.is_first_version) return;
    std::vector<int> columns;
    for (const int column : window_.time_columns) columns.push_back(matches[column]);
    if (std::ranges::min(columns) >= 0) read_times(raw, columns, CellRules(preprocessing.reading), window_.date_form);
  }

  const char* needs_all_rows() const override { return streaming_obstacle; }

  std::unique_ptr<const SampleLayout> lay_out(const Table& table, Rows rows, const Preprocessing& preprocessing,
                                              int least_history) const override {
    Timeline timeline = make_timeline(table, rows, preprocessing);
    timeline.least_history = least_history;
    return std::make_unique<const WindowLayout>(std::move(timeline));
  }

  /// The records of a sweep that release 1.0.0 began have no place for `mase`.
  std::span<const MetricSpec> metric_specs(Task /*task*/) const override {
    static const std::vector<MetricSpec> specs = {
        {"mase", false}, {"rmse", false}, {"nmse", false}, {"mae", false}, {"r2", true}};
    return std::span(specs).subspan(window_.is_first_version ? 1 : 0);
  }

  std::unique_ptr<Scorer> scorer(const Preprocessing& preprocessing, std::span<const std::string> per_target,
                                 bool /*is_bounded*/) const override {
    return score_forecasts(preprocessing, per_target);
  }

  void add_baselines(Value& metrics, const Part& part, const Preprocessing& preprocessing) const override {
    add_series_baselines(metrics, part, preprocessing);
  }

 private:
  Window window_;
};

}  // namespace

Preprocessing series_preprocessing_from_value(const Value& stored) {
  const Value& stored_window = stored.at("window");
  Window window = window_from_value(stored_window, static_cast<int>(stored.at("columns").items().size()),
                                    static_cast<int>(stored.at("targets").items().size()));
  Preprocessing result = table_preprocessing_from_value(stored, window.horizon);
  require_valid(result.task == Task::regression && result.features.size() >= result.target_columns.size(),
                stored_window, "its window");
  for (std::size_t i = 0; i < result.target_columns.size(); ++i) {
    const Feature& feature = result.features[i];
    require_valid(
        feature.column == result.target_columns[i] && feature.type == ColumnType::number && feature.width() == 1,
        stored_window, "a lagged target");
  }
  for (const Feature& feature : result.features) {
    const bool is_category = feature.type == ColumnType::category;
    const bool has_wrong_type = is_category ? window.is_time(feature.column) : window.is_group(feature.column);
    require_valid(!has_wrong_type, stored_window, "its time or group");
  }
  set_window(result, std::move(window));
  return result;
}

const Window* window_of(const Preprocessing& preprocessing) {
  const auto* kind = dynamic_cast<const SeriesKind*>(preprocessing.kind.get());
  return kind != nullptr ? &kind->window() : nullptr;
}

void set_window(Preprocessing& preprocessing, Window window) {
  preprocessing.kind = std::make_shared<const SeriesKind>(std::move(window));
}

}  // namespace lamina::series
