#pragma once

// The layers that a config gets where it lists none. docs/defaults.md states the rules.

#include "base/value.h"
#include "prepare/dataset.h"

namespace lamina {

/// Under this many training rows, a model is smaller and more strongly regularised.
inline constexpr double few_rows = 1'000;

/// The keys of `automatic_model_specs`, as the config's `model` sets them or else as suits the data.
struct ModelChoices {
  ModelChoices(const Value& config, const Dataset& data);

  Value layers() const;

  /// Whether it is the model of `effort: normal`, and not the plain one.
  bool is_embedded;
  std::int64_t width = 256;
  /// Above 0, a layer of so many units and no activation comes before the hidden ones.
  std::int64_t projection = 0;
  std::int64_t depth = 3;
  double dropout = 0;
  std::int64_t members = 1;
  Value activation = "ReLU";
  /// The layer that embeds the numbers, or null.
  Value embedding = {};
  /// The width of the first hidden layer's input.
  double inputs = 0;

 private:
  void suit_plain(double rows);
  void suit_embedded(double rows, const DataShape& shape);
  void take(const Value& given);
};

/// Whether a checked config leaves a table's model to `effort: normal` or `best`.
bool wants_embedded_model(const Value& config);

}  // namespace lamina
