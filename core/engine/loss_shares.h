#pragma once

// A loss is a weighted mean over the rows that have its targets. A row's share is what it adds to the divisor.

#include <cstdint>
#include <span>
#include <vector>

#include "model/model.h"

namespace lamina {

/// For a model with one loss. `weights` may be null.
double sample_share(const Head& head, const double* weights, const std::int32_t* labels, std::int64_t sample);
double sample_share(const Model& model, const Head& head, const Samples& samples, std::int64_t sample);
bool has_equal_shares(const Model& model, const Samples& samples);

/// With a list of losses: the head's first target, which is a value, the number of a class, or NaN for none.
double first_target(const Head& head, const Samples& samples, std::int64_t sample);

/// The sum of the mean losses as training defines them, over samples that may come a few at a time.
struct LossSum {
  /// For each head.
  std::vector<double> totals = {};
  std::vector<double> shares = {};

  /// `row_losses` are one trial's `Predictions::losses` over all of `samples`.
  void add(const Model& model, const Samples& samples, std::span<const double> row_losses);
  double mean() const;
};

/// The `LossSum::mean` of samples that are all at hand.
double mean_loss(const Model& model, const Samples& samples, std::span<const double> row_losses);

}  // namespace lamina
