#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/samples.h"
#include "base/value.h"
#include "model/initializer.h"
#include "registry/registry.h"

namespace lamina {

/// A tensor that the model file stores.
struct TensorInfo {
  /// As PyTorch names it: "hidden.weight".
  std::string name;
  std::vector<std::int64_t> shape;
  Distribution start;
  /// False for state, such as running statistics.
  bool is_parameter = true;
  bool frozen = false;

  std::int64_t size() const;
  bool trains() const { return is_parameter && !frozen; }
};

/// The unpadded, row-major values of each of `Model::tensors`. A double holds a float exactly.
using Weights = std::vector<std::vector<double>>;

/// An argument of a pointwise, row or loss formula, beyond its input.
struct Operand {
  enum class Kind { parameter, constant, block_input, model_input };
  Kind kind = Kind::constant;
  /// parameter: its tensor. block_input: the first layer of the block. model_input: the first column.
  int index = 0;
  /// constant: one value for each column.
  std::vector<double> values = {};
};

struct Layer {
  /// The path that addresses it: "hidden", "2", "block.layers.0".
  std::string name;
  Plugin plugin;
  /// The full form of its component, with its place in the config.
  Value options;
  /// The plugin's own object, which holds these options.
  std::shared_ptr<void> instance;
  /// The first number of each of the plugin's options, as the instance got it.
  std::vector<double> option_numbers;
  int input_width = 0;
  int output_width = 0;
  std::vector<Operand> operands;
  /// Indices into `Model::tensors`.
  std::vector<int> tensors;
  /// General layers: the numbers of workspace that a trial needs, as a fixed part and a part for each row.
  std::int64_t workspace = 0;
  std::int64_t workspace_per_row = 0;
  bool frozen = false;

  bool has(std::uint64_t trait) const;
  /// "layer 'hidden' (Linear)", for messages.
  std::string label() const;
};

/// Layers with their plugins resolved and their shapes known. It holds no weights.
struct Model {
  DataShape data;
  /// In the order in which they run: a block's children stand before the block itself.
  std::vector<Layer> layers;
  Layer loss;
  std::vector<TensorInfo> tensors;

  /// The `model` and `loss` sections with every default and width filled in. They build the same model again.
  Value layers_config;
  Value loss_config;

  /// The last layer is the softmax that the loss applies itself, so it does not run.
  bool loss_absorbs_last_layer = false;
  /// What a label's row counts for in the mean loss, by class. Empty where all count 1.
  std::vector<double> class_weights;
  /// Where the loss makes several predictions of each target, their names: "q0.1", "q0.9". Output
  /// `target * size + i` is then the i-th prediction of that target.
  std::vector<std::string> outputs_per_target;
  /// Predictions are probabilities: by the loss's link or the last layer. With two classes and one output, that of
  /// class 1.
  bool predicts_probabilities = false;

  int input_width() const { return static_cast<int>(data.inputs.size()); }
  int output_width() const { return loss.input_width; }
  std::int64_t parameter_count() const;
};

/// What the layers and the loss ask of the data, known before it is read.
struct ModelNeeds {
  /// A class loss, or a last layer that normalises a row.
  bool implies_classes = false;
  /// A loss of values, and no such last layer.
  bool implies_values = false;
  /// Dense targets must not be normalised: counts, or the 0 and 1 of multi-label rows.
  bool raw_targets = false;
  /// The loss is of independent probabilities, so several target columns mean multi-label classification.
  bool binary_targets = false;
  /// The first layer takes categorical columns as indices, not as one-hot rows.
  bool category_indices = false;
};

/// Either section may be null. Also checks every type and option, so that a mistake shows before the data is read.
ModelNeeds inspect_model(const Registry& registry, const Value& layers, const Value& loss);

/// `freeze` is null or a list of layer names or positions.
Model build_model(const Registry& registry, const Value& layers, const Value& loss, const DataShape& data,
                  const Value& freeze = {});

/// Equal for models that differ only in per-trial options, which may then train as trials of one job.
std::string structure_key(const Model& model);

}  // namespace lamina
