#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "learner/loaded_model.h"

namespace lamina {

/// Changes how a model of sound mixes and resynthesises, by settings such as "data.audio.snr=5". Those that would
/// change the model's inputs are refused.
void change_sound_settings(ModelFile& file, const std::vector<std::string>& settings);

/// Enhances a sound file, a folder of them or a Pfile into `output`. Returns the number of files.
std::int64_t enhance_sound(LoadedModel& model, const std::string& input, const std::string& output);

/// Sound to score a model on. Exactly one of `clean` and `noise` is given.
struct SoundRequest {
  /// Noisy sound where `clean` is given, and otherwise clean sound, which is mixed with `noise`.
  std::string input;
  std::string clean = {};
  std::string noise = {};
  /// A new or empty folder for each clip, under noisy, clean and enhanced. If it is not given, no clip is written.
  std::string output = {};
};

/// Returns the metrics, those of the unprocessed sound as `baseline`, and the number of frames as `rows`.
Value evaluate_sound(LoadedModel& model, const SoundRequest& request);

}  // namespace lamina
