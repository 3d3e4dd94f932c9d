#include "series/smoothing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lamina::series {
namespace {

constexpr std::size_t count = SmootherGains::count;
/// The smoothers come in this many runs, each with one kind of trend.
constexpr std::size_t trend_kinds = 5;

SmootherGains make_gains() {
  struct Trend {
    double gain, damping, drift;
  };
  constexpr Trend trends[trend_kinds] = {{0, 0, 0}, {0, 0, 0.5}, {0, 0, 1}, {0.2, 0.9, 0}, {0.1, 0.98, 0}};
  SmootherGains gains{};
  std::size_t k = 0;
  for (const Trend& trend : trends) {
    for (const double level : {0.05, 0.15, 0.35, 0.65, 1.0}) {
      for (const double seasonal : {-1.0, 0.0, 0.25, 0.7}) {
        gains.level[k] = level;
        gains.slope[k] = level * trend.gain;
        gains.damping[k] = trend.damping;
        gains.drift[k] = trend.drift;
        gains.least_seasonal[k] = std::max(seasonal, 0.0);
        gains.seasonal[k++] = seasonal < 0 ? 0 : 1 - 0.9 * level;
      }
    }
  }
  return gains;
}

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

const SmootherGains& smoother_gains() {
  static const SmootherGains gains = make_gains();
  return gains;
}

void Smoothing::Bank::start(std::span<const double> first, int season) {
  const SmootherGains& gains = smoother_gains();
  const auto length = static_cast<int>(first.size());
  const int head = std::min(length, season);
  pattern.resize(season);
  last_season.resize(season);
  if (shows_rise(length, season))
    rise = (mean_of(first.last(season)) - mean_of(first.first(season))) / (length - season);
  std::vector<double> means(head);
  for (int i = 0; i < length; ++i) {
    const int cycles = (length - i % season + season - 1) / season;
    means[i % season] += (first[i] - rise * i) / cycles;
  }
  const double centre = mean_of(means), first_mean = mean_of(first.first(head));
  for (std::size_t k = 0; k < count; ++k) {
    for (int i = 0; length >= season && gains.seasonal[k] > 0 && i < season; ++i) pattern[i][k] = means[i] - centre;
    slope[k] = gains.slope[k] > 0 ? rise : 0;
    level[k] = first_mean - (rise * gains.drift[k] + slope[k]) * (head + 1) / 2;
  }
}

void Smoothing::Bank::add(double value, double size, std::int64_t index, std::int64_t first_count) {
  const SmootherGains& gains = smoother_gains();
  const std::int64_t season = std::ssize(pattern);
  // At this gain the pattern is the plain mean of the cycles so far.
  const double mean_gain = static_cast<double>(season) / static_cast<double>(std::max(index, first_count) + season);
  const double has_season = season > 1 ? 1 : 0;
  // An error e of a logarithm is one of size * |1 - exp(-e)| in the value. Three terms of that series are enough.
  const double unit = size > 0 ? size : 1, bend = size > 0 ? 1 : 0, drift = rise;
  Each current = pattern[index % season];
  Each levels = level, slopes = slope, errors = error;
  for (std::size_t k = 0; k < count; ++k) {
    const double carried = gains.damping[k] * slopes[k], expected = levels[k] + drift * gains.drift[k] + carried;
    const double miss = value - expected - current[k];
    errors[k] = errors[k] * error_memory + unit * std::abs(miss) * (1 + bend * miss * (miss * (1.0 / 6) - 0.5));
    levels[k] = expected + gains.level[k] * miss;
    slopes[k] = carried + gains.slope[k] * miss;
    const double least = gains.least_seasonal[k];
    current[k] += (least > mean_gain ? least : mean_gain) * gains.seasonal[k] * has_season * miss;
  }
  // The loop works on copies, since a compiler vectorises it only where it knows that nothing overlaps.
  pattern[index % season] = current;
  level = levels;
  slope = slopes;
  error = errors;
  last_sum += value - last_season[index % season];
  last_season[index % season] = value;
  if (index < season) first_sum = last_sum;
  if (index >= first_count && shows_rise(index + 1, static_cast<int>(season)))
    rise = (last_sum - first_sum) / static_cast<double>(season * (index + 1 - season));
}

void Smoothing::Bank::add_forecast(const double* weights, bool is_log, std::int64_t index,
                                   std::span<double> values) const {
  const SmootherGains& gains = smoother_gains();
  constexpr std::size_t run = count / trend_kinds;
  const auto weighted = [&](const Each& each) { return std::transform_reduce(each.begin(), each.end(), weights, 0.0); };
  const double total = std::reduce(weights, weights + count);
  if (total < 1e-12) return;
  std::array<double, trend_kinds> slopes = {};
  for (std::size_t k = 0; k < count; ++k) slopes[k / run] += weights[k] * slope[k];
  std::vector<double> seasonal(std::min(pattern.size(), values.size()));
  for (std::size_t i = 0; i < seasonal.size(); ++i) seasonal[i] = weighted(pattern[(index + i) % pattern.size()]);
  const double drift = rise * weighted(gains.drift);
  double trend = weighted(level);
  for (std::size_t step = 0; step < values.size(); ++step) {
    trend += drift;
    for (std::size_t kind = 0; kind < trend_kinds; ++kind) trend += slopes[kind] *= gains.damping[kind * run];
    const double mean = (trend + seasonal[step % seasonal.size()]) / total;
    values[step] += total * (is_log ? std::exp(mean) : mean);
  }
}

Smoothing::Smoothing(std::span<const double> first, int season)
    : is_positive_(std::ranges::min(first) > 0), first_count_(std::ssize(first)) {
  plain_.start(first, season);
  if (is_positive_) {
    std::vector<double> logs(first.size());
    std::ranges::transform(first, logs.begin(), [](double value) { return std::log(value); });
    logs_.start(logs, season);
  }
  for (const double value : first) add(value);
}

void Smoothing::add(double value) {
  is_positive_ &= value > 0;
  plain_.add(value, 0, count_, first_count_);
  if (is_positive_) logs_.add(std::log(value), value, count_, first_count_);
  ++count_;
}

void Smoothing::forecast(std::span<const double> preferences, std::span<double> values) const {
  // The weights sharpen with the square root of the effective number of errors in each decaying sum.
  const double sharpness = std::sqrt((1 - std::pow(error_memory, count_)) / (1 - error_memory));
  std::array<double, smoother_count> all = {};
  const std::span weights = std::span(all).first(is_positive_ ? smoother_count : count);
  for (std::size_t k = 0; k < weights.size(); ++k) {
    const double error = k < count ? plain_.error[k] : logs_.error[k - count];
    weights[k] = (preferences.empty() ? 0 : preferences[k]) - sharpness * std::log(error + 1e-300);
  }
  const double greatest = std::ranges::max(weights);
  double total = 0;
  for (double& weight : weights) total += weight = weight > greatest - 30 ? std::exp(weight - greatest) : 0;
  for (double& weight : weights) weight /= total;
  std::ranges::fill(values, 0.0);
  plain_.add_forecast(all.data(), false, count_, values);
  if (is_positive_) logs_.add_forecast(all.data() + count, true, count_, values);
}

void Smoothing::add_errors(int step, double truth, double weight, std::span<double> errors) const {
  const SmootherGains& gains = smoother_gains();
  double reach = 0;
  for (std::size_t k = 0; k < count; ++k) {
    const double damping = gains.damping[k];
    if (k % (count / trend_kinds) == 0) reach = damping * (1 - std::pow(damping, step + 1)) / (1 - damping);
    const auto guess = [&](const Bank& bank) {
      return bank.level[k] + bank.rise * gains.drift[k] * (step + 1) + bank.slope[k] * reach +
             bank.pattern[(count_ + step) % bank.pattern.size()][k];
    };
    // The cost is capped, so that one outlier does not outweigh all other windows.
    const auto cost = [&](double value) { return std::min(weight * std::abs(value - truth), 100.0); };
    errors[k] += cost(guess(plain_));
    errors[count + k] += cost(is_positive_ ? std::exp(guess(logs_)) : guess(plain_));
  }
}

std::vector<double> preferences_from(std::span<const double> errors) {
  // A smoother with 7% more error starts at half the weight.
  constexpr double sharpness = 10, tiny = 1e-9;
  const double least = std::ranges::min(errors);
  std::vector<double> preferences;
  for (const double error : errors) preferences.push_back(sharpness * std::log((least + tiny) / (error + tiny)));
  return preferences;
}

}  // namespace lamina::series
