#include "audio/spectra.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace lamina::audio {
namespace {

/// Keeps the logarithm of silence finite. It is some 20 dB under the rounding noise of 16-bit sound.
constexpr double least_mean_square = 1e-12;

std::int64_t mirrored(std::int64_t index, std::int64_t size) {
  if (index >= 0 && index < size) return index;
  const std::int64_t folded = (index < 0 ? -1 - index : index) % (2 * size);
  return folded < size ? folded : 2 * size - 1 - folded;
}

float power_of(std::complex<float> bin) { return bin.real() * bin.real() + bin.imag() * bin.imag(); }

}  // namespace

Stft::Stft(const AudioSettings& settings)
    : settings_(settings), fft_(settings.frame), samples_(settings.frame), bins_(settings.frame / 2 + 1) {
  for (int i = 0; i < settings.frame; ++i) {
    const double hamming = 0.54 - 0.46 * std::cos(2 * std::numbers::pi * i / (settings.frame - 1));
    window_.push_back(static_cast<float>(hamming * settings.full_scale));
  }
}

void Stft::transform(std::span<const float> wave, std::int64_t frame) {
  const std::int64_t start = start_of(frame);
  for (int i = 0; i < settings_.frame; ++i)
    samples_[i] = wave.empty() ? 0 : window_[i] * wave[mirrored(start + i, std::ssize(wave))];
  fft_.forward(samples_.data(), bins_.data());
}

Spectra Stft::analyse(std::span<const float> wave, double floor) {
  const auto least = static_cast<float>(std::max(floor, least_mean_square) * mean_square(window_) * settings_.frame);
  Spectra spectra(frame_count(std::ssize(wave), settings_) * bins_.size());
  for (std::int64_t frame = 0, next = 0; next < std::ssize(spectra); ++frame) {
    transform(wave, frame);
    for (const std::complex<float> bin : bins_) spectra[next++] = std::log(std::max(power_of(bin), least));
  }
  return spectra;
}

Wave Stft::resynthesise(std::span<const float> noisy, std::span<const double> spectra) {
  Wave sum(noisy.size()), weight(noisy.size());
  for (std::int64_t frame = 0, next = 0; next < std::ssize(spectra); ++frame) {
    transform(noisy, frame);
    for (std::complex<float>& bin : bins_) {
      const double magnitude = std::exp(spectra[next++] / 2), before = std::sqrt(power_of(bin));
      const double gain = before > 0 ? magnitude / before : 0;
      bin *= static_cast<float>((settings_.limit_gain ? std::min(gain, 1.0) : gain) / settings_.frame);
    }
    fft_.inverse(bins_.data(), samples_.data());
    const std::int64_t start = start_of(frame), end = std::min(start + settings_.frame, std::ssize(noisy));
    for (std::int64_t i = std::max<std::int64_t>(start, 0); i < end; ++i) {
      sum[i] += window_[i - start] * samples_[i - start];
      weight[i] += window_[i - start] * window_[i - start];
    }
  }
  std::ranges::transform(sum, weight, sum.begin(), std::divides());
  return sum;
}

std::int64_t frame_count(std::int64_t samples, const AudioSettings& settings) {
  return std::max<std::int64_t>(1, (samples + settings.frame - 1) / settings.hop);
}

double mean_square(std::span<const float> wave) {
  double sum = 0;
  for (const double sample : wave) sum += sample * sample;
  return wave.empty() ? 0 : sum / static_cast<double>(wave.size());
}

double power_ratio(double decibels) { return std::pow(10, decibels / 10); }

Wave convert_rate(std::span<const float> wave, int from, int to) {
  return resample(wave, static_cast<double>(to) / from, (wave.size() * to + from - 1) / from);
}

}  // namespace lamina::audio
