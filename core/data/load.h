#pragma once

// Loads any kind of data. Only this folder knows all the kinds: tables, time series and sound.

#include <functional>
#include <memory>
#include <optional>

#include "prepare/dataset.h"

namespace lamina {

/// Checks the `data` section and reads its files. Tells the user of each choice and each row or column left out.
std::unique_ptr<DataSource> read_data(const Value& data, const DataNeeds& needs);

/// Reads, splits and fits, and keeps nothing of the files.
Dataset load_data(const Value& data, const DataNeeds& needs);

/// What `load_data` would give for just the first rows, with each part's `share_read` and no test file. It gives
/// nothing unless the data is a large plain table whose first rows can be read on their own.
std::optional<Dataset> load_first_rows(const Value& data, DataNeeds needs);

/// A value for `data.memory` that has the data streamed, where its samples would not fit a GPU. Otherwise null.
/// `gpu_bytes` is asked only for large data, and gives 0 where there is no GPU.
Value budget_for_gpu(const Value& data, const DataNeeds& needs, const std::function<std::int64_t()>& gpu_bytes);

/// Reads what `to_value` stored, and checks it, since a model file may be damaged.
Preprocessing preprocessing_from_value(const Value& stored);

}  // namespace lamina
