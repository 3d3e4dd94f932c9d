#pragma once

#include <string>
#include <vector>

#include "prepare/dataset.h"
#include "prepare/settings.h"
#include "table/table.h"

namespace lamina::tables {

/// A target of at most so many whole numbers is taken for classes.
inline constexpr std::size_t most_guessed_classes = 20;

enum class Role { feature, target, weight, group, time, ignored, left_out };

struct ColumnUse {
  Role role = Role::feature;
  ColumnType type = ColumnType::number;
  /// A feature that the user asked for, or a part of an array. It stays even if it is constant.
  bool required = false;
  /// Why it is left out.
  std::string reason = {};
  /// Its numbers are taken for categories, since they have leading zeros.
  bool holds_codes = false;
};

/// What each column of the training file is for, whichever rows are later trained on.
struct Schema {
  std::vector<ColumnUse> uses;
  /// The columns of the features in the order of the model's inputs, before constant ones are left out.
  std::vector<int> features;
  int group = -1;
  int time = -1;
  /// The preprocessing without what is fitted to the training rows: the features, the class counts and the targets'
  /// scaling.
  Preprocessing unfitted;
  /// With a list of losses, the scaling of each target.
  std::vector<Normalizer> target_normalizers;
};

/// Decides the task and each column's role and type, and interprets the table's columns in place.
Schema apply_schema(Table& table, const DataSettings& settings, const DataNeeds& needs);

/// Takes a column that has a `reason` out of the features, and tells the user.
void leave_out(const Table& table, Schema& schema, int column);

/// Sets the task and, for classification, the classes. Interprets the target columns in place.
void choose_task(Table& table, Schema& schema, const DataSettings& settings, const TargetNeeds& needs);

/// The same for each group of targets that a list of losses makes.
void choose_group_tasks(Table& table, Schema& schema, const DataSettings& settings, const DataNeeds& needs);

/// The index among `classes` of the one that `data.positive` names. Refuses any other label.
std::size_t find_positive(const Value& given, const std::vector<std::string>& classes);

}  // namespace lamina::tables
