#pragma once

#include "audio/settings.h"
#include "prepare/dataset.h"

namespace lamina {

struct AudioPart;

namespace audio {

Preprocessing sound_preprocessing_from_value(const Value& stored);

/// Null unless the data is sound.
const AudioSettings* settings_of(const Preprocessing& preprocessing);
const AudioPart* details_of(const Part& part);

/// Makes the preprocessing that of sound with these settings.
void set_settings(Preprocessing& preprocessing, AudioSettings settings);

}  // namespace audio
}  // namespace lamina
