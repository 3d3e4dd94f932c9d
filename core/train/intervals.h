#pragma once

#include <span>
#include <vector>

#include "metrics/conformal.h"
#include "model/model.h"
#include "prepare/dataset.h"

namespace lamina {

/// The bounds of a table's regression: a ConformalBand for each target. A band's regressors are a row's prediction and
/// its inputs, as encoded for the first member of an ensemble.
class Intervals {
 public:
  /// Some rows with their decoded outputs.
  struct Rows {
    const Part& part;
    std::span<const double> decoded;
    /// Where `part` has no inputs, as the rows of all folds do not, they are looked up in this data's parts.
    const Dataset* data = nullptr;
  };

  /// Whether a model of this data can have intervals.
  static bool suit(const Dataset& data);

  /// Returns the stored form, or null where a prediction is not finite.
  static Value fit(const Model& model, const Rows& held_out);

  /// `model` must outlive it.
  Intervals(const Model& model, const Value& stored);

  std::int64_t held_out_rows() const { return bands_.front().rows(); }
  double largest_share() const { return bands_.front().largest_share(); }

  /// [row][target].
  std::vector<Interval> of(const Rows& rows, double share) const;

 private:
  Intervals(const Model& model, const Rows& held_out);

  /// [pick][regressor]. Each row's first place is left for `put_predictions`, and the inputs follow it.
  std::vector<double> regressors_of(const Rows& rows, std::span<const std::int64_t> picks) const;
  void put_predictions(const Rows& rows, std::span<const std::int64_t> picks, std::size_t target,
                       std::span<double> regressors) const;

  const Model& model_;
  /// The number of inputs that serve as regressors: all of the model's, or none.
  int inputs_;
  std::vector<ConformalBand> bands_;
};

}  // namespace lamina
