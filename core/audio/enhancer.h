#pragma once

#include <functional>

#include "audio/spectra.h"

namespace lamina::audio {

/// Cleans one channel of a recording that comes in pieces, with the result that it would have as a whole.
///
/// A sample of the output depends only on the input near it, and on the recording's first frames, from which the noise
/// is estimated. So each piece is cleaned as a recording of its own, with those frames before it and a margin on
/// either side, and the margins are then dropped.
class Enhancer {
 public:
  /// From the noisy spectra of a whole recording to its clean ones.
  using Model = std::function<std::vector<double>(const Spectra&)>;

  /// `settings` must outlive it. `rate` is that of the recording, and of the output.
  Enhancer(const AudioSettings& settings, int rate, Model model);

  /// Takes the next samples, and returns those of the output that they complete. After the last piece, the
  /// output is as long as the input.
  Wave push(std::span<const float> piece, bool is_last);

 private:
  /// The same at the model's rate.
  Wave clean(const Wave& piece, bool is_last);

  const AudioSettings& settings_;
  int rate_;
  Model model_;
  Stft stft_;
  Resampler to_model_, from_model_;
  /// The samples that have come in, that have gone to the model, and that have gone out.
  std::int64_t taken_ = 0, converted_ = 0, given_ = 0;

  /// Whole hops that cover a frame and its context.
  std::int64_t margin_;
  /// The noisy samples that are still needed. The first `cleaned_` of them are only the margin of the rest.
  Wave held_;
  std::int64_t cleaned_ = 0;
  /// The frames of the noise estimate, from the time when `held_` no longer starts where the recording does.
  Spectra first_frames_;
};

}  // namespace lamina::audio
