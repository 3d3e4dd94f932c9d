#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "model/model.h"
#include "plan/update_rule.h"

namespace lamina {

class Ranks;

enum class Precision { fp64, fp32, bf16 };

/// One of the models that train together, with the settings that may differ between them.
struct Trial {
  std::shared_ptr<const Model> model;
  /// Decides the starting weights, the batch order and all noise.
  std::uint64_t seed = 0;
  double weight_decay = 0;
  double beta2 = 0.999;
  double eps = 1e-8;
  /// 0 for no clipping.
  double clip_norm = 0;
};

/// What the schedule gives one trial for one step.
struct Rates {
  double lr = 0;
  /// The optimizer's momentum, or its first beta.
  double momentum = 0;
};

/// Trials with one `structure_key`, trained on the same rows. A single run is a job of one trial.
struct Job {
  std::vector<Trial> trials;
  UpdateRule rule = UpdateRule::sgd;
  Precision precision = Precision::fp32;
  std::int64_t batch_size = 1;
  bool shuffle = true;
  bool fusion = true;
  /// The processes that share each training batch, or null. All make the same calls of their engines, for one trial.
  Ranks* ranks = nullptr;

  const Model& model() const { return *trials.front().model; }
};

}  // namespace lamina
