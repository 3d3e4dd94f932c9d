#include "prepare/target_groups.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

namespace lamina {
namespace {

class GroupScorer : public Scorer {
 public:
  GroupScorer(const Preprocessing& whole, bool is_bounded) : whole_(whole), rows_(whole.groups.size()) {
    for (const TargetGroup& group : whole.groups)
      tallies_.emplace_back(own_.emplace_back(alone(whole, group)), group.per_target, is_bounded);
  }

  void add(std::span<const double> decoded, const Part& part) override {
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      const GroupRows given(whole_, whole_.groups[i], part, decoded);
      if (given.part.count() > 0) tallies_[i].add(given.decoded, given.part);
      rows_[i] += given.part.count();
    }
  }

  void add_baseline(const Part& part) override {
    // The trivial model makes one prediction of each target, whatever the loss does.
    if (!std::exchange(is_baseline_, true)) {
      for (std::size_t i = 0; i < tallies_.size(); ++i) tallies_[i] = MetricTally(own_[i], {}, true);
    }
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      const GroupRows given(whole_, whole_.groups[i], part, {});
      if (given.part.count() > 0) tallies_[i].add_baseline(given.part);
      rows_[i] += given.part.count();
    }
  }

  Value metrics() const override {
    Value targets = Value::map();
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      const Value all = rows_[i] > 0 ? tallies_[i].metrics() : undefined(own_[i].task);
      for (const std::string& name : names_of(whole_, whole_.groups[i])) {
        const Value* each = all.find("targets");
        Value& own = targets.set(name, each != nullptr ? each->at(name) : all);
        if (is_baseline_) own.erase("confusion");
        own.set("rows", rows_[i]);
      }
    }
    return Value::map({{"targets", std::move(targets)}});
  }

 private:
  static Value undefined(Task task) {
    Value metrics = Value::map();
    for (const MetricSpec& spec : metric_specs(task)) metrics.set(spec.name, {});
    return metrics;
  }

  const Preprocessing& whole_;
  /// The tallies refer to these, so they must not move.
  std::deque<Preprocessing> own_;
  std::vector<MetricTally> tallies_;
  std::vector<std::int64_t> rows_;
  bool is_baseline_ = false;
};

TargetGroup read_group(const Value& stored, int first) {
  TargetGroup group{task_named(stored.at("task")), first, static_cast<int>(stored.at("targets").integer())};
  for (const Value& name : stored.at("classes").items()) group.classes.push_back(name.text());
  for (const Value& count : stored.at("class_counts").items()) group.class_counts.push_back(count.integer());
  for (const Value& name : stored.at("outputs").items()) group.per_target.push_back(name.text());
  for (const Value& units : stored.at("units").items()) {
    require_valid(units.integer() >= 0 && units.integer() <= static_cast<int>(Units::none), units, "a unit");
    group.units.push_back(static_cast<Units>(units.integer()));
  }
  if (const Value* positive = stored.find("positive")) group.positive = positive->integer();
  group.has_one_output = stored.at("has_one_output").boolean();
  const std::size_t classes = group.classes.size();
  const bool has_labels = group.task == Task::classification;
  require_valid(group.task != Task::several && group.count >= 1 && classes == group.class_counts.size() &&
                    (has_labels ? classes > 1 && group.count == 1 && group.per_target.empty() : classes == 0) &&
                    (!group.positive || *group.positive < classes) && (!group.has_one_output || classes == 2) &&
                    (group.units.empty() || group.units.size() == group.per_target.size()),
                stored, "a group of targets");
  return group;
}

}  // namespace

Preprocessing alone(const Preprocessing& whole, const TargetGroup& group) {
  Preprocessing own;
  own.task = group.task;
  own.target_columns.assign(&whole.target_columns[group.first], &whole.target_columns[group.first] + group.count);
  own.classes = group.classes;
  own.class_counts = group.class_counts;
  own.decision.positive = group.positive;
  if (group.classes.empty()) own.targets.assign(&whole.targets[group.first], &whole.targets[group.first] + group.count);
  return own;
}

std::vector<std::string> names_of(const Preprocessing& whole, const TargetGroup& group) {
  std::vector<std::string> names;
  for (const Target& target : std::span(whole.targets).subspan(group.first, group.count)) names.push_back(target.name);
  return names;
}

std::vector<double> decoded_of(const Preprocessing& whole, const TargetGroup& group, std::span<const double> decoded) {
  std::size_t first = 0, width = 0;
  for (const TargetGroup& each : whole.groups) {
    if (each.first == group.first) first = width;
    width += each.decoded_width();
  }
  std::vector<double> own;
  for (std::size_t at = first; at < decoded.size(); at += width)
    own.insert(own.end(), &decoded[at], &decoded[at] + group.decoded_width());
  return own;
}

GroupRows::GroupRows(const Preprocessing& whole, const TargetGroup& group, const Part& all,
                     std::span<const double> all_decoded) {
  const std::vector<double> own = decoded_of(whole, group, all_decoded);
  const std::size_t width = own.empty() ? 0 : group.decoded_width();
  Samples samples;
  for (std::int64_t row = 0; row < all.count(); ++row) {
    const double* truth = &all.truth[row * whole.targets.size() + group.first];
    if (std::isnan(*truth)) continue;
    ++samples.count;
    decoded.insert(decoded.end(), own.data() + row * width, own.data() + (row + 1) * width);
    if (group.classes.empty()) {
      part.truth.insert(part.truth.end(), truth, truth + group.count);
    } else {
      samples.labels.push_back(static_cast<std::int32_t>(*truth));
    }
  }
  part.samples = std::make_shared<const Samples>(std::move(samples));
}

std::unique_ptr<Scorer> score_groups(const Preprocessing& whole, bool is_bounded) {
  return std::make_unique<GroupScorer>(whole, is_bounded);
}

void store_groups(const Preprocessing& whole, Value& stored) {
  Value groups = Value::list();
  for (const TargetGroup& group : whole.groups) {
    Value units = Value::list();
    for (const Units each : group.units) units.push_back(static_cast<int>(each));
    groups.push_back(Value::map({{"task", task_name(group.task)},
                                 {"targets", group.count},
                                 {"classes", value_list(group.classes)},
                                 {"class_counts", value_list(group.class_counts)},
                                 {"outputs", value_list(group.per_target)},
                                 {"units", std::move(units)},
                                 {"has_one_output", group.has_one_output}}));
    if (group.positive) groups.items().back().set("positive", static_cast<int>(*group.positive));
  }
  stored.set("groups", std::move(groups));
  stored.set("loss_groups", value_list(whole.loss_groups));
}

void read_groups(const Value& stored, Preprocessing& whole) {
  std::int64_t targets = 0;
  for (const Value& item : stored.at("groups").items()) {
    whole.groups.push_back(read_group(item, static_cast<int>(targets)));
    targets += whole.groups.back().count;
    require_valid(targets <= std::ssize(whole.targets), item, "a group of targets");
  }
  // The groups come in the order of the first loss of each.
  std::int64_t seen = 0;
  for (const Value& item : stored.at("loss_groups").items()) {
    require_valid(item.integer() >= 0 && item.integer() <= seen, item, "a loss's group");
    seen = std::max(seen, item.integer() + 1);
    whole.loss_groups.push_back(static_cast<int>(item.integer()));
  }
  require_valid(targets == std::ssize(whole.targets) && seen > 0 && seen == std::ssize(whole.groups), stored,
                "the list of groups");
}

}  // namespace lamina
