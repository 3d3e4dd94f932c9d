#pragma once

#include <lamina/units.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/samples.h"
#include "base/value.h"
#include "model/initializer.h"
#include "prepare/loss_needs.h"
#include "registry/registry.h"

namespace lamina {

/// Stands for the model's input where an index into `Model::layers` is expected.
inline constexpr int input_layer = -1;

/// A tensor that the model file stores.
struct TensorInfo {
  /// As PyTorch names it: "hidden.weight".
  std::string name;
  std::vector<std::int64_t> shape;
  Distribution start;
  /// False for state, such as running statistics.
  bool is_parameter = true;
  bool frozen = false;
  /// Its first dimension is the members.
  bool per_member = false;
  /// Under `share`, the earlier tensor that this one equals, or is the transpose of.
  int owner = -1;
  bool transposed = false;

  std::int64_t size() const;
  bool trains() const { return is_parameter && !frozen; }
  bool is_shared() const { return owner >= 0; }
};

/// The unpadded, row-major values of each of `Model::tensors`. A double holds a float exactly.
using Weights = std::vector<std::vector<double>>;

/// An argument of a formula, beyond its input. The SDK's declare.h and embedding.h explain the kinds.
struct Operand {
  enum class Kind {
    parameter,
    constant,
    layer_output,
    model_input,
    part,
    batch_mean,
    batch_variance,
    bin_start,
    bin_end,
    table_rows,
  };
  Kind kind = Kind::constant;
  /// Its tensor, where it has one. For a layer_output that layer, for a model_input the first column, and for a part
  /// its number.
  int index = 0;
  /// A constant has a value for each column, or in an embedding one for all.
  std::vector<double> values = {};
  /// A batch's share in the running average of a statistic.
  double momentum = 0;

  bool is_statistic() const { return kind == Kind::batch_mean || kind == Kind::batch_variance; }
};

/// What an embedding layer does with its input. The SDK's embedding.h explains the forms.
struct Embedding {
  enum class Form { numbers, categories, projections };
  Form form = Form::numbers;
  /// The outputs for each embedded column.
  int width = 0;
  /// The formula runs for each of `terms`, and gives so many `codes`.
  int terms = 0;
  int codes = 1;
  /// The input columns that it embeds, and those that follow the embeddings unchanged. Projections have neither.
  std::vector<int> columns = {};
  std::vector<int> others = {};
  /// For each embedded column, the model's input column that it is a copy of, or -1.
  std::vector<int> sources = {};
  /// The columns' tables stand one below another in one tensor. This has the first row of each, and then the end.
  std::vector<std::int64_t> table_starts = {};

  /// The first tensor is the weight, the table or the projections. Numbers have their bias second.
  enum Tensor { weight, bias };

  /// It found no column of its kind, has no tensors, and passes its input on.
  bool is_idle() const { return form != Form::projections && columns.empty(); }
};

/// Neighbouring columns of a layer's output, or of the model's input.
struct ColumnRun {
  int source = input_layer;
  int first = 0;
  int count = 0;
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
  /// The earlier layer whose output it takes.
  int source = input_layer;
  /// Concat and Columns: what their output is a copy of, in order.
  std::vector<ColumnRun> runs;
  int input_width = 0;
  int output_width = 0;
  /// Its output has this many rows for each row of the batch, one member's after another's.
  int members = 1;
  std::vector<Operand> operands;
  std::optional<Embedding> embedding;
  /// Indices into `Model::tensors`.
  std::vector<int> tensors;
  /// General layers: the numbers of workspace that a trial needs, as a fixed part and a part for each row.
  std::int64_t workspace = 0;
  std::int64_t workspace_per_row = 0;
  bool frozen = false;

  bool has(std::uint64_t trait) const;
  /// Every layer whose output it reads, as its input, as an operand or in a run.
  std::vector<int> sources() const;
  /// The formula takes its input in this many parts, each as wide as the output.
  int parts() const;
  bool takes_statistics() const;
  /// It is the layer that makes a row for each member.
  bool repeats_rows() const;
  /// "layer 'hidden' (Linear)", for messages.
  std::string label() const;
};

/// A loss, with its targets and its place in the model.
struct Head {
  Head(Layer layer, TargetShape shape) : loss(std::move(layer)), target(std::move(shape)) {}

  Layer loss;
  TargetShape target;
  /// Its factor in the sum of the losses.
  double weight = 1;
  /// What a label's row counts for in the mean loss, by class. Empty where all count 1.
  std::vector<double> class_weights;
  /// The softmax layer whose input the loss takes, since it applies the softmax itself; or -1.
  int absorbed = -1;
  /// Where its predictions begin among the model's outputs. It is -1 where an earlier loss predicts the same targets.
  int first_output = 0;

  /// What the sum of a row's elements, over all members, is multiplied by to give the row's loss, before `weight`.
  double element_weight() const;
  /// With one output for two classes, column 0 stands for class 1.
  int first_class() const { return target.classes - loss.input_width; }
};

/// Layers with their plugins resolved and their shapes known. It holds no weights.
struct Model {
  DataShape data;
  /// In the order in which they run: a block's children stand before the block itself.
  std::vector<Layer> layers;
  std::vector<Head> heads;
  std::vector<TensorInfo> tensors;
  /// The name that each path with positions stands for, where the two differ: "1.layers.0" for "block.layers.0".
  std::map<std::string, std::string> names_by_path;

  /// The `model` and `loss` sections with every default and width filled in. They build the same model again.
  Value layers_config;
  Value loss_config;

  /// Where a lone loss makes several predictions of each target, their names: "q0.1", "q0.9"; or "", "std". Prediction
  /// `target * size + i` is then the i-th of that target.
  std::vector<std::string> outputs_per_target;
  /// The units of each, where the loss names its outputs. Otherwise it is empty, and all are values.
  std::vector<Units> output_units;
  /// Where the model was cut off at a hidden layer, the names of that layer's outputs, which are given as they are.
  std::vector<std::string> hidden_names;

  int input_width() const { return static_cast<int>(data.inputs.size()); }
  int output_width() const;
  /// The config has `loss` as a list, so each head has targets of its own, which a row may lack.
  bool has_listed_losses() const { return !data.heads.empty(); }
  /// It is false for a softmax that only a loss reads, and applies itself.
  bool runs(int layer) const;
  int width_of(int layer) const { return layer == input_layer ? input_width() : layers[layer].output_width; }
  int members_of(int layer) const { return layer == input_layer ? 1 : layers[layer].members; }
  /// A shared parameter counts once.
  std::int64_t parameter_count() const;
  bool shares_tensors() const;
};

/// What the layers and the losses ask of the data, as the fields of DataNeeds with these names say.
struct ModelNeeds {
  TargetNeeds target;
  std::vector<ListedLoss> losses;
  bool category_indices = false;
};

/// Either section may be null. Also checks every type and option, so that a mistake shows before the data is read.
ModelNeeds inspect_model(const Registry& registry, const Value& layers, const Value& loss);

/// Gives the model's inputs that are made from the named columns of the data.
using InputFinder = std::function<std::vector<int>(std::span<const Value> names)>;

/// `freeze` is null or a list of layer names or positions. Without `find_inputs`, the data has no columns to choose.
Model build_model(const Registry& registry, const Value& layers, const Value& loss, const DataShape& data,
                  const Value& freeze = {}, const InputFinder& find_inputs = {});

/// The layers up to `last`, with their tensors, which are the first of the model's. `loss` must predict its input
/// unchanged, as MSE does.
Model cut_model(const Model& model, int last, const Plugin& loss);

/// Equal for models that differ only in per-trial options, which may then train as trials of one job.
std::string structure_key(const Model& model);

}  // namespace lamina
