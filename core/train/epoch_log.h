#pragma once

#include <optional>

#include "base/files.h"
#include "train/recipe.h"
#include "train/run_folder.h"
#include "train/trial_state.h"

namespace lamina {

/// Writes `metrics.jsonl` and, on request, the TensorBoard event file. Both begin empty, even in a resumed run: the
/// checkpoint holds the history, so each epoch stands once, and the files need no sync while the run goes on.
class EpochLog {
 public:
  EpochLog(const RunFolder& folder, const Recipe& recipe);

  /// Appends the epochs that are new since the last call.
  void update(const TrialProgress& progress);
  void sync() { metrics_.sync(); }

 private:
  std::int64_t steps_per_epoch_;
  std::string monitored_;
  std::int64_t epochs_written_ = 0;
  AppendFile metrics_;
  std::optional<AppendFile> events_;
};

}  // namespace lamina
