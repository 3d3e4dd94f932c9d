#pragma once

#include "audio/corpus.h"

namespace lamina::audio {

/// Together with the seed, this decides every random choice of one mix.
struct MixId {
  std::int64_t clip;
  int mix;
  bool for_training;
};

/// `speech` over a stretch of noise. Each kind of `noises` is as likely as any other, and a short noise repeats.
/// No clip is silent, and all outlive the plan.
PlannedUtterance plan_mix(const Clip& speech, const std::vector<std::vector<Clip>>& noises, MixId id,
                          const AudioSettings& settings);

}  // namespace lamina::audio
