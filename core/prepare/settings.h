#pragma once

// The `data` section as typed settings. Only settings.cpp looks its keys up by name.

#include <optional>
#include <vector>

#include "prepare/scaler.h"
#include "table/reader.h"

namespace lamina {

/// `data.validation` or `data.test`. At most one of the three ways to name rows is set.
struct HeldOut {
  /// Each end is a number, a date as text, or null where the range is open.
  struct TimeRange {
    Value from, to;
  };

  double fraction = 0;
  std::optional<TimeRange> times;
  /// A path, shards, or a map of them.
  Value files;
  Location location;
  /// A fraction holds out at least this many distinct times. A forecast sets it to its horizon.
  int least_times = 0;

  bool names_files() const { return !files.is_null(); }
  /// Whether it takes rows of the train file.
  bool takes_rows() const { return times || fraction > 0; }
};

/// The keys that name columns. A column is a Value: its name or its position, with the place where it was written.
struct ColumnSettings {
  std::vector<Value> target, ignore, categorical;
  std::optional<std::vector<Value>> features;
  /// For a series: the inputs that are known ahead, and those that are fixed.
  std::vector<Value> future, fixed;
  /// Each is one column, or null. For a series, the group and the time may be lists.
  Value group, time, weight;

  /// The columns that are named for anything but `ignore`.
  std::vector<Value> used() const;
};

/// The keys that say how any file is read. They are all that a trained model takes of the section.
struct ReadingSettings {
  /// `section` has been resolved, and has at least these keys.
  explicit ReadingSettings(const Value& section);

  /// Checks a `data` section that may have no other keys. It may be null.
  static ReadingSettings for_trained_model(const Value& given);

  tables::ReadOptions options;
  /// The keys of CellRules, as `Preprocessing::reading` stores them.
  Value cell_rules;
  /// `data.memory` in bytes.
  std::optional<std::int64_t> memory;
  Location memory_location;
};

/// An empty optional is a choice that is left to Lamina. It is filled in once the data has been seen.
struct DataSettings {
  /// Checks all that needs no file.
  explicit DataSettings(const Value& given);

  /// The section as it was given, with every default. It knows where each key was written, for error messages.
  Value section;
  ReadingSettings reading;
  /// A path, shards, or a map of them.
  Value train;
  HeldOut validation, test;
  ColumnSettings columns;
  std::optional<std::int64_t> split_seed, max_categories, chunk_rows;
  /// `data.task` is classification, and not regression.
  std::optional<bool> classifies;
  /// `data.task` is reconstruction, which is a regression of the inputs.
  bool reconstructs = false;
  std::optional<bool> target_statistics;
  /// A label, or null.
  Value positive;
  std::optional<Normalizer> normalize, normalize_target;
  /// These are null for a plain table. Each kind of data reads its own, and writes it back with its defaults.
  Value window, audio;

  const Location& location_of(std::string_view key) const { return section.at(key).location; }
  bool holds_rows_out() const { return validation.takes_rows() || test.takes_rows(); }

  /// The values of `train`, `validation` and `test` by their keys, where they name files.
  std::vector<Value::Entry> files() const;

  /// How the train file is read.
  tables::ReadOptions train_options(bool fp64) const;
};

/// The section with the choices that have been made, as a run's `config.yaml` pins them.
Value to_value(const DataSettings& settings);

}  // namespace lamina
