#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "model/safetensors.h"
#include "train/trial_state.h"

namespace lamina {

/// Writes atomically, synced and with a checksum. `states` has an entry for each of the job's trials.
/// `about` is the caller's own record of what was being trained, and `table` holds any numbers of its own.
void save_checkpoint(const std::filesystem::path& path, const Value& about, const Job& job,
                     std::span<const TrialState* const> states, std::span<const double> table = {});

/// A checkpoint whose format and checksum have been verified.
class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& path) : Checkpoint(TensorFile(path)) {}
  explicit Checkpoint(TensorFile file);

  Value about() const { return file_.json("about"); }
  const Location& place() const { return file_.place(); }

  /// `job` has the same trials as the one that was saved.
  std::vector<TrialState> states(const Job& job) const;
  std::vector<double> table(std::int64_t size) const { return file_.values("table", {size}); }

 private:
  TensorFile file_;
};

}  // namespace lamina
