#include "sweep/data_pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/silence.h"
#include "data/load.h"
#include "prepare/prediction.h"
#include "prepare/settings.h"
#include "table/files/open.h"
#include "table/files/shards.h"
#include "table/text.h"
#include "train/recipe.h"
#include "train/starting_weights.h"

namespace lamina {
namespace {

bool same_rows(const Part& a, const Part& b) { return a.count() == b.count() && a.rows == b.rows; }

std::string needs_key(const TargetNeeds& needs) {
  return fmt::format("{:d}{:d}{:d}{:d}", needs.implies_classes, needs.implies_values, needs.raw_targets,
                     needs.binary_targets);
}

/// With a list of losses, the preprocessing decodes each loss's outputs, so those must agree as the targets do.
void require_same_outputs(const Preprocessing& first, const Preprocessing& other) {
  if (first.groups.empty()) return;
  const std::vector<std::string> firsts = output_names(first, {}), others = output_names(other, {});
  if (firsts == others && first.target_columns == other.target_columns) return;
  throw IncomparableTrial(
      fmt::format("With a list of losses, all trials must have the same outputs, but one predicts {} and another {}.",
                  tables::some_of(firsts, 10), tables::some_of(others, 10)));
}

void require_comparable(const Dataset& first, const Dataset& other) {
  if (first.preprocessing.task != other.preprocessing.task) {
    throw IncomparableTrial("The trials would not all have the same task. Set data.task.");
  }
  if ((first.train.samples->store == nullptr) != (other.train.samples->store == nullptr)) {
    throw IncomparableTrial(
        "Only some trials' data would fit data.memory. Raise that, or set data.chunk_rows to stream them all.");
  }
  require_same_outputs(first.preprocessing, other.preprocessing);
  if (!same_rows(first.test, other.test) || !same_rows(first.validation, other.validation) ||
      first.preprocessing.classes != other.preprocessing.classes || first.shape.targets != other.shape.targets) {
    throw IncomparableTrial(
        "It changes the test rows, the validation rows or their targets, so the trials could not be compared.");
  }
}

}  // namespace

DataPool::Folds DataPool::get(const Value& config) {
  const DataNeeds needs = data_needs(registry_, config);
  std::string key = fmt::format("{}{:d}{:d}{}{}", needs_key(needs.target), needs.category_indices, needs.fp64,
                                to_json(config.at("data")), to_json(config.at("train").at("init_from")));
  for (const ListedLoss& loss : needs.losses)
    key += needs_key(loss.needs) +
           to_json(Value::list({loss.target, loss.task, loss.normalize_target, join(loss.per_target)}));
  const std::lock_guard lock(mutex_);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  if (const auto found = refused_.find(key); found != refused_.end()) throw found->second;
  Folds folds;
  try {
    folds = read(config, needs);
  } catch (const InputError& error) {
    refused_.emplace(key, error);
    throw;
  }
  if (first_.empty()) first_ = folds;
  for (int fold = 0; fold < folds_; ++fold) require_comparable(*first_[fold], *folds[fold]);
  return known_[key] = std::move(folds);
}

void DataPool::require_stable_files(const Value& files) {
  if (files.is_map()) {
    for (const Value::Entry& entry : files.entries()) require_stable_files(entry.value);
    return;
  }
  for (const Value& path : tables::shard_paths(files)) {
    tables::keep_if_pipe(path, of_run_.tables);
    stamps_.try_emplace(path.text(), tables::file_behind(path.text())).first->second.require_unchanged();
  }
}

DataPool::Folds DataPool::read(const Value& config, DataNeeds needs) {
  // The first reading of the files has already shown their notices.
  std::optional<Silence> silence;
  if (!first_.empty()) silence.emplace(Silence::Of::notices);
  for (const Value::Entry& named : DataSettings(config.at("data")).files()) require_stable_files(named.value);
  needs.tables = of_run_.tables;
  needs.is_begun_by_1_0 = of_run_.is_begun_by_1_0;
  add_starting_needs(config, needs);
  const std::unique_ptr<DataSource> source = read_data(config.at("data"), needs);
  Folds folds;
  for (int fold = 0; fold < folds_; ++fold) {
    folds.push_back(std::make_shared<Dataset>(folds_ == 1 ? source->prepare() : source->prepare_fold(fold, folds_)));
  }
  return folds;
}

void DataPool::drop_unused() {
  const std::lock_guard lock(mutex_);
  refused_.clear();
  std::erase_if(known_, [](const auto& entry) {
    return std::ranges::all_of(entry.second, [](const auto& data) { return data.use_count() == 1; });
  });
}

}  // namespace lamina
