#include "prepare/preprocessing.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/checksum.h"
#include "prepare/data_kind.h"
#include "prepare/reconstruction.h"
#include "prepare/target_groups.h"
#include "prepare/target_statistics.h"

namespace lamina {
namespace {

constexpr std::array type_names = {"number", "boolean", "date", "category"};
constexpr std::array curve_names = {"none", "smooth_clip", "logarithm"};
constexpr std::array task_names = {"classification", "multi-label classification", "regression", "several tasks"};

/// Reads the list at `key`, which may be absent.
template <class Read> auto read_list(const Value& stored, const char* key, Read read) {
  std::vector<std::decay_t<std::invoke_result_t<Read, const Value&>>> items;
  if (const Value* list = stored.find(key)) {
    for (const Value& item : list->items()) items.push_back(std::invoke(read, item));
  }
  return items;
}

template <class Enum, class Names> Enum read_name(const Value& stored, const Names& names) {
  const auto found = std::ranges::find(names, stored.text());
  require_valid(found != names.end(), stored, "the name '" + stored.text() + "'");
  return static_cast<Enum>(found - names.begin());
}

void store(Value& into, const Scaler& scaler) {
  if (scaler.knots.empty()) {
    into.set("offset", scaler.offset);
    into.set("divisor", scaler.divisor);
  } else {
    into.set("knots", value_list(scaler.knots));
    into.set("levels", value_list(scaler.levels));
  }
  if (scaler.curve != Scaler::Curve::none) into.set("curve", curve_names.at(static_cast<int>(scaler.curve)));
  if (scaler.curve != Scaler::Curve::logarithm) return;
  into.set("shift", scaler.shift);
  into.set("least", scaler.least);
}

Scaler read_scaler(const Value& stored) {
  if (stored.find("knots") == nullptr) {
    require_valid(stored.at("divisor").number() > 0, stored, "a divisor");
    Scaler scaler{stored.at("offset").number(), stored.at("divisor").number()};
    if (const Value* curve = stored.find("curve")) scaler.curve = read_name<Scaler::Curve>(*curve, curve_names);
    if (scaler.curve != Scaler::Curve::logarithm) return scaler;
    scaler.shift = stored.at("shift").number();
    scaler.least = stored.at("least").number();
    return scaler;
  }
  Scaler scaler{.knots = read_list(stored, "knots", &Value::number),
                .levels = read_list(stored, "levels", &Value::number)};
  const auto rises = [](const auto& xs) { return std::ranges::adjacent_find(xs, std::greater_equal()) == xs.end(); };
  require_valid(scaler.knots.size() == scaler.levels.size() && rises(scaler.knots) && rises(scaler.levels), stored,
                "a table of quantiles");
  return scaler;
}

Value stored_feature(const Feature& feature) {
  Value stored = Value::map(
      {{"column", feature.column}, {"type", type_name(feature.type)}, {"flags_missing", feature.flags_missing}});
  if (feature.type == ColumnType::category) {
    stored.set("categories", value_list(feature.categories));
    stored.set("as_index", feature.as_index);
    if (!feature.rare || !feature.rare->empty())
      stored.set("rare", feature.rare
                             ? value_list(std::vector<std::int64_t>(feature.rare->begin(), feature.rare->end()))
                             : Value());
  } else {
    stored.set("fill", feature.fill);
    store(stored, feature.scaler);
    if (!feature.periods.empty()) stored.set("periods", value_list(feature.periods));
    if (std::isfinite(feature.low)) stored.set("low", feature.low);
    if (std::isfinite(feature.high)) stored.set("high", feature.high);
  }
  return stored;
}

Feature read_feature(const Value& stored, int column) {
  Feature feature{column, read_name<ColumnType>(stored.at("type"), type_names)};
  feature.flags_missing = stored.at("flags_missing").boolean();
  if (feature.type == ColumnType::category) {
    feature.categories = read_list(stored, "categories", &Value::text);
    feature.as_index = stored.at("as_index").boolean();
    const auto read_mark = [](const Value& mark) { return static_cast<std::uint32_t>(mark.integer()); };
    const bool is_unlisted = stored.find("rare") != nullptr && stored.at("rare").is_null();
    feature.rare = is_unlisted ? std::nullopt : std::optional(read_list(stored, "rare", read_mark));
    require_valid(!feature.rare || std::ranges::is_sorted(*feature.rare), stored, "the list of rare categories");
  } else {
    feature.fill = stored.at("fill").number();
    feature.scaler = read_scaler(stored);
    feature.periods = read_list(stored, "periods", &Value::number);
    if (const Value* low = stored.find("low")) feature.low = low->number();
    if (const Value* high = stored.find("high")) feature.high = high->number();
  }
  return feature;
}

DecisionRule read_decision(const Value& stored, std::size_t classes) {
  DecisionRule rule;
  if (const Value* positive = stored.find("positive")) rule.positive = positive->integer();
  if (const Value* threshold = stored.find("threshold")) rule.threshold = threshold->number();
  require_valid(rule.positive ? *rule.positive < classes : !rule.threshold || classes == 2, stored,
                "the positive class");
  return rule;
}

const TargetGroup& group_of(const std::vector<TargetGroup>& groups, std::size_t target) {
  return *std::prev(std::ranges::upper_bound(groups, static_cast<int>(target), {}, &TargetGroup::first));
}

}  // namespace

std::uint32_t rare_mark(std::string_view category) { return static_cast<std::uint32_t>(checksum(category)); }

void require_valid(bool holds, const Value& stored, const std::string& what) {
  if (!holds) throw InputError(stored.location, "The model's preprocessing is damaged: " + what + " is not valid.");
}

const char* type_name(ColumnType type) { return type_names[static_cast<int>(type)]; }
const char* task_name(Task task) { return task_names[static_cast<int>(task)]; }

Task task_named(const Value& name) { return read_name<Task>(name, task_names); }

int TargetGroup::decoded_width() const {
  return static_cast<int>(classes.empty() ? count * outputs_for_each(per_target) : classes.size());
}

int Feature::width() const {
  const std::size_t own = type == ColumnType::category && !as_index ? categories.size() : 1 + 2 * periods.size();
  return static_cast<int>(own) + (flags_missing ? 1 : 0);
}

std::vector<int> input_starts(const std::vector<Feature>& features) {
  std::vector<int> starts = {0};
  for (const Feature& feature : features) starts.push_back(starts.back() + feature.width());
  return starts;
}

Task Preprocessing::task_of(std::size_t target) const { return groups.empty() ? task : group_of(groups, target).task; }

const std::vector<std::string>& Preprocessing::classes_of(std::size_t target) const {
  return groups.empty() ? classes : group_of(groups, target).classes;
}

DataShape Preprocessing::shape() const {
  using Kind = InputColumn::Kind;
  DataShape shape{{}, static_cast<int>(classes.size()), static_cast<int>(targets.size()), class_counts};
  for (const Feature& feature : features) {
    InputColumn input{feature.type == ColumnType::number || feature.type == ColumnType::date ? Kind::number
                                                                                             : Kind::flag};
    if (feature.as_index) input = {Kind::category, static_cast<int>(feature.categories.size()) + 1};
    shape.inputs.insert(shape.inputs.end(), feature.width(), input);
    if (feature.flags_missing) shape.inputs.back() = {Kind::flag};
  }
  if (statistics) {
    for (std::size_t i = 0; i < statistics->sources.size(); ++i)
      shape.inputs[statistics->inputs[i]].categories = std::ranges::max(statistics->sources[i].kept) + 1;
    shape.inputs.resize(shape.inputs.size() + statistics->width());
  }
  for (auto loss = loss_groups.begin(); loss != loss_groups.end(); ++loss) {
    const TargetGroup& group = groups[*loss];
    shape.heads.push_back({static_cast<int>(group.classes.size()), group.classes.empty() ? group.count : 0,
                           group.class_counts, group.first,
                           std::find(loss_groups.begin(), loss, *loss) == loss ? group.outputs() : 0});
  }
  shape.inputs = kind->inputs(std::move(shape.inputs), *this);
  return shape;
}

bool Preprocessing::needs_version_2() const {
  const auto is_curved = [](const auto& each) { return each.scaler.curve != Scaler::Curve::none; };
  return statistics || task == Task::several || reconstructs(*this) || !calibration.is_identity() ||
         decision.positive || decision.threshold || std::ranges::any_of(features, is_curved) ||
         std::ranges::any_of(targets, is_curved);
}

Value to_value(const Preprocessing& preprocessing) {
  Value features = Value::list();
  // There may be 200,000 features, so each is copied to shed its spare capacity. The list is moved into place below,
  // since an initializer list would copy it.
  for (const Feature& feature : preprocessing.features)
    features.push_back(Value::map(stored_feature(feature).entries()));
  Value targets = Value::list();
  for (const Target& target : preprocessing.targets) {
    targets.push_back(Value::map({{"name", target.name}, {"mean", target.mean}}));
    store(targets.items().back(), target.scaler);
  }
  Value stored = Value::map({{"source", "table"},
                             {"columns", value_list(preprocessing.columns)},
                             {"has_header", preprocessing.has_header},
                             {"target_columns", value_list(preprocessing.target_columns)},
                             {"weight_column", preprocessing.weight_column < 0 ? Value() : preprocessing.weight_column},
                             {"reading", preprocessing.reading},
                             {"features", Value()},
                             {"constant_columns", value_list(preprocessing.constant_columns)},
                             {"task", task_name(preprocessing.task)},
                             {"classes", value_list(preprocessing.classes)},
                             {"class_counts", value_list(preprocessing.class_counts)},
                             {"targets", std::move(targets)}});
  stored.set("features", std::move(features));
  if (preprocessing.statistics) stored.set("statistics", to_value(*preprocessing.statistics));
  if (preprocessing.task == Task::several) store_groups(preprocessing, stored);
  preprocessing.calibration.store(stored);
  if (const auto& positive = preprocessing.decision.positive) stored.set("positive", static_cast<int>(*positive));
  if (const auto& threshold = preprocessing.decision.threshold) stored.set("threshold", *threshold);
  return preprocessing.kind->stored(std::move(stored));
}

std::vector<Target> targets_from_value(const Value& stored) {
  return read_list(stored, "targets", [](const Value& item) {
    return Target{item.at("name").text(), read_scaler(item), item.at("mean").number()};
  });
}

Preprocessing table_preprocessing_from_value(const Value& stored, int steps) {
  Preprocessing result;
  result.targets = targets_from_value(stored);
  result.columns = read_list(stored, "columns", &Value::text);
  std::vector<bool> used(result.columns.size());
  const auto read_column = [&](const Value& position) {
    const std::int64_t column = position.integer();
    require_valid(column >= 0 && column < std::ssize(used) && !used[column], position, "a column's position");
    used[column] = true;
    return static_cast<int>(column);
  };
  result.has_header = stored.at("has_header").boolean();
  result.target_columns = read_list(stored, "target_columns", read_column);
  if (steps > 0) used.assign(used.size(), false);
  if (!stored.at("weight_column").is_null()) result.weight_column = read_column(stored.at("weight_column"));
  result.reading = Value::map(stored.at("reading").entries());
  result.features = read_list(stored, "features",
                              [&](const Value& item) { return read_feature(item, read_column(item.at("column"))); });
  result.constant_columns = read_list(stored, "constant_columns", read_column);
  result.task = task_named(stored.at("task"));
  result.classes = read_list(stored, "classes", &Value::text);
  result.class_counts = read_list(stored, "class_counts", &Value::integer);
  if (const Value* statistics = stored.find("statistics")) {
    result.statistics =
        std::make_shared<const TargetStatistics>(target_statistics_from_value(*statistics, result.features));
  }
  result.calibration = Calibration::from_value(stored, result.classes.size());
  result.decision = read_decision(stored, result.classes.size());
  const bool labels = result.task == Task::classification;
  require_valid(!result.features.empty(), stored, "the list of features");
  if (stored.at("source").text() == reconstruction_source) {
    result.kind = reconstruction_kind();
    require_valid(result.task == Task::regression && result.target_columns.empty() && result.classes.empty() &&
                      result.targets.size() == result.shape().inputs.size(),
                  stored, "the list of targets");
    return result;
  }
  require_valid(result.classes.size() == result.class_counts.size() && labels == (result.classes.size() > 1) &&
                    labels == result.targets.empty() &&
                    std::max(steps, 1) * result.target_columns.size() == (labels ? 1 : result.targets.size()),
                stored, "the list of classes or targets");
  require_valid(result.task != Task::several || steps == 0, stored, "the task");
  if (result.task == Task::several) read_groups(stored, result);
  return result;
}

}  // namespace lamina
