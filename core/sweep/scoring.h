#pragma once

#include <memory>
#include <vector>

#include "sweep/groups.h"
#include "sweep/trial_records.h"
#include "train/trainer.h"

namespace lamina {

/// A fit at the end of a rung.
struct Outcome {
  /// It is pending where epochs remain. The caller adds the rungs and the time.
  FitRecord record;
  /// Of a pending fit, all that it needs to go on. Of a finished one, `Slot::weights` alone holds its best weights.
  std::shared_ptr<TrialState> state;
};

/// Scores each fit of the group as it stands in `trainer`, which is freed first, to make room on the device.
std::vector<Outcome> score_group(Device& device, const Group& group, std::unique_ptr<Trainer> trainer,
                                 const SweepSettings& settings);

}  // namespace lamina
