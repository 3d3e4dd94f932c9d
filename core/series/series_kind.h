#pragma once

#include <memory>

#include "prepare/dataset.h"
#include "prepare/settings.h"
#include "series/window.h"

namespace lamina::series {

inline constexpr const char* streaming_obstacle = "The windows of a time series are made in memory.";

/// Reads a table whose settings have a `window`.
std::unique_ptr<DataSource> read_series(DataSettings settings, const DataNeeds& needs);

Preprocessing series_preprocessing_from_value(const Value& stored);

/// Null unless the data is a time series.
const Window* window_of(const Preprocessing& preprocessing);

/// Makes the preprocessing that of a time series with this window.
void set_window(Preprocessing& preprocessing, Window window);

}  // namespace lamina::series
