#pragma once

#include "prepare/data_kind.h"
#include "series/timeline.h"

namespace lamina::series {

/// Makes a window for each row of a timeline that has enough rows before and after it.
class WindowLayout : public SampleLayout {
 public:
  explicit WindowLayout(Timeline timeline) : SampleLayout(timeline.rows), timeline_(std::move(timeline)) {}

  const Timeline& timeline() const { return timeline_; }

  /// A row without its targets is one to be forecast, and is left out.
  tables::Rows input_rows(const tables::Table& table, const Preprocessing& preprocessing) const override;

  /// Repeats the fitted targets for each step of the horizon, and fits the linear baseline and the smoothing.
  void fit(Preprocessing& fitted, const tables::Table& table, const tables::Rows& train) const override;

  /// A window belongs to the rows that hold all its targets. Its inputs may reach back to any row.
  PartMaker labelled(const tables::Table& table, const Preprocessing& preprocessing, bool fp64) const override;

  Part unlabelled(const tables::Table& table, const Preprocessing& preprocessing, bool fp64) const override;

 private:
  Timeline timeline_;
};

/// At most `count` of the places, spread evenly, and with the last.
std::vector<std::int64_t> spread_places(std::span<const std::int64_t> places, std::size_t count);

}  // namespace lamina::series
