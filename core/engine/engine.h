#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/samples.h"
#include "engine/loss_shares.h"
#include "engine/rbm.h"
#include "plan/job.h"

namespace lamina {

/// The sets of values, each shaped like `Model::tensors`, that an engine holds for each trial.
/// With the step count they are the whole state of training.
enum class Slot { weights, best_weights, average, first_state };

/// The slot of each of `Optimizer::state_names`.
inline Slot state_slot(int index) { return static_cast<Slot>(static_cast<int>(Slot::first_state) + index); }

/// The slots that the steps change.
std::vector<Slot> training_slots(const Trial& trial);
/// The slot that is validated and kept as the best. In `Slot::average`, tensors that do not train have their current
/// values.
inline Slot evaluated_slot(const Job& job) { return job.averages() ? Slot::average : Slot::weights; }

/// A job in training on one device. It starts with each trial's seeded weights and fitted statistics.
///
/// Steps count from 0 across epochs, and an epoch has ceil(rows / batch_size) of them. A step's batch and noise follow
/// from its number and the trial's seed, so no result depends on how the steps are split between calls.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Runs the steps from `first_step` on, one for each row of `rates` ([step][trial]), and waits only at the end.
  /// Returns each batch's mean loss, also as [step][trial]. A trial that turns NaN touches no other.
  virtual std::vector<double> train(std::int64_t first_step, std::span<const Rates> rates) = 0;

  /// Each trial's mean loss over the validation rows, in inference mode at the job's precision.
  virtual std::vector<double> validation_loss() = 0;

  /// Copies these trials' `evaluated_slot` to their best weights, on the device.
  virtual void keep_best(std::span<const int> trials) = 0;

  /// A job has its `training_slots`, and with validation rows `best_weights`.
  virtual Weights read(int trial, Slot slot) = 0;
  virtual void write(int trial, Slot slot, const Weights& values) = 0;

  /// Remembers every trial's `training_slots` on the device, so that `rewind` can return to them.
  virtual void mark() = 0;
  virtual void rewind() = 0;
};

/// A model's outputs and losses for some rows.
struct Predictions {
  /// [trial][row][output], after the loss's link: probabilities, or values on the scale of the samples' targets.
  std::vector<double> outputs;
  /// [trial][row][head], where the samples have targets: the row's loss, with the head's weight and without the
  /// sample's. It is 0 where the row lacks the head's targets.
  std::vector<double> losses;
};

/// Trained models of one structure, in inference mode.
class Predictor {
 public:
  virtual ~Predictor() = default;
  virtual Predictions predict(const Samples& samples, std::int64_t first, std::int64_t count) = 0;
};

/// How a device would run a job, for `runner check`.
struct Explanation {
  /// The name of the path that the planner picks, and the rule that picked it.
  std::string path;
  std::string reason;
  /// A line for each group of layers that runs as one, with why it ends there.
  std::vector<std::string> stages;
  /// The device memory that the job needs, including its data.
  std::int64_t bytes = 0;
};

/// A CPU or a GPU. Different engines of one device may be made and used from different threads at once.
class Device {
 public:
  virtual ~Device() = default;

  /// "cpu" or "cuda:0".
  virtual std::string id() const = 0;
  /// The processor's model, and the threads in use on a CPU.
  virtual std::string description() const = 0;
  /// What `precision: auto` means here.
  virtual Precision preferred_precision() const = 0;
  virtual std::int64_t free_bytes() const = 0;
  virtual std::int64_t total_bytes() const = 0;

  virtual Explanation explain(const Job& job, const Samples& train, const Samples* validation) const = 0;

  /// Compiles what a job on a plain table would need, so that `make_engine` need not wait for it. The job may be a
  /// guess, since only kernels with the very same source are used later.
  virtual void compile_kernels(const Job& /*job*/, std::int64_t /*validation_rows*/) const {}

  /// `validation` may be null. A job that does not fit is refused with the bytes needed and free.
  virtual std::unique_ptr<Engine> make_engine(const Job& job, std::shared_ptr<const Samples> train,
                                              std::shared_ptr<const Samples> validation) = 0;

  /// Uses the job's models, precision and fusion. `weights` has an entry for each trial.
  virtual std::unique_ptr<Predictor> make_predictor(const Job& job, std::span<const Weights> weights) = 0;

  /// Trains the last of `stack` on the hidden probabilities that those before it give for the samples' inputs.
  virtual void train_rbm(std::span<Rbm> stack, const RbmTraining& training, const Samples& samples) = 0;
};

}  // namespace lamina
