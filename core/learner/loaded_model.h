#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "learner/device_choice.h"
#include "model/model_file.h"
#include "train/evaluation.h"

namespace lamina {

/// What a model makes of some rows. The numbers are means over the members of an ensemble.
struct Inference {
  /// The rows, as encoded for the first member.
  Part part;
  /// [row][output], as `decode_outputs` gives them.
  std::vector<double> decoded;
  /// Empty without targets.
  std::vector<double> losses;
};

/// The job that runs one member of a model, in the precision in which that model is stored.
Job inference_job(const TrainedModel& member, bool fp64);

/// The `data` section that settings such as "data.header=false" make for a trained model, or null.
Value data_settings(const std::vector<std::string>& settings);

/// A trained model, or an ensemble, on a device. It serves one thread at a time, and any number may share a file.
class LoadedModel {
 public:
  LoadedModel(std::shared_ptr<const ModelFile> file, DeviceChoice device);

  const ModelFile& file() const { return *file_; }
  /// All members have the same task, targets and outputs, so the first stands for them.
  const Model& model() const { return *file_->members.front().model; }
  const Preprocessing& preprocessing() const { return file_->members.front().preprocessing; }

  /// One member's outputs, decoded.
  Predictions predict(std::size_t member, const Samples& samples);

  /// `encode` makes the rows as a member with this preprocessing takes them. A prediction that is not finite is a
  /// RunError, which names `source` and counts the rows on from `first_row`.
  Inference run(const std::function<Part(const Preprocessing&)>& encode, const std::string& source,
                std::int64_t first_row = 0);

  /// `loss`, the task's metrics, and `baseline`.
  Value metrics(const Inference& inference) const;

  /// For sound: widens the outputs' variance to that of clean speech.
  bool equalizes = false;

 private:
  std::shared_ptr<const ModelFile> file_;
  DeviceChoice device_;
  std::vector<std::unique_ptr<Predictor>> predictors_;
};

/// The figures of `LoadedModel::metrics` for rows that come in pieces, in memory that does not grow with them.
class PiecewiseMetrics {
 public:
  explicit PiecewiseMetrics(const LoadedModel& model);

  void add(const Inference& piece);
  Value metrics() const;

 private:
  StreamedScore score_;
  MetricTally baseline_;
};

}  // namespace lamina
