#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/schema.h"
#include "data/series/timeline.h"

namespace lamina {

/// What a Part of a time series holds besides its samples.
struct SeriesPart {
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

/// Checks `data.window`, and fills in its defaults and the task that it implies.
void resolve_window(Value& data);

/// Makes the targets the first features, and sets the schema's window.
void add_window(tables::Schema& schema, const tables::Table& table, const tables::Rows& rows, const Value& data);

/// Repeats the fitted targets for each step of the horizon, and fits the linear baseline on the training rows.
void fit_window(Preprocessing& fitted, const tables::Table& table, const Timeline& timeline, const tables::Rows& train);

/// The same, but for a horizon of 1.
Preprocessing single_step(Preprocessing preprocessing);

/// A table's rows, each preprocessed once. Windows are overlapping runs of them.
class Windows {
 public:
  /// All three must outlive it.
  Windows(const tables::Table& table, const Timeline& timeline, const Preprocessing& preprocessing, bool fp64);

  /// The windows whose targets all lie in `rows`; their inputs may reach back to any row. `what` names the rows.
  Part labelled(const tables::Rows& rows, const std::string& what) const;

  /// A window for each row that has a full history.
  Part unlabelled() const;

  /// [place][input of one row].
  const std::shared_ptr<const Numbers>& numbers() const { return rows_.samples->inputs.front().numbers; }

 private:
  Part make_part(const std::vector<std::int64_t>& places, bool labelled, const std::string& what) const;
  void add_truth(Part& part, const std::vector<std::int64_t>& places) const;

  const tables::Table& table_;
  const Timeline& timeline_;
  const Preprocessing& preprocessing_;
  Part rows_;
};

}  // namespace series
}  // namespace lamina
