#include "train/refit.h"

#include "base/sample_store.h"
#include "engine/common.h"

namespace lamina {
namespace {

template <class S> Samples joined(const Dataset& data) {
  const Samples& train = *data.train.samples;
  const Samples& validation = *data.validation.samples;
  const SampleForm form{static_cast<int>(data.shape.inputs.size()), data.shape.targets,
                        !train.weights.empty() || !validation.weights.empty(), sizeof(S) == sizeof(double)};
  SampleBlock block(form, train.count + validation.count);
  std::int64_t next = 0;
  for (const Samples* part : {&train, &validation}) {
    for (std::int64_t row = 0; row < part->count; ++row) {
      const SampleBuffers to = form.from_row(block.buffers, next++);
      read_inputs(*part, row, reinterpret_cast<S*>(to.inputs));
      if (form.targets > 0) read_segment(part->targets, row, reinterpret_cast<S*>(to.targets));
      if (form.targets == 0) *to.labels = part->labels[row];
      if (form.has_weights) *to.weights = part->weights.empty() ? 1 : part->weights[row];
    }
  }
  return std::move(block.samples);
}

}  // namespace

void check_refit(const Value& config, const Dataset& data) {
  const Value& refit = config.at("train").at("refit");
  if (refit != true) return;
  if (data.validation.count() == 0)
    throw InputError(refit.location, "train.refit needs validation rows, which show how long to train.");
  if (data.preprocessing.kind != plain_table_kind() || data.train.samples->store)
    throw InputError(refit.location,
                     "train.refit is for a plain table that fits in memory, and not for a reconstruction.");
}

std::unique_ptr<Trainer> make_refit(Device& device, Recipe recipe, const Dataset& data) {
  Dataset all;
  all.preprocessing = data.preprocessing;
  all.train.samples = std::make_shared<const Samples>(recipe.job.precision == Precision::fp64 ? joined<double>(data)
                                                                                              : joined<float>(data));
  recipe.steps_per_epoch = (all.train.count() + recipe.job.batch_size - 1) / recipe.job.batch_size;
  recipe.schedule = Schedule(recipe.config.at("schedule"), recipe.steps_per_epoch, recipe.epochs);
  recipe.patience = 0;
  recipe.monitor = {};
  return std::make_unique<Trainer>(device, std::vector{std::move(recipe)}, all);
}

}  // namespace lamina
