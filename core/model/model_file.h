#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/model.h"
#include "prepare/preprocessing.h"

namespace lamina {

class TensorFile;

/// All that is needed to go from a raw row to a prediction.
struct TrainedModel {
  std::shared_ptr<const Model> model;
  Weights weights;
  Preprocessing preprocessing;
  /// What it counts for in an ensemble, relative to the other members. It is positive.
  double ensemble_weight = 1;
  /// For a series, the stored form of its errors by step, which give the intervals. Otherwise it is null.
  Value forecast_errors = {};
};

/// The content of `model.safetensors`.
struct ModelFile {
  /// One, or an ensemble. Its prediction is the weighted mean of its members' probabilities, or of their values in
  /// the target's units.
  std::vector<TrainedModel> members;
  bool fp64 = false;
  /// For the regression of a table with validation rows, the stored form of its `Intervals`. Otherwise it is null.
  Value intervals = {};

  /// Whether any member has an `ensemble_weight` other than 1.
  bool is_weighted() const;
};

/// For `build_model`. It refers to `preprocessing`, and is empty for a series or sound.
InputFinder input_finder(const Preprocessing& preprocessing);

/// The bytes of a model file.
std::string serialize(const ModelFile& content);
void save_model(const std::filesystem::path& path, const ModelFile& content);

/// `path` itself, or the model file in it where it is a run folder.
std::filesystem::path model_file_at(const std::filesystem::path& path);

/// `path` is a model file or a run folder. The file names its plugins, and `registry` must already hold them.
ModelFile load_model(const std::filesystem::path& path, const Registry& registry);
ModelFile load_model(const TensorFile& file, const Registry& registry);

/// The preprocessing that came with a file's weights. Nothing for a file that another program wrote.
std::optional<Preprocessing> stored_preprocessing(const TensorFile& file);

}  // namespace lamina
