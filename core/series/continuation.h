#pragma once

#include <vector>

#include "series/timeline.h"

namespace lamina::series {

/// Each series of a file as its forecast sees it: an unbroken past, and then the rows to come.
struct Continuation {
  /// `steps` are the rows to come, and `lags` the past rows that a network needs.
  Continuation(const tables::Table& table, const Timeline& timeline, const Preprocessing& preprocessing, int lags,
               int steps);

  /// A table with a row for each place, from one that has the rows of the file.
  tables::Table table_from(const tables::Table& file, const Preprocessing& preprocessing) const;

  struct Series {
    /// The place of its first row to come, and how many rows of its past lie before that.
    std::int64_t origin;
    std::int64_t past;
    /// How many rows of the past were filled in, and how many of those to come the file has.
    std::int64_t filled;
    std::int64_t given;
  };
  std::vector<Series> series;

  /// The timeline of the table that `table_from` makes, in which row i is place i.
  Timeline timeline;
  /// For each place, the row of the file that has its other inputs: its own, or else the last before it.
  tables::Rows rows;
  std::vector<double> times;
  /// [target column][place].
  std::vector<std::vector<double>> targets;
};

}  // namespace lamina::series
