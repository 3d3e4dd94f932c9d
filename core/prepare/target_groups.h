#pragma once

// A model with a list of losses. The targets that one loss takes are a group, which has a task of its own and is
// decoded and scored as if it were a model's only one. The samples have one dense target for each column: a scaled
// value or the number of a class, and NaN in all of a group's where the row lacks any of them.

#include <span>
#include <string>
#include <vector>

#include "prepare/scoring.h"

namespace lamina {

/// The preprocessing of a model that has only this group's targets. It has no `columns` or `features`.
Preprocessing alone(const Preprocessing& whole, const TargetGroup& group);

/// The names of the group's columns.
std::vector<std::string> names_of(const Preprocessing& whole, const TargetGroup& group);

/// The group's columns of `decoded`, in every row.
std::vector<double> decoded_of(const Preprocessing& whole, const TargetGroup& group, std::span<const double> decoded);

/// The rows of a part that have a group's targets, with only those targets and only the group's decoded outputs.
struct GroupRows {
  /// `all_decoded` may be empty.
  GroupRows(const Preprocessing& whole, const TargetGroup& group, const Part& all, std::span<const double> all_decoded);

  Part part;
  std::vector<double> decoded;
};

/// Its metrics have only the map `targets`, in which each target has those of its task and `rows`.
std::unique_ptr<Scorer> score_groups(const Preprocessing& whole, bool is_bounded);

/// For the stored form of a Preprocessing. Reading checks them against its targets.
void store_groups(const Preprocessing& whole, Value& stored);
void read_groups(const Value& stored, Preprocessing& whole);

}  // namespace lamina
