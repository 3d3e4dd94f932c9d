#pragma once

// The metrics and the baselines of a forecast.

#include <functional>
#include <memory>
#include <vector>

#include "prepare/scoring.h"
#include "series/windows.h"

namespace lamina::series {

enum class Baseline { seasonal, linear, last_value };

/// What a labelled Part of a time series holds besides its samples.
struct SeriesPart : PartDetails {
  std::shared_ptr<const EncodedRows> rows;
  /// For each sample, the place of its first target.
  std::vector<std::int64_t> places;
  /// [series][column]: what MASE divides by, or 0 where that is not defined.
  std::shared_ptr<const std::vector<double>> scales;
  /// Gives [sample][target]. With a long horizon these are large, so they are made when they are scored.
  std::function<std::vector<double>(Baseline)> baseline;
};

const SeriesPart* details_of(const Part& part);

/// For each series and column, the mean size of a change over one season in the rows before those that are inside.
/// Where those show no change, as for training rows or a whole file, it is that of the rows inside.
std::vector<double> mase_scales(const EncodedRows& rows, int season, const std::vector<bool>& is_inside);

std::shared_ptr<const SeriesPart> series_details(std::shared_ptr<const EncodedRows> rows,
                                                 const Preprocessing& preprocessing, std::vector<std::int64_t> places,
                                                 std::shared_ptr<const std::vector<double>> scales);

/// The details of the union of some parts of one file, such as the folds of a backtest. `rows` are its sorted rows.
std::shared_ptr<const SeriesPart> united_details(std::span<const Part* const> parts,
                                                 std::span<const std::int64_t> rows);

/// The seasonal naive forecast from `place`, for the row `step` after it.
double seasonal_naive(const TargetRows& rows, int season, std::int64_t place, std::int64_t step, std::size_t column);

/// The metrics of a table's targets, and `mase`.
std::unique_ptr<Scorer> score_forecasts(const Preprocessing& preprocessing, std::span<const std::string> per_target);

void add_series_baselines(Value& metrics, const Part& part, const Preprocessing& preprocessing);

/// A sentence on the best baseline that beats the model on these rows, or nothing. `what` names the rows.
std::string lost_to_baseline(const Value& metrics, const Value& baselines, const std::string& what);

}  // namespace lamina::series
