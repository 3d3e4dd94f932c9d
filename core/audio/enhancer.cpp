#include "audio/enhancer.h"

#include <algorithm>

#include "audio/frames.h"

namespace lamina::audio {

Enhancer::Enhancer(const AudioSettings& settings, int rate, Model model)
    : settings_(settings),
      rate_(rate),
      model_(std::move(model)),
      stft_(settings),
      to_model_(make_resampler(static_cast<double>(settings.rate) / rate)),
      from_model_(make_resampler(static_cast<double>(rate) / settings.rate)),
      margin_(std::int64_t{(settings.frame + settings.hop - 1) / settings.hop + settings.context} * settings.hop) {}

Wave Enhancer::push(std::span<const float> piece, bool is_last) {
  taken_ += std::ssize(piece);
  Wave noisy = to_model_(piece, is_last);
  if (is_last) noisy.resize((taken_ * settings_.rate + rate_ - 1) / rate_ - converted_);
  converted_ += std::ssize(noisy);
  Wave result = from_model_(clean(noisy, is_last), is_last);
  if (is_last) result.resize(taken_ - given_);
  given_ += std::ssize(result);
  return result;
}

Wave Enhancer::clean(const Wave& piece, bool is_last) {
  held_.insert(held_.end(), piece.begin(), piece.end());
  const std::int64_t hop = settings_.hop;
  const std::int64_t ready = is_last ? std::ssize(held_) : (std::ssize(held_) - margin_) / hop * hop;
  if (!is_last && (ready <= cleaned_ || converted_ < settings_.noise_frames * hop)) return {};

  const Spectra own = stft_.analyse(held_);
  const std::int64_t bins = settings_.bins, frames = std::ssize(own) / bins, overlap = overlapping_frames(settings_);
  const std::int64_t silent = first_frames_.empty() ? silent_frames(own, bins) : frames;
  const std::int64_t first = silent > 0 ? silent + overlap : 0, end = first + settings_.noise_frames;
  // The sound has begun, but too little of it is there for the noise estimate.
  if (!is_last && silent < frames && end + overlap > frames) return {};

  Spectra noisy = first_frames_;
  noisy.insert(noisy.end(), own.begin(), own.end());
  const std::vector<double> spectra = model_(noisy);
  const Wave all = stft_.resynthesise(held_, std::span(spectra).last(own.size()));
  Wave result(all.begin() + cleaned_, all.begin() + ready);
  if (is_last) return result;

  const std::int64_t unneeded = std::max<std::int64_t>(ready - margin_, 0);
  if (unneeded > 0 && silent < frames) first_frames_.assign(own.begin() + first * bins, own.begin() + end * bins);
  held_.erase(held_.begin(), held_.begin() + unneeded);
  cleaned_ = ready - unneeded;
  return result;
}

}  // namespace lamina::audio
