#include "metrics/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lamina {
namespace {

constexpr std::size_t most_values = 1 << 19;
constexpr std::size_t least_rows = 2000;
/// The standard deviations of normal priors on the logarithms of the temperature and of the factors. Without priors,
/// the temperature would go to 0 if every row were predicted correctly, and so would the factor of a class without
/// rows.
constexpr double temperature_deviation = 0.3;
constexpr double factor_deviation = 5;
constexpr double largest_log_power = 1.5;
constexpr int halvings = 12;
constexpr int most_factor_steps = 30;

class Fitter {
 public:
  Fitter(std::span<const double> probabilities, std::span<const std::int32_t> labels)
      : classes_(probabilities.size() / labels.size()), rows_(labels.size()), counts_(classes_), factors_(classes_, 1) {
    for (std::size_t row = 0; row < rows_; ++row) {
      for (const double probability : probabilities.subspan(row * classes_, classes_))
        logits_.push_back(std::log(std::max(probability, 1e-30)));
      label_logits_ += logits_[row * classes_ + labels[row]];
      ++counts_[labels[row]];
    }
  }

  Calibration fit() {
    const double temperature = fit_temperature(false);
    const double plain_loss = loss();
    fit_factors();
    // The factors are kept only if they improve the Bayesian information criterion.
    if (plain_loss - loss() <= static_cast<double>(classes_ - 1) * std::log(static_cast<double>(rows_)) / 2)
      return {temperature};
    return {fit_temperature(true), factors_};
  }

 private:
  void set_power(double power) {
    power_ = power;
    powers_.resize(logits_.size());
    std::ranges::transform(logits_, powers_.begin(), [&](double logit) { return std::exp(power * logit); });
  }

  double total_of(std::size_t row) const {
    return std::inner_product(factors_.begin(), factors_.end(), &powers_[row * classes_], 0.0);
  }

  /// Calls `visit(place, class, probability)` for each calibrated probability.
  template <class Visit> void for_each_probability(const Visit& visit) const {
    for (std::size_t row = 0; row < rows_; ++row) {
      const double scale = 1 / total_of(row);
      for (std::size_t c = 0, i = row * classes_; c < classes_; ++c, ++i) visit(i, c, scale * factors_[c] * powers_[i]);
    }
  }

  double loss() const {
    double sum = -power_ * label_logits_;
    for (std::size_t c = 0; c < classes_; ++c) sum -= counts_[c] * std::log(factors_[c]);
    for (std::size_t row = 0; row < rows_; ++row) sum += std::log(total_of(row));
    return sum;
  }

  /// Newton's method for each factor alone. All move at once, so each takes half of its step.
  void fit_factors() {
    constexpr double prior = 1 / (factor_deviation * factor_deviation);
    double largest = 1;
    for (int step = 0; step < most_factor_steps && largest > 1e-3; ++step) {
      std::vector<double> expected(classes_), variances(classes_);
      for_each_probability([&](std::size_t, std::size_t c, double probability) {
        expected[c] += probability;
        variances[c] += probability * (1 - probability);
      });
      largest = 0;
      for (std::size_t c = 0; c < classes_; ++c) {
        const double slope = counts_[c] - expected[c] - prior * std::log(factors_[c]);
        const double change = std::clamp(slope / (variances[c] + prior), -1.0, 1.0) / 2;
        factors_[c] *= std::exp(change);
        largest = std::max(largest, std::abs(change));
      }
    }
  }

  /// Minimises the summed loss plus the prior, by bisecting on its slope with respect to the logarithm of the power.
  double fit_temperature(bool with_factors) {
    double low = -largest_log_power, high = largest_log_power;
    for (int i = 0;; ++i) {
      const double middle = (low + high) / 2;
      set_power(std::exp(middle));
      if (with_factors) fit_factors();
      if (i == halvings) return std::exp(-middle);
      double expected = 0;
      for_each_probability([&](std::size_t at, std::size_t, double share) { expected += share * logits_[at]; });
      const double slope =
          power_ * (expected - label_logits_) + middle / (temperature_deviation * temperature_deviation);
      (slope < 0 ? low : high) = middle;
    }
  }

  std::size_t classes_, rows_;
  /// [row][class]: the logarithms of the probabilities, and the probabilities to the power of `power_`.
  std::vector<double> logits_, powers_;
  std::vector<double> counts_, factors_;
  /// The sum, over the rows, of the logit of the true class.
  double label_logits_ = 0;
  double power_ = 1;
};

}  // namespace

void Calibration::apply(std::span<double> probabilities) const {
  if (is_identity()) return;
  double total = 0;
  for (std::size_t i = 0; i < probabilities.size(); ++i)
    total += probabilities[i] = std::pow(probabilities[i], 1 / temperature) * (factors.empty() ? 1 : factors[i]);
  for (double& probability : probabilities) probability /= total;
}

void Calibration::store(Value& into) const {
  if (temperature != 1) into.set("temperature", temperature);
  if (!factors.empty()) into.set("class_factors", value_list(factors));
}

Calibration Calibration::from_value(const Value& stored, std::size_t classes) {
  Calibration calibration;
  if (const Value* temperature = stored.find("temperature")) calibration.temperature = temperature->number();
  if (const Value* factors = stored.find("class_factors")) {
    for (const Value& factor : factors->items()) calibration.factors.push_back(factor.number());
  }
  const std::vector<double>& factors = calibration.factors;
  if (calibration.temperature <= 0 ||
      (!factors.empty() && (factors.size() != classes || std::ranges::min(factors) <= 0)))
    throw InputError(stored.location, "The model's preprocessing is damaged: the calibration is not valid.");
  return calibration;
}

CalibrationRows::CalibrationRows(std::size_t rows, std::size_t classes)
    : rows_(rows), classes_(classes), wanted_(std::min(rows, std::max(most_values / classes, least_rows))) {
  probabilities_.reserve(wanted_ * classes);
}

void CalibrationRows::add(std::span<const double> probabilities, std::span<const std::int32_t> labels) {
  for (std::size_t row = 0; (row = labels_.size() * rows_ / wanted_ - seen_) < labels.size();) {
    const auto own = probabilities.subspan(row * classes_, classes_);
    probabilities_.insert(probabilities_.end(), own.begin(), own.end());
    labels_.push_back(labels[row]);
  }
  seen_ += labels.size();
}

Calibration CalibrationRows::fit() const { return Fitter(probabilities_, labels_).fit(); }

}  // namespace lamina
