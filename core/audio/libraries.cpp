#include "audio/libraries.h"

#include <fmt/core.h>
#include <kiss_fftr.h>
#include <soxr.h>

#include <algorithm>

namespace lamina::audio {

namespace {

void check(soxr_error_t error) {
  if (error != nullptr) throw RunError(fmt::format("Cannot change the sample rate: {}.", error));
}

}  // namespace

Wave resample(std::span<const float> wave, double ratio, std::size_t length, Resampling how) {
  Wave result(length);
  if (ratio == 1 || wave.empty() || length == 0) {
    std::copy_n(wave.begin(), std::min(length, wave.size()), result.begin());
    return result;
  }
  const soxr_quality_spec_t quality = soxr_quality_spec(how == Resampling::cubic ? SOXR_QQ : SOXR_HQ, 0);
  std::size_t written = 0;
  check(soxr_oneshot(1, ratio, 1, wave.data(), wave.size(), nullptr, result.data(), length, &written, nullptr, &quality,
                     nullptr));
  return result;
}

Resampler make_resampler(double ratio) {
  if (ratio == 1) return [](std::span<const float> piece, bool) { return Wave(piece.begin(), piece.end()); };
  soxr_error_t error = nullptr;
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const std::shared_ptr<soxr> state(soxr_create(1, ratio, 1, &error, nullptr, &quality, nullptr), soxr_delete);
  check(error);
  return [state](std::span<const float> piece, bool is_last) {
    constexpr std::size_t room = 1 << 14;
    Wave result;
    for (bool has_moved = true; has_moved;) {
      // A null input tells the filter that no more will come.
      const float nothing = 0;
      const float* input = !piece.empty() ? piece.data() : is_last ? nullptr : &nothing;
      std::size_t taken = 0;
      std::size_t written = 0;
      result.resize(result.size() + room);
      check(soxr_process(state.get(), input, piece.size(), &taken, &result[result.size() - room], room, &written));
      result.resize(result.size() - room + written);
      piece = piece.subspan(taken);
      has_moved = taken > 0 || written > 0;
    }
    return result;
  };
}

RealFft::RealFft(int size)
    : forward_(kiss_fftr_alloc(size, 0, nullptr, nullptr), kiss_fftr_free),
      inverse_(kiss_fftr_alloc(size, 1, nullptr, nullptr), kiss_fftr_free) {
  if (!forward_ || !inverse_) throw std::bad_alloc();
}

void RealFft::forward(const float* samples, std::complex<float>* bins) const {
  kiss_fftr(static_cast<kiss_fftr_cfg>(forward_.get()), samples, reinterpret_cast<kiss_fft_cpx*>(bins));
}

void RealFft::inverse(const std::complex<float>* bins, float* samples) const {
  kiss_fftri(static_cast<kiss_fftr_cfg>(inverse_.get()), reinterpret_cast<const kiss_fft_cpx*>(bins), samples);
}

}  // namespace lamina::audio
