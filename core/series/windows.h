#pragma once

#include <string>
#include <vector>

#include "prepare/dataset.h"
#include "series/timeline.h"

namespace lamina::series {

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

}  // namespace lamina::series
