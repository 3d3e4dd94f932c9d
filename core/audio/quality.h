#pragma once

#include <span>

#include "audio/frames.h"

namespace lamina::audio {

/// One utterance of a Part, made from `spectra`, which is [sample][bin] for the whole Part.
Wave enhanced_wave(const Part& part, std::size_t utterance, std::span<const double> spectra,
                   const AudioSettings& settings);

/// Adds `lsd` and `segmental_snr`, in dB, as means over the utterances, and `by_snr`, a list of the same for each input
/// ratio. Empty `spectra` score the unprocessed input. Pfiles have no waves, so they get null and an empty list.
void add_quality(Value& metrics, std::span<const double> spectra, const Part& part, const AudioSettings& settings);

/// sqrt(variance of the targets / variance of a model's outputs for them).
double equalizer_of(std::span<const double> outputs, const Part& part);

}  // namespace lamina::audio
