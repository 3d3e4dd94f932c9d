#pragma once

#include <lamina/units.h>

#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/samples.h"
#include "base/value.h"
#include "metrics/calibration.h"
#include "metrics/decision.h"

namespace lamina {

/// A fitted map of one number. Without knots it is z = (x - offset) / divisor, with a curve before or after. With them
/// it is piecewise linear, from the rising `knots` to the rising `levels`, and flat beyond the ends.
struct Scaler {
  enum class Curve {
    none,
    /// Then z / sqrt(1 + (z / bound)^2). Only inputs are clipped, so this is never inverted.
    smooth_clip,
    /// First log(max(x + shift, least)).
    logarithm,
  };
  static constexpr double bound = 3;

  double offset = 0;
  double divisor = 1;
  std::vector<double> knots = {};
  std::vector<double> levels = {};
  Curve curve = Curve::none;
  double shift = 0;
  double least = 0;

  bool is_affine() const { return knots.empty() && curve == Curve::none; }
  double apply(double x) const { return is_affine() ? (x - offset) / divisor : apply_curve(x); }
  /// Scales each value in place, to the same bits as the above.
  void apply(std::span<double> values) const;
  double invert(double y) const { return is_affine() ? y * divisor + offset : invert_curve(y); }

 private:
  double apply_curve(double x) const;
  double invert_curve(double y) const;
};

enum class ColumnType { number, boolean, date, category };

const char* type_name(ColumnType type);

/// How one column of the file becomes neighbouring inputs of the model. In order, they are:
/// - number: `scaler.apply(x)`, where a missing x is `fill`
/// - boolean: 0 or 1, or `fill`
/// - date, as days since 1970: as a number, then sin and cos of 2 pi x / period for each of `periods`
/// - category: a one-hot row over `categories`, all 0 for any other value; or, `as_index`, one input that is
///   1 + the place in `categories`, and 0 for a missing or other value
/// and last, with `flags_missing`, 1 where the cell is missing and otherwise 0.
struct Feature {
  /// The column's position in the training file. `Preprocessing::columns` has its name.
  int column = 0;
  ColumnType type = ColumnType::number;
  double fill = 0;
  Scaler scaler = {};
  std::vector<double> periods = {};
  std::vector<std::string> categories = {};
  bool as_index = false;
  bool flags_missing = false;
  /// The least and the greatest number in the training rows. Where a model file does not say, they are infinite.
  double low = -INFINITY;
  double high = INFINITY;
  /// The sorted `rare_mark` of each category that the training file has but `categories` leaves out. Only messages use
  /// it, so it is null if there are too many to be worth storing.
  std::optional<std::vector<std::uint32_t>> rare = std::vector<std::uint32_t>();

  int width() const;
};

/// The index of each feature's first input, and then the number of all their inputs.
std::vector<int> input_starts(const std::vector<Feature>& features);

/// A short checksum, which takes less room in a model file than the word would.
std::uint32_t rare_mark(std::string_view category);

/// One dense target.
struct Target {
  std::string name;
  Scaler scaler = {};
  /// Over the training rows, in its own units: the trivial prediction.
  double mean = 0;
};

/// `several` is the task of a model with a list of losses. Each of its TargetGroups has one of the other tasks.
enum class Task { classification, multi_label, regression, several };

const char* task_name(Task task);
/// Refuses a stored name that is none of those.
Task task_named(const Value& name);

/// How many outputs a model has for each target. `per_target` names them, and is empty if there is only one.
inline std::size_t outputs_for_each(std::span<const std::string> per_target) {
  return per_target.empty() ? 1 : per_target.size();
}

/// The targets that one loss of a list takes. prepare/target_groups.h explains how they are encoded.
struct TargetGroup {
  Task task = Task::regression;
  /// Its stretch of `Preprocessing::targets` and of `target_columns`.
  int first = 0;
  int count = 1;
  std::vector<std::string> classes = {};
  std::vector<std::int64_t> class_counts = {};
  std::optional<std::size_t> positive = {};
  /// What its first loss predicts, as in `Outputs`.
  std::vector<std::string> per_target = {};
  std::vector<Units> units = {};
  /// Its two classes share one output.
  bool has_one_output = false;

  int decoded_width() const;
  int outputs() const { return has_one_output ? 1 : decoded_width(); }
};

struct TargetStatistics;
class DataKind;
std::shared_ptr<const DataKind> plain_table_kind();

/// All that was fitted on the training rows: the way from a raw row to a model's input, and back from its output.
struct Preprocessing {
  /// The name of every column of the training table. Without a header, its position as text.
  std::vector<std::string> columns;
  bool has_header = false;
  /// Where the targets and the sample weight stand among `columns`. Targets from a file of their own come last.
  std::vector<int> target_columns;
  int weight_column = -1;
  /// The keys of the `data` section that say what cells mean, such as `missing`. They hold for later files too.
  Value reading = Value::map();

  std::vector<Feature> features;
  /// Numeric columns that would be features, were they not constant. An exported graph still has a place for them.
  std::vector<int> constant_columns;
  /// Further inputs after those of the features, or null.
  std::shared_ptr<const TargetStatistics> statistics;

  Task task = Task::regression;
  /// Classification: the names of the classes in order, and the training rows of each.
  std::vector<std::string> classes;
  std::vector<std::int64_t> class_counts;
  Calibration calibration;
  DecisionRule decision;
  /// For every other task.
  std::vector<Target> targets;
  /// With a list of losses: the groups of those targets, and the group that each loss takes.
  std::vector<TargetGroup> groups;
  std::vector<int> loss_groups;

  /// Never null. A time series and sound keep what else they need here. Sound has no columns or features.
  std::shared_ptr<const DataKind> kind = plain_table_kind();

  DataShape shape() const;
  /// The task and the classes of the target in this place of `target_columns`.
  Task task_of(std::size_t target) const;
  const std::vector<std::string>& classes_of(std::size_t target) const;
  std::optional<std::size_t> positive_class() const { return decision.positive_of(classes.size()); }
  /// Whether it has a step that a reader of version 1 of the model file would silently ignore.
  bool needs_version_2() const;
};

/// The stored form. Its `source` key, "table", "series" or "audio", keeps a reader from taking one for another.
Value to_value(const Preprocessing& preprocessing);

/// Reads the parts of the stored form that a table has, and checks them, since a model file may be damaged. With
/// `steps` above 0 the targets are features as well, and are listed once for each of so many steps ahead.
Preprocessing table_preprocessing_from_value(const Value& stored, int steps = 0);

/// Reads and checks only the list `targets`.
std::vector<Target> targets_from_value(const Value& stored);

/// Refuses a stored form whose part `what` does not hold what it should.
void require_valid(bool holds, const Value& stored, const std::string& what);

}  // namespace lamina
