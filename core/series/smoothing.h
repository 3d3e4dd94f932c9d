#pragma once

// Exponential smoothing without a search for its parameters. A fixed set of smoothers runs through the series side by
// side, and a forecast is their mean, weighted by how well each has foretold the next value so far. That takes one
// pass, and gives a forecast from every row that has seen nothing after that row.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace lamina::series {

/// The gains of the smoothers. Each runs on the values, and again on their logarithms while all have been positive.
struct SmootherGains {
  static constexpr std::size_t count = 100;
  using Each = std::array<double, count>;

  /// The shares of an error that go to the level and to the slope.
  Each level, slope;
  /// The factor by which the slope decays with each step.
  Each damping;
  /// The share of the whole past's mean rise that is added at each step.
  Each drift;
  /// The share of an error that goes to the seasonal pattern falls with each cycle, down to `least_seasonal`. It is
  /// then multiplied by `seasonal`, which is 0 for a smoother without a pattern.
  Each least_seasonal, seasonal;
};

const SmootherGains& smoother_gains();

inline constexpr std::size_t smoother_count = 2 * SmootherGains::count;
/// The factor by which a smoother's sum of errors decays with each step.
inline constexpr double error_memory = 0.995;

/// Whether so many first values show a rise that is not just part of the season.
inline bool shows_rise(std::int64_t values, int season) { return values >= season + (season + 1) / 2; }

class Smoothing {
 public:
  /// Takes its first level, slope and pattern from `first`, and then runs through those values.
  Smoothing(std::span<const double> first, int season);

  void add(double value);

  /// The next values. A preference is the logarithm of a smoother's weight before its errors count.
  void forecast(std::span<const double> preferences, std::span<double> values) const;

  /// Adds the error that each smoother makes on `truth`, which comes `step` rows after the next, times `weight`.
  void add_errors(int step, double truth, double weight, std::span<double> errors) const;

 private:
  using Each = SmootherGains::Each;

  /// All smoothers of the values, or of their logarithms.
  struct Bank {
    void start(std::span<const double> first, int season);
    /// In the bank of logarithms, `size` is the original value. In the other it is 0.
    void add(double value, double size, std::int64_t index, std::int64_t first_count);
    /// Adds the smoothers' weighted mean, or with `is_log` its exponential, times the sum of their weights.
    void add_forecast(const double* weights, bool is_log, std::int64_t index, std::span<double> values) const;

    Each level = {}, slope = {}, error = {};
    /// These two have an entry for each place in the season.
    std::vector<Each> pattern;
    std::vector<double> last_season;
    double first_sum = 0, last_sum = 0, rise = 0;
  };

  Bank plain_, logs_;
  bool is_positive_;
  std::int64_t first_count_;
  std::int64_t count_ = 0;
};

/// The preferences that follow from each smoother's total error over many forecasts.
std::vector<double> preferences_from(std::span<const double> errors);

}  // namespace lamina::series
