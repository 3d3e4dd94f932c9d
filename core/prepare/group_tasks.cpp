// Shares out the target columns among a list of losses, and decides the task of each group.

#include <fmt/core.h>

#include <algorithm>

#include "base/options.h"
#include "base/silence.h"
#include "prepare/column_types.h"
#include "prepare/schema.h"
#include "table/column_index.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

/// The losses that take the same columns, as one.
struct Claim {
  std::vector<int> columns;
  ListedLoss loss;
};

std::vector<int> columns_taken(const ListedLoss& loss, const Table& table, const std::vector<int>& targets) {
  if (loss.target.is_null()) return targets;
  ColumnIndex index(table);
  std::vector<int> columns;
  for (const Value& name : one_or_many(loss.target)) {
    const int column = index.require(name);
    if (std::ranges::count(targets, column) == 0)
      throw InputError(name.location,
                       fmt::format("Column {} is not in data.target. Add it there.", table.label(column)));
    if (std::ranges::count(columns, column) > 0)
      throw InputError(name.location, fmt::format("This loss names column {} twice.", table.label(column)));
    columns.push_back(column);
  }
  if (columns.empty()) throw InputError(loss.target.location, "`target` is an empty list.");
  return columns;
}

void join_claim(ListedLoss& first, const ListedLoss& later) {
  // The first loss predicts, so a later one must not change unasked what it learns.
  if (later.needs.implies_classes && !first.needs.implies_classes && first.task != "classification")
    throw InputError(later.location, "This loss takes classes, but an earlier one takes the same targets as values.");
  const bool is_raw = first.needs.raw_targets || first.task == "classification";
  if (later.needs.raw_targets && !is_raw && first.normalize_target.is_null()) {
    throw InputError(
        later.location,
        "This loss needs its targets as they are, but an earlier one scales them. List this one first, or give "
        "that one `normalize_target: None`.");
  }
  first.needs.raw_targets |= later.needs.raw_targets;
  for (const auto key : {&ListedLoss::task, &ListedLoss::normalize_target}) {
    if ((later.*key).is_null() || later.*key == first.*key) continue;
    throw InputError((later.*key).location,
                     "An earlier loss takes the same targets, and it decides their task and their scaling.");
  }
}

std::vector<Claim> claims_of(const Table& table, Preprocessing& whole, std::span<const ListedLoss> losses) {
  std::vector<Claim> claims;
  for (const ListedLoss& loss : losses) {
    const std::vector<int> columns = columns_taken(loss, table, whole.target_columns);
    const auto earlier = std::ranges::find_if(claims, [&](const Claim& claim) {
      return std::ranges::find_first_of(claim.columns, columns) != claim.columns.end();
    });
    whole.loss_groups.push_back(static_cast<int>(earlier - claims.begin()));
    if (earlier == claims.end()) {
      claims.push_back({columns, loss});
    } else if (earlier->columns == columns) {
      join_claim(earlier->loss, loss);
    } else {
      throw InputError(loss.location,
                       fmt::format("An earlier loss takes column {} too. Two losses must have the same `target`, or no "
                                   "column in common. One without `target` takes all of data.target.",
                                   table.label(*std::ranges::find_first_of(columns, earlier->columns))));
    }
  }
  return claims;
}

void require_all_taken(const Table& table, const std::vector<int>& targets, std::span<const Claim> claims,
                       const DataSettings& settings) {
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const auto takes = [&](const Claim& claim) { return std::ranges::count(claim.columns, targets[i]) > 0; };
    if (std::ranges::any_of(claims, takes)) continue;
    throw InputError(
        settings.columns.target.empty() ? settings.location_of("train") : settings.columns.target[i].location,
        fmt::format("No loss takes the target {}. Name it in the `target` of a loss, or move it to "
                    "data.ignore.",
                    table.label(targets[i])));
  }
}

Normalizer normalizer_of(const ListedLoss& loss, Task task, const DataSettings& settings) {
  const bool is_raw = task != Task::regression || loss.needs.raw_targets;
  if (loss.normalize_target.is_null())
    return is_raw ? Normalizer("None") : settings.normalize_target.value_or(Normalizer("Standard"));
  Normalizer given = Normalizer::for_targets(loss.normalize_target);
  if (!is_raw || given.type() == Normalizer::Type::none) return given;
  throw InputError(loss.normalize_target.location,
                   "normalize_target must be None, since this loss needs its targets as they are.");
}

/// `data.positive` holds for each target that has such a class.
void choose_positives(std::vector<TargetGroup>& groups, const Value& given) {
  if (given.is_null()) return;
  const std::string label = given.is_text() ? given.text() : to_json(given);
  for (TargetGroup& group : groups) {
    if (const std::int32_t place = CategoryIndex(group.classes).find(label); place >= 0) group.positive = place;
  }
  if (std::ranges::none_of(groups, [](const TargetGroup& group) { return group.positive.has_value(); }))
    throw InputError(given.location,
                     fmt::format("data.positive is {}, which is a class of no target.", in_quotes(label)));
}

}  // namespace

void choose_group_tasks(Table& table, Schema& schema, const DataSettings& settings, const DataNeeds& needs) {
  if (settings.classifies)
    throw InputError(settings.location_of("task"), "With a list of losses, give `task` to each loss that needs it.");
  Preprocessing whole = std::move(schema.unfitted);
  const std::vector<Claim> claims = claims_of(table, whole, needs.losses);
  require_all_taken(table, whole.target_columns, claims, settings);
  whole.task = Task::several;
  whole.target_columns.clear();
  const Silence silence(Silence::Of::notices);
  for (const auto& [columns, loss] : claims) {
    DataSettings own_settings = settings;
    own_settings.positive = {};
    if (!loss.task.is_null()) own_settings.classifies = loss.task == "classification";
    schema.unfitted = {};
    schema.unfitted.reading = whole.reading;
    schema.unfitted.target_columns = columns;
    try {
      choose_task(table, schema, own_settings, loss.needs);
    } catch (const InputError& error) {
      throw InputError(loss.location, fmt::format("The targets do not suit this loss or its `task`. {}", error.what()));
    }
    const Preprocessing& own = schema.unfitted;
    whole.groups.push_back({.task = own.task,
                            .first = static_cast<int>(whole.targets.size()),
                            .count = static_cast<int>(columns.size()),
                            .classes = own.classes,
                            .per_target = loss.per_target,
                            .units = loss.units,
                            .has_one_output = own.classes.size() == 2 && loss.needs.binary_targets});
    schema.target_normalizers.insert(schema.target_normalizers.end(), columns.size(),
                                     normalizer_of(loss, own.task, settings));
    for (const int column : columns) {
      whole.target_columns.push_back(column);
      whole.targets.push_back({table.columns[column].name});
    }
  }
  choose_positives(whole.groups, settings.positive);
  schema.unfitted = std::move(whole);
}

}  // namespace lamina::tables
