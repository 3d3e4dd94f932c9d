#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/options.h"

namespace lamina {

/// How sound becomes samples: `data.audio`, and what was learnt with it.
///
/// A frame is `bins` values of ln |DFT|^2. A sample's input is the noisy frames from `context` before its own to
/// `context` after it, then the noise estimate; its target is the clean frame. `Preprocessing::targets` has a scaler
/// for each bin, which serves all three.
struct AudioSettings {
  /// Checks `data.audio`.
  explicit AudioSettings(const Value& given);

  /// With every default filled in. The fields from `rate` to `vary_tilt` are its values.
  Value options;
  int rate, frame, hop, context, noise_frames, mixes;
  double full_scale, floor_db, lead_in;
  bool limit_gain;
  std::vector<double> snrs;
  double vary_speed, vary_level, vary_tilt;

  /// frame / 2 + 1, unless Pfiles said otherwise.
  int bins;
  /// Decides the mixes.
  std::int64_t seed = 0;
  /// What variance equalisation multiplies the model's outputs by.
  double equalizer = 1;

  int input_width() const { return (2 * context + 1 + (noise_frames > 0 ? 1 : 0)) * bins; }
};

/// The keys of `data.audio`.
std::span<const OptionSpec> audio_specs();

Value to_value(const AudioSettings& settings);
AudioSettings audio_settings_from_value(const Value& stored);

}  // namespace lamina
