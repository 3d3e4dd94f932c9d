#include "series/series_kind.h"

#include <algorithm>

#include "prepare/data_kind.h"
#include "prepare/table_data.h"
#include "series/windows.h"

namespace lamina::series {
namespace {

using namespace tables;

class WindowLayout : public SampleLayout {
 public:
  explicit WindowLayout(Timeline timeline) : SampleLayout(timeline.rows), timeline_(std::move(timeline)) {}

  const Timeline& timeline() const { return timeline_; }

  /// A row without its targets is one to be forecast.
  Rows input_rows(const Table& table, const Preprocessing& preprocessing) const override {
    Rows known = rows();
    std::erase_if(known, [&](std::int64_t row) { return !has_targets(table, row, preprocessing); });
    std::ranges::sort(known);
    return known;
  }

  void fit(Preprocessing& fitted, const Table& table, const Rows& train) const override {
    fit_window(fitted, table, timeline_, train);
  }

  PartMaker labelled(const Table& table, const Preprocessing& preprocessing, bool fp64) const override {
    return [windows = Windows(table, timeline_, preprocessing, fp64)](const Rows& rows, const std::string& what) {
      return windows.labelled(rows, what);
    };
  }

  Part unlabelled(const Table& table, const Preprocessing& preprocessing, bool fp64) const override {
    return Windows(table, timeline_, preprocessing, fp64).unlabelled();
  }

 private:
  Timeline timeline_;
};

class SeriesKind : public DataKind {
 public:
  explicit SeriesKind(Window window) : window_(std::move(window)) {}

  const Window& window() const { return window_; }

  Value stored(Value of_table) const override {
    of_table.set("source", "series");
    of_table.set("window", to_value(window_));
    return of_table;
  }

  std::vector<InputColumn> inputs(std::vector<InputColumn> of_row) const override {
    std::vector<InputColumn> all;
    for (int lag = 0; lag < window_.lags; ++lag) all.insert(all.end(), of_row.begin(), of_row.end());
    return all;
  }

  std::vector<Feature> key_columns() const override {
    std::vector<Feature> keys = {{window_.time_column, window_.has_dates ? ColumnType::date : ColumnType::number}};
    if (window_.group_column >= 0) keys.push_back({window_.group_column, ColumnType::category});
    return keys;
  }

  const char* needs_all_rows() const override { return streaming_obstacle; }

  std::unique_ptr<const SampleLayout> lay_out(const Table& table, Rows rows, const Preprocessing& preprocessing,
                                              int least_history) const override {
    Timeline timeline = make_timeline(table, rows, preprocessing);
    timeline.least_history = least_history;
    return std::make_unique<const WindowLayout>(std::move(timeline));
  }

  std::span<const MetricSpec> metric_specs(Task /*task*/) const override {
    static const std::vector<MetricSpec> specs = {{"rmse", false}, {"nmse", false}, {"mae", false}, {"r2", true}};
    return specs;
  }

  void add_baselines(Value& metrics, const Part& part, const Preprocessing& preprocessing) const override {
    const SeriesPart* series = details_of(part);
    if (series == nullptr) return;
    metrics.set("last_value", decoded_metrics(series->last_value, {}, part, preprocessing));
    metrics.set("linear", decoded_metrics(series->linear, {}, part, preprocessing));
  }

 private:
  Window window_;
};

/// Checks `data.window`, and fills in its defaults and the task that it implies. The result lacks what the table tells.
Window resolve_window(DataSettings& settings) {
  const Location place = settings.window.location;
  settings.window = resolve_options(settings.window, window_specs(), "data.window");
  if (settings.columns.time.is_null()) throw InputError(place, "data.window needs data.time, the column of the times.");
  if (settings.classifies.value_or(false))
    throw InputError(settings.location_of("task"),
                     "A series with data.window is forecast as numbers, so its task is regression.");
  settings.classifies = false;
  return {.lags = static_cast<int>(settings.window.at("lags").integer()),
          .horizon = static_cast<int>(settings.window.at("horizon").integer()),
          .ignores_gaps = settings.window.at("gaps").text() == "ignore"};
}

/// Makes the targets the first features, and sets the schema's window.
void add_window(Schema& schema, const Table& table, const Rows& rows, Window window) {
  const std::vector<int>& targets = schema.unfitted.target_columns;
  schema.features.insert(schema.features.begin(), targets.begin(), targets.end());
  for (const int column : targets) schema.uses[column].required = true;
  window.time_column = schema.time;
  window.group_column = schema.group;
  window.has_dates = schema.uses[schema.time].type == ColumnType::date;
  window.cadence = measure_cadence(table, rows, window);
  set_window(schema.unfitted, std::move(window));
}

}  // namespace

std::unique_ptr<DataSource> read_series(DataSettings settings, const DataNeeds& needs) {
  const Window window = resolve_window(settings);
  return load_table(std::move(settings), needs, [&](Schema& schema, const Table& table, const Rows& rows) {
    add_window(schema, table, rows, window);
  });
}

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
  set_window(result, std::move(window));
  return result;
}

const Window* window_of(const Preprocessing& preprocessing) {
  const auto* kind = dynamic_cast<const SeriesKind*>(preprocessing.kind.get());
  return kind != nullptr ? &kind->window() : nullptr;
}

const SeriesPart* details_of(const Part& part) { return dynamic_cast<const SeriesPart*>(part.details.get()); }

void set_window(Preprocessing& preprocessing, Window window) {
  preprocessing.kind = std::make_shared<const SeriesKind>(std::move(window));
}

const Timeline& timeline_of(const SampleLayout& layout) { return dynamic_cast<const WindowLayout&>(layout).timeline(); }

}  // namespace lamina::series
