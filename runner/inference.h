#pragma once

#include <vector>

#include "arguments.h"
#include "data/prediction.h"
#include "device_choice.h"
#include "model/model_file.h"

namespace lamina {

/// The flags that `predict` and `evaluate` share. `output_help` says what --output is for.
std::vector<Flag> inference_flags(const std::string& output_help);

/// A stored model, run on a raw file.
class Inference {
 public:
  /// With `labelled`, the file must have the targets, and there are losses and metrics.
  Inference(const Arguments& arguments, bool labelled);

  std::vector<OutputColumn> columns() const;
  /// `loss`, then the task's metrics.
  Value metrics() const;
  Value baseline() const;

  Task task() const { return preprocessing().task; }
  const std::vector<std::string>& classes() const { return preprocessing().classes; }
  std::int64_t rows_used() const { return part_.count(); }
  std::int64_t rows_in_file() const { return input_.rows(); }

 private:
  const Model& model() const { return *stored_.members.front().model; }
  const Preprocessing& preprocessing() const { return stored_.members.front().preprocessing; }
  void add_member(const TrainedModel& member);

  DeviceChoice device_;
  Registry registry_;
  ModelFile stored_;
  InputFile input_;
  Part part_;
  /// Each is the mean over the members of an ensemble.
  std::vector<double> decoded_;
  std::vector<double> losses_;
};

}  // namespace lamina
