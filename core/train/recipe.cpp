#include "train/recipe.h"

#include <fmt/core.h>

#include <algorithm>

#include <cmath>
#include "base/log.h"
#include "config/config.h"
#include "model/model_file.h"
#include "series/network.h"
#include "train/automatic_model.h"
#include "train/decisions.h"
#include "train/defaults.h"
#include "train/loss_checks.h"
#include "train/pretraining.h"
#include "train/refit.h"
#include "train/shared_categories.h"

namespace lamina {
namespace {

/// An optimizer without a type, as `--set optimizer.lr=0.01` makes one, changes the automatic optimizer.
void complete_choices(const Registry& registry, Value& config, const Dataset& data) {
  const Value given = config.at("optimizer");
  const bool only_changes = given.is_map() && given.find("type") == nullptr;
  if (only_changes) config.set("optimizer", {});
  const bool forecasts = is_automatic_model(config.at("model")) && series::has_scaled_windows(data);
  if (forecasts) series::choose_network(config, data);
  choose_defaults(config, data);
  if (forecasts) series::start_outputs_at_zero(*config.find("model"));

  Value optimizer = resolve_optimizer(registry, config.at("optimizer"));
  if (only_changes) {
    for (const Value::Entry& entry : given.entries()) optimizer.set(entry.key, entry.value);
    optimizer.location = given.location;
    optimizer = resolve_optimizer(registry, optimizer);
  }
  config.set("optimizer", std::move(optimizer));
  config.set("schedule", resolve_component(config.at("schedule"), schedule_specs(), "schedule"));
  config.set("data", data.config);
}

Precision choose_precision(const std::string& name, Precision automatic) {
  for (const Precision precision : {Precision::fp64, Precision::fp32, Precision::bf16}) {
    if (name == precision_name(precision)) return precision;
  }
  return automatic;
}

std::shared_ptr<const Optimizer> checked_optimizer(const Registry& registry, const Value& config, const Model& model) {
  auto optimizer = std::make_shared<const Optimizer>(build_optimizer(registry, config.at("optimizer"), model));
  const std::string& type = optimizer->plugin.spec.type;
  if (!keeps_zeros(*optimizer, config.at("train").at("precision") == "fp64")) {
    throw InputError(
        optimizer->options.location,
        fmt::format("With these options, {} moves a weight of 0 whose gradient is 0. Does it divide 0 by 0?", type));
  }
  for (const char* key : {"momentum_from", "cycle_momentum"}) {
    const Value* value = config.at("schedule").find(key);
    if (optimizer->has_momentum || value == nullptr || value->is_null() || *value == false) continue;
    throw InputError(value->location,
                     fmt::format("The schedule has '{}', but {} has no `momentum` and no `betas`.", key, type));
  }
  return optimizer;
}

void warn_of_slow_average(const Value& ema, std::int64_t steps) {
  const double kept = ema.is_null() ? 0 : std::pow(ema.number(), static_cast<double>(steps - 1));
  if (kept < 0.1 || steps == 1) return;
  warn(fmt::format(
      "With train.ema {:g} and only {} steps, the weights after the first step make up {:.0f}% of the saved average. "
      "Lower train.ema, or train for longer.",
      ema.number(), steps, 100 * kept));
}

}  // namespace

DataNeeds data_needs(const Registry& registry, const Value& config) {
  const bool is_automatic = is_automatic_model(config.at("model"));
  const ModelNeeds needs = inspect_model(registry, is_automatic ? Value() : config.at("model"), config.at("loss"));
  if (const Value& optimizer = config.at("optimizer"); optimizer.is_map() && optimizer.find("type") != nullptr)
    resolve_optimizer(registry, optimizer);
  return {.target = needs.target,
          .losses = needs.losses,
          .category_indices = needs.category_indices || wants_embedded_model(config),
          .fp64 = config.at("train").at("precision").text() == precision_name(Precision::fp64),
          .seed = config.at("seed").integer(),
          .is_automatic_model = is_automatic};
}

Recipe make_recipe(const Registry& registry, Value config, const Dataset& data, Precision automatic) {
  complete_choices(registry, config, data);
  Value& train = *config.find("train");
  const auto model =
      std::make_shared<const Model>(build_model(registry, config.at("model"), config.at("loss"), data.shape,
                                                train.at("freeze"), input_finder(data.preprocessing)));
  check_losses(*model, data);
  check_shared_categories(*model, data.preprocessing);
  check_decisions(config, data);
  check_refit(config, data);
  check_plateau(config, data);
  if (Value* pretrain = config.find("pretrain"); !pretrain->is_null())
    pretrain->set("layers", std::ssize(pretrained_layers(*model, *pretrain)));
  config.set("model", model->layers_config);
  config.set("loss", model->loss_config);

  Job job;
  job.trials = {{model, static_cast<std::uint64_t>(config.at("seed").integer())}};
  if (const Value& clip = train.at("clip_norm"); !clip.is_null()) job.trials.front().clip_norm = clip.number();
  if (const Value& ema = train.at("ema"); !ema.is_null()) job.trials.front().ema = ema.number();
  job.trials.front().optimizer = checked_optimizer(registry, config, *model);
  job.precision = choose_precision(train.at("precision").text(), automatic);
  train.set("precision", precision_name(job.precision));
  job.batch_size = std::min(train.at("batch_size").integer(), data.train.expected_count());
  job.shuffle = train.at("shuffle").boolean();
  job.fusion = train.at("fusion").boolean();

  const std::int64_t steps_per_epoch = (data.train.expected_count() + job.batch_size - 1) / job.batch_size;
  const std::int64_t epochs = train.at("epochs").integer();
  warn_of_slow_average(train.at("ema"), steps_per_epoch * epochs);
  return {.config = config,
          .job = job,
          .rates = job.optimizer().rates,
          .schedule = Schedule(config.at("schedule"), steps_per_epoch, epochs),
          .monitor = Monitor::from_config(train.at("monitor"), data),
          .steps_per_epoch = steps_per_epoch,
          .epochs = epochs,
          .validate_every = train.at("validate_every").integer(),
          .patience = train.at("patience").is_null() ? 0 : train.at("patience").integer(),
          .checkpoint_seconds = train.at("checkpoint_seconds").number(),
          .writes_tensorboard = train.at("tensorboard").boolean()};
}

std::string job_key(const Recipe& recipe) {
  const Job& job = recipe.job;
  return fmt::format("{} {} {} {} {} {} {} {} {}", structure_key(job.optimizer()), job.averages(),
                     precision_name(job.precision), job.batch_size, job.shuffle, job.fusion, recipe.epochs,
                     recipe.validate_every, structure_key(job.model()));
}

Job joint_job(std::span<const Recipe> recipes) {
  Job job = recipes.front().job;
  for (const Recipe& recipe : recipes.subspan(1)) job.trials.push_back(recipe.job.trials.front());
  return job;
}

std::string precision_name(Precision precision) {
  if (precision == Precision::fp64) return "fp64";
  return precision == Precision::fp32 ? "fp32" : "bf16";
}

}  // namespace lamina
