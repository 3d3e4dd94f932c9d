#pragma once

#include <fmt/core.h>
#include <lamina/abi.h>

#include <algorithm>
#include <bit>
#include <type_traits>
#include <vector>

#include "conformance/subject.h"

namespace lamina::conformance {

/// A [trial, row, column] array in which everything but the values is a canary: the bands around each trial, and each
/// row's padding. The canary is a signalling NaN of this array's own, so reading it spoils a result, and even adding to
/// it or copying another array's canary over it changes its bits.
template <class S> class GuardedArray {
 public:
  /// `number` tells it from the other arrays of the call. Its values start as canaries too.
  GuardedArray(std::string name, int number, int trials, std::int64_t rows, std::int64_t columns, std::int64_t stride)
      : name_(std::move(name)),
        trials_(trials),
        rows_(rows),
        columns_(columns),
        stride_(stride),
        band_((std::min(rows, max_band_rows) * stride + 512) / 64 * 64),
        trial_stride_((rows * stride + 63) / 64 * 64 + 2 * band_),
        canary_(std::bit_cast<Bits>(std::numeric_limits<S>::signaling_NaN()) + number),
        data_(trials * trial_stride_, std::bit_cast<S>(canary_)) {}

  S* data(int trial = 0) { return &data_[trial * trial_stride_ + band_]; }
  LaminaView view() { return {data(), trial_stride_, stride_}; }

  void write(int trial, const std::vector<double>& values) {
    for (std::int64_t row = 0; row < rows_; ++row)
      std::copy_n(&values[row * columns_], columns_, data(trial) + row * stride_);
  }

  Matrix read(int trial) {
    Matrix matrix{name_, columns_, std::vector<double>(rows_ * columns_)};
    for (std::int64_t row = 0; row < rows_; ++row)
      std::copy_n(data(trial) + row * stride_, columns_, &matrix.values[row * columns_]);
    return matrix;
  }

  /// From now on the values must not change.
  void lock() { locked_ = data_; }

  /// Throws where `pass` wrote to a canary or to a locked value.
  void expect_intact(const char* pass) const {
    for (int trial = 0; trial < trials_; ++trial) {
      expect_canaries(pass, trial, -band_, 0);
      for (std::int64_t row = 0; row < rows_; ++row)
        expect_canaries(pass, trial, row * stride_ + columns_, (row + 1) * stride_);
      expect_canaries(pass, trial, rows_ * stride_, trial_stride_ - band_);
    }
    if (!locked_.empty() && !std::ranges::equal(data_, locked_, {}, bits, bits)) {
      throw RunError(fmt::format("{} changes {}, which it may only read.", pass, name_));
    }
  }

  /// Throws where `pass` left a value as it was at the start.
  void expect_written(const char* pass) {
    for (int trial = 0; trial < trials_; ++trial) {
      for (std::int64_t row = 0; row < rows_; ++row) {
        const S* first = data(trial) + row * stride_;
        const S* unwritten = std::ranges::find(first, first + columns_, canary_, bits);
        if (unwritten == first + columns_) continue;
        throw RunError(fmt::format("{} never writes row {}, column {} of {} in trial {} of {}.", pass, row,
                                   unwritten - first, name_, trial, trials_));
      }
    }
  }

 private:
  using Bits = std::conditional_t<sizeof(S) == 4, std::uint32_t, std::uint64_t>;
  static constexpr std::int64_t max_band_rows = 16;

  static Bits bits(S value) { return std::bit_cast<Bits>(value); }

  void expect_canaries(const char* pass, int trial, std::int64_t first, std::int64_t last) const {
    for (std::int64_t i = first; i < last; ++i) {
      if (bits(data_[trial * trial_stride_ + band_ + i]) == canary_) continue;
      const std::string place =
          i < 0 ? "before the start" : fmt::format("to row {}, column {}", i / stride_, i % stride_);
      throw RunError(
          fmt::format("{} writes out of bounds: {} of {}, which is {} by {}.", pass, place, name_, rows_, columns_));
    }
  }

  std::string name_;
  int trials_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t stride_;
  std::int64_t band_;
  std::int64_t trial_stride_;
  Bits canary_;
  std::vector<S> data_;
  std::vector<S> locked_;
};

}  // namespace lamina::conformance
