#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "model/optimizer.h"

namespace lamina {

class Ranks;

enum class Precision { fp64, fp32, bf16 };

/// One of the models that train together, with the settings that may differ between them.
struct Trial {
  std::shared_ptr<const Model> model;
  /// Decides the starting weights, the batch order and all noise.
  std::uint64_t seed = 0;
  /// Null at inference.
  std::shared_ptr<const Optimizer> optimizer = {};
  /// 0 for no clipping.
  double clip_norm = 0;
  /// The decay of a moving average of the weights, which is then what is validated and kept.
  std::optional<double> ema = {};
};

/// Trials that train together on the same rows. Their models must have equal `structure_key`s, and so must their
/// optimizers. A single run is a job of one trial.
struct Job {
  std::vector<Trial> trials;
  Precision precision = Precision::fp32;
  std::int64_t batch_size = 1;
  bool shuffle = true;
  bool fusion = true;
  /// The processes that share each training batch, or null. A job with ranks has one trial, and every rank must make
  /// the same calls to its engine.
  Ranks* ranks = nullptr;

  const Model& model() const { return *trials.front().model; }
  const Optimizer& optimizer() const { return *trials.front().optimizer; }
  bool averages() const { return trials.front().ema.has_value(); }
  /// How many further values are kept for each weight: the optimizer's state, and the moving average.
  int weight_states() const { return static_cast<int>(optimizer().state_names.size()) + (averages() ? 1 : 0); }
};

}  // namespace lamina
