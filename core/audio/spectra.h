#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "audio/libraries.h"
#include "audio/settings.h"

namespace lamina::audio {

/// [frame][bin] of ln |DFT|^2.
using Spectra = std::vector<float>;

/// Between a wave and its Hamming frames. The wave is mirrored at both ends, so that every sample lies in equally many
/// frames. For one thread at a time.
class Stft {
 public:
  explicit Stft(const AudioSettings& settings);

  /// No bin is below that of white noise whose mean square is `floor`.
  Spectra analyse(std::span<const float> wave, double floor = 0);

  /// The wave that has these spectra and the phases of `noisy`, by weighted overlap-add.
  Wave resynthesise(std::span<const float> noisy, std::span<const double> spectra);

 private:
  std::int64_t start_of(std::int64_t frame) const { return (frame + 1) * settings_.hop - settings_.frame; }
  void transform(std::span<const float> wave, std::int64_t frame);

  const AudioSettings& settings_;
  RealFft fft_;
  Wave window_, samples_;
  std::vector<std::complex<float>> bins_;
};

/// At least 1.
std::int64_t frame_count(std::int64_t samples, const AudioSettings& settings);

double mean_square(std::span<const float> wave);

/// The ratio of powers that these decibels stand for.
double power_ratio(double decibels);

/// `wave` at another rate, for as long a time.
Wave convert_rate(std::span<const float> wave, int from, int to);

}  // namespace lamina::audio
