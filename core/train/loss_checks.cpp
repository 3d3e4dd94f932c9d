#include "train/loss_checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "audio/sound_kind.h"
#include "engine/loss_shares.h"
#include "model/instance.h"
#include "prepare/part_store.h"
#include "prepare/prediction.h"
#include "prepare/reconstruction.h"

namespace lamina {
namespace {

/// Rows that all count for nothing have a loss of 0, and would leave the model as it started.
void check_class_weights(const Model& model, const Head& head, const Samples& train) {
  if (head.class_weights.empty()) return;
  const std::vector<std::int64_t>& counts = head.target.class_counts;
  for (std::size_t label = 0; train.store && label < counts.size(); ++label) {
    if (counts[label] > 0 && head.class_weights[label] > 0) return;
  }
  for (std::int64_t row = 0; !train.store && row < train.count; ++row) {
    if (sample_share(model, head, train, row) > 0) return;
  }
  throw InputError(head.loss.options.location,
                   "With these class weights every training row weighs 0, so nothing would be learnt.");
}

/// Outside these ranges a likelihood has no least value, and training would drive the outputs to infinity.
void check_target_range(const Head& head, const Dataset& data) {
  const Layer& loss = head.loss;
  const bool takes_shares = loss.has(LAMINA_TRAIT_BINARY_TARGETS);
  if (!takes_shares && !loss.has(LAMINA_TRAIT_NON_NEGATIVE_TARGETS | LAMINA_TRAIT_CLASS_TARGETS)) return;
  const std::vector<Target>& targets = data.preprocessing.targets;
  const bool is_scaled = reconstructs(data.preprocessing);
  for (const Part* part : {&data.train, &data.validation, &data.test}) {
    const std::vector<double>& truth = store_of(*part) != nullptr ? store_of(*part)->least_targets : part->truth;
    for (std::size_t i = 0; i < truth.size(); ++i) {
      if (!(truth[i] < 0 || (takes_shares && truth[i] > 1))) continue;
      const auto target = static_cast<int>(i % targets.size());
      if (target < head.target.first || target >= head.target.first + head.target.targets) continue;
      refuse(loss, fmt::format("It takes no target below 0{}, but '{}' holds {}.{}", takes_shares ? " or above 1" : "",
                               targets[target].name, truth[i],
                               is_scaled ? " Scale the inputs with data.normalize: MinMax." : ""));
    }
    // Scaling by the training rows may leave others just outside.
    if (is_scaled) return;
  }
}

void check_spread(const Head& head, std::span<const Units> units, const Preprocessing& preprocessing) {
  if (std::ranges::count(units, Units::spread) == 0) return;
  for (const Target& target : std::span(preprocessing.targets).subspan(head.target.first, head.target.targets)) {
    if (!target.scaler.is_affine())
      refuse(head.loss,
             "It predicts a spread, which has no units once data.normalize_target has bent the target. Use Standard.");
  }
}

void check_output_names(const Model& model, const Preprocessing& preprocessing) {
  std::vector<std::string> names = output_names(preprocessing, model.outputs_per_target);
  for (const TargetGroup& group : preprocessing.groups) {
    for (int i = group.first; group.task != Task::regression && i < group.first + group.count; ++i)
      names.push_back("prediction_" + preprocessing.targets[i].name);
  }
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    refuse(model.heads.back().loss,
           fmt::format("Two of its predictions would be called '{}'. Rename a target column.", *twice));
  }
}

}  // namespace

void check_losses(const Model& model, const Dataset& data) {
  const Preprocessing& preprocessing = data.preprocessing;
  const Layer& first = model.heads.front().loss;
  if (!model.output_units.empty() && preprocessing.kind->needs_all_rows() != nullptr)
    refuse(first, "It needs a plain table. For a forecast's bounds, use Quantile, or ask for an interval.");
  if (audio::settings_of(preprocessing) != nullptr && !model.outputs_per_target.empty())
    throw InputError(first.options.location, "Sound needs one prediction for each bin, and this loss makes several.");
  if (!model.output_units.empty() || model.has_listed_losses()) check_output_names(model, preprocessing);
  for (std::size_t i = 0; i < model.heads.size(); ++i) {
    const Head& head = model.heads[i];
    check_target_range(head, data);
    check_class_weights(model, head, *data.train.samples);
    check_spread(
        head, model.has_listed_losses() ? preprocessing.groups[preprocessing.loss_groups[i]].units : model.output_units,
        preprocessing);
  }
}

}  // namespace lamina
