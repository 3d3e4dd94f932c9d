#pragma once

#include <string>
#include <vector>

#include "prepare/dataset.h"
#include "series/window.h"

namespace lamina {

struct DataSettings;

/// What a labelled Part of a time series holds besides its samples.
struct SeriesPart : PartDetails {
  /// [sample][target]: the two simple forecasts.
  std::vector<double> last_value;
  std::vector<double> linear;
  /// For each sample, its first target's time and place in the timeline.
  std::vector<double> times;
  std::vector<std::int64_t> places;
  /// The leading samples that follow one another in one series, and that series' name.
  std::int64_t first_run = 0;
  std::string first_name = {};
};

namespace series {

inline constexpr const char* streaming_obstacle = "The windows of a time series are made in memory.";

/// Reads a table whose settings have a `window`.
std::unique_ptr<DataSource> read_series(DataSettings settings, const DataNeeds& needs);

Preprocessing series_preprocessing_from_value(const Value& stored);

/// Null unless the data is a time series.
const Window* window_of(const Preprocessing& preprocessing);
const SeriesPart* details_of(const Part& part);

/// Makes the preprocessing that of a time series with this window.
void set_window(Preprocessing& preprocessing, Window window);

}  // namespace series
}  // namespace lamina
