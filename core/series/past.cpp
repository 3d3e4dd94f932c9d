#include "series/past.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lamina::series {

double change_memory(const Window& window) { return 1 - 2.0 / (std::max({window.lags, 3 * window.season, 24}) + 1); }

Past::Past(const Window& window, bool smooths)
    : lags_(window.lags), season_(window.season), memory_(change_memory(window)), smooths_(smooths) {}

void Past::add(double value) {
  if (const std::size_t kept = std::max(lags_, season_); values_.size() >= 2 * kept) {
    for (std::vector<double>* old : {&values_, &changes_})
      old->erase(old->begin(), old->end() - static_cast<std::ptrdiff_t>(kept));
  }
  const bool has_change = count_ >= season_;
  changes_.push_back(has_change ? value - values_[values_.size() - season_] : 0);
  values_.push_back(value);
  all_changes_ += std::abs(changes_.back());
  late_changes_ = late_changes_ * memory_ + std::abs(changes_.back());
  late_weight_ = late_weight_ * memory_ + (has_change ? 1 : 0);
  const double distance = value - mean_;
  mean_ += distance / static_cast<double>(++count_);
  squares_ += distance * (value - mean_);
  was_negative_ |= value < 0;
  if (smoothing_) smoothing_->add(value);
  if (smooths_ && count_ == lags_) smoothing_.emplace(values_, season_);
}

std::span<const double> Past::values() const { return std::span(values_).last(std::min(lags_, count_)); }
std::span<const double> Past::changes() const { return std::span(changes_).last(std::min(lags_, count_)); }

double Past::seasonal(int step) const {
  return count_ < season_ ? values_.back() : values_[values_.size() - season_ + step % season_];
}

Past::Spread Past::window_spread() const {
  const std::span<const double> window = values();
  const auto length = static_cast<double>(window.size());
  // Distances from one of the values are exactly 0 in a constant window, as those from a rounded mean are not.
  const auto distance = [&](double value) { return value - window.back(); };
  const double shift = std::transform_reduce(window.begin(), window.end(), 0.0, std::plus(), distance) / length;
  const auto square = [&](double value) { return (distance(value) - shift) * (distance(value) - shift); };
  return {window.back() + shift,
          std::sqrt(std::transform_reduce(window.begin(), window.end(), 0.0, std::plus(), square) / length)};
}

Past::Spread Past::whole_spread() const { return {mean_, std::sqrt(squares_ / static_cast<double>(count_))}; }

double Past::mean_change() const { return count_ > season_ ? all_changes_ / static_cast<double>(count_ - season_) : 0; }

double Past::unit() const {
  const double deviation = window_spread().deviation;
  if (count_ <= season_) return deviation;
  return std::max(std::lerp(late_changes_ / late_weight_, mean_change(), long_run_share), least_unit_share * deviation);
}

double Past::floor() const { return was_negative_ ? -HUGE_VAL : 0; }

}  // namespace lamina::series
