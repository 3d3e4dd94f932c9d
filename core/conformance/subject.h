#pragma once

// A plugin set up on its own, with chosen options and shape, and random values to call it with.

#include <lamina/abi.h>

#include <random>
#include <span>
#include <string>
#include <vector>

#include "model/model.h"

namespace lamina::conformance {

/// The members that a layer is checked with, where it has any.
inline constexpr int checked_members = 3;

struct Shape {
  int rows;
  int width;
};

/// Dense and row-major. `name` is for messages: "the input", "'weight'".
struct Matrix {
  std::string name;
  std::int64_t columns = 1;
  std::vector<double> values;

  std::int64_t rows() const { return std::ssize(values) / columns; }
  /// "row 2, column 0 of the input".
  std::string place(std::int64_t index) const;
};

struct Subject {
  /// Holds the one layer, even if that is a loss.
  std::shared_ptr<Model> model;
  Shape shape;
  /// The option that differs from its default, as "gain: 1.3". Empty where none does.
  std::string variation;
  /// It stands for an embedding's `activate`, and not for its formula.
  bool is_activation = false;

  const Layer& layer() const { return model->layers.front(); }
  const LaminaPlugin& abi() const { return *layer().plugin.abi; }
  bool is_general() const { return abi().kind == LAMINA_KIND_GENERAL; }
  /// A formula's operands, which an activation lacks.
  std::span<const Operand> operands() const;
  /// The columns of the first argument. A formula that takes parts gets each as an argument of its own.
  int argument_width() const;
  /// An embedding's formula gives a matrix for each code, one below another.
  Shape output_shape() const;
  /// Whether a gradient is owed for this column of this argument.
  bool is_differentiable(std::size_t argument, std::int64_t column) const;
  /// "3 rows of 17 columns, with gain: 1.3".
  std::string describe() const;
};

/// What one trial is called with. Every value is exact in float.
struct Inputs {
  /// The input, then each operand or tensor.
  std::vector<Matrix> arguments;
  /// A formula's noise, or a loss's target.
  Matrix given;
  Matrix output_gradient;
  std::uint64_t seed = 0;
};

/// The rows of the table that an embedding of categories is checked with.
int table_rows(const Embedding& embedding);

/// The nearest width to `wanted` that the plugin accepts, or `wanted` if it accepts none. `changed` takes `value`.
int accepted_width(const Plugin& plugin, int wanted, const OptionSpec* changed = nullptr, const Value& value = {});

/// At each shape, the plugin with its defaults and then with each option changed in turn, since a default of 0 or 1 can
/// hide a mistake. Each has the nearest width that the plugin accepts. It throws if the plugin accepts none.
/// An embedding of numbers comes twice: for its formula, and for its activation.
std::vector<Subject> make_subjects(const Plugin& plugin, const std::vector<Shape>& shapes);

Inputs make_inputs(const Subject& subject, std::uint64_t seed);

/// Numbers, some flags and, for a plugin that takes them, some category indices.
std::vector<InputColumn> mixed_columns(const Plugin& plugin, int width);

/// Random rows for these columns, within the domain of the plugin.
std::vector<double> random_rows(const Plugin& plugin, const std::vector<InputColumn>& columns, int rows,
                                std::mt19937_64& generator);

/// Random targets of the sort that a loss declares.
std::vector<double> random_targets(const Plugin& loss, Shape shape, std::mt19937_64& generator);

}  // namespace lamina::conformance
