#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

namespace lamina {

/// 8-bit values, such as pixels, that stay 8-bit in memory. Each stands for `byte / divide_by`.
struct Bytes {
  std::vector<std::uint8_t> values;
  double divide_by = 1;
};

using Numbers = std::variant<std::vector<float>, std::vector<double>, Bytes>;

/// `width` neighbouring numbers for each sample. Runs may overlap, so windows over a series are never stored.
struct Segment {
  std::shared_ptr<const Numbers> numbers;
  int width = 0;
  /// Where each sample's run begins in `numbers`. Empty for a plain matrix, where sample i begins at i * width.
  std::vector<std::int64_t> starts = {};
  /// Where these are not empty, each run is scaled as it is read: a number x stands for (x - shift) * factor. They are
  /// [sample][column], and the numbers of a run take the columns in turn. Such a segment holds doubles, and has starts.
  std::vector<double> shifts = {};
  std::vector<double> factors = {};

  std::int64_t start(std::int64_t sample) const { return starts.empty() ? sample * width : starts[sample]; }
};

/// How to undo a scaling that differs from sample to sample: an output y stands for max(origin + unit * y, floor).
struct OutputScaling {
  /// [sample][target].
  std::vector<double> origins;
  /// [sample][column], where the targets take the columns in turn.
  std::vector<double> units;
  std::vector<double> floors;
};

class SampleStore;

/// Rows after preprocessing, as a model takes them.
struct Samples {
  std::int64_t count = 0;
  /// A sample's input is these segments side by side.
  std::vector<Segment> inputs = {};
  /// Dense targets, or else `labels`. Rows to be predicted have neither.
  Segment targets = {};
  std::vector<std::int32_t> labels = {};
  /// Empty where every sample weighs 1.
  std::vector<double> weights = {};
  /// Null for dense samples in memory. A `SparseInputs` takes the place of `inputs`. Any other store means that the
  /// samples are streamed: they then have only `count`, and a Predictor cannot take them.
  std::shared_ptr<const SampleStore> store = {};
  /// Null where all samples' targets are on one scale.
  std::shared_ptr<const OutputScaling> output_scaling = {};

  bool has_targets() const { return targets.width > 0 || !labels.empty(); }
};

/// What one input of the model means, for layers that treat columns differently.
struct InputColumn {
  enum class Kind {
    number,
    /// 0 or 1: a boolean, one place of a one-hot row, a mark for a missing value.
    flag,
    /// An index below `categories`. Only for a model that takes category indices.
    category,
  };
  Kind kind = Kind::number;
  int categories = 0;
};

/// What one loss is given as its targets.
struct TargetShape {
  /// As in DataShape.
  int classes = 0;
  int targets = 0;
  std::vector<std::int64_t> class_counts = {};
  /// With a list of losses: where they begin among the samples' dense targets, of which a label takes one.
  int first = 0;
  /// With a list of losses: the number of outputs that predict them, or 0 where an earlier loss already does.
  int outputs = 0;
};

/// All that a model needs to know about its data in order to have a shape.
struct DataShape {
  std::vector<InputColumn> inputs;
  /// The number of classes where the targets are labels, otherwise 0.
  int classes = 0;
  /// The width of dense targets, otherwise 0.
  int targets = 0;
  /// Training rows of each class, for `class_weights: balanced`. May be empty for a stored model.
  std::vector<std::int64_t> class_counts = {};
  /// With a list of losses, the targets of each. A dense target is then NaN where a row lacks it.
  std::vector<TargetShape> heads = {};
};

}  // namespace lamina
