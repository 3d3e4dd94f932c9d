#include "sweep/study.h"

#include <fmt/core.h>
#include <lamina/abi.h>

#include <algorithm>
#include <exception>

#include "base/log.h"
#include "base/parallel.h"
#include "config/config.h"
#include "prepare/reconstruction.h"
#include "sweep/sampler.h"
#include "train/automatic_model.h"
#include "train/starting_weights.h"

namespace lamina {
namespace {

/// A space in which this many draws find no valid model is taken for a mistake.
constexpr int attempts = 200;

/// A failed trial's message then reads the same, whichever copy of the config the sweep was started or resumed from.
void forget_places(Value& value) {
  value.location = {};
  if (value.is_list()) std::ranges::for_each(value.items(), forget_places);
  if (!value.is_map()) return;
  std::vector<Value::Entry> entries = value.entries();
  for (Value::Entry& entry : entries) {
    entry.key_location = {};
    forget_places(entry.value);
  }
  value = Value::map(std::move(entries));
}

/// The config that each trial changes. Its components stay as the user wrote them, so that a swept `type` does not get
/// the defaults of another type. The split's seed is fixed, so that a swept `seed` does not move any rows.
Value base_config(Value given) {
  const Value checked = check_config(given);
  given.erase("sweep");
  for (const char* key : {"version", "seed", "plugins", "data", "train"}) given.set(key, checked.at(key));
  Value& data = *given.find("data");
  if (const Value* seed = data.find("split_seed"); seed == nullptr || seed->is_null()) {
    data.set("split_seed", checked.at("seed"));
  }
  return given;
}

/// Each weight of a matrix takes a multiplication and an addition in each of three products.
double operations_of(const PlannedFit& fit) {
  double weights = 0;
  for (const Layer& layer : fit.recipe.model().layers) {
    if (layer.has(LAMINA_TRAIT_AFFINE)) weights += 1.0 * layer.input_width * layer.output_width * layer.members;
  }
  return 6 * weights * static_cast<double>(fit.recipe.epochs * fit.data->train.count());
}

}  // namespace

Study::Study(const Registry& registry, const Value& given, std::function<Precision()> automatic,
             const DataNeeds& of_run)
    : registry_(registry),
      automatic_(std::move(automatic)),
      section_(check_config(given).at("sweep")),
      settings_(read_settings(section_, check_config(given).at("seed").integer())),
      base_(base_config(given)),
      pinned_(base_),
      pool_(registry, settings_.folds, of_run) {
  make_paths_absolute(settings_.space, section_);
  const std::vector<PlannedFit> probes = probe_each_key(find_valid_point());
  std::int64_t parameters = 0;
  for (const PlannedFit& probe : probes) {
    const Model& model = probe.recipe.model();
    parameters = std::max(parameters, model.parameter_count());
    operations_per_fit_ += operations_of(probe) / static_cast<double>(probes.size());
    for (const Value& component : {model.layers_config, model.loss_config}) {
      if (std::ranges::count(components_.items(), component) == 0) components_.push_back(component);
    }
    if (reconstructs(probe.data->preprocessing) &&
        to_value(probe.data->preprocessing) != to_value(sample_->data->preprocessing)) {
      throw InputError(section_.at("space").location,
                       "These trials would encode the inputs differently, and so reconstruct different targets.");
    }
    if (settings_.ensemble > 1 && model.outputs_per_target != sample_->recipe.model().outputs_per_target) {
      throw InputError(section_.at("ensemble").location,
                       "An ensemble cannot average losses of different quantiles or outputs.");
    }
  }
  choose_metrics(settings_, section_, *sample_->data, sample_->recipe.model().outputs_per_target,
                 of_run.is_begun_by_1_0);
  choose_round_size(settings_, section_, parameters);
  pin_shared_choices(probes);

  // The errors that the pool has cached name lines of the config. A trial's error must not, as `forget_places`
  // explains.
  pool_.drop_unused();
  forget_places(base_);
  for (Dimension& dimension : settings_.space) {
    dimension.place = {};
    std::ranges::for_each(dimension.choices, forget_places);
  }
}

Value Study::config() const {
  Value config = Value::map();
  for (const OptionSpec& spec : config_specs()) {
    if (const Value* value = pinned_.find(spec.name)) config.set(spec.name, *value);
  }
  config.set("sweep", section_);
  return config;
}

PlannedFit Study::first_fit(std::span<const double> point, DataPool::Folds& folds) {
  Value config = check_config(config_at(base_, settings_.space, point));
  // This config has no `sweep` section, so `check_config` has let the key pass.
  if (config.at("train").at("refit") == true) throw IncomparableTrial("A sweep does not refit.");
  folds = pool_.get(config);
  PlannedFit fit{0, make_recipe(registry_, std::move(config), *folds.front(), automatic_()), folds.front()};
  read_starting_weights(fit.recipe, fit.data->preprocessing);
  return fit;
}

std::vector<PlannedFit> Study::prepare(std::int64_t trial, std::span<const double> point) {
  DataPool::Folds folds;
  std::vector<PlannedFit> fits;
  fits.reserve(settings_.fits_per_trial());
  fits.push_back(first_fit(point, folds));
  // The first fold makes the automatic choices for all, so that a trial is one config.
  for (int fold = 1; fold < settings_.folds; ++fold) {
    fits.push_back({0, make_recipe(registry_, fits.front().recipe.config, *folds[fold], automatic_()), folds[fold]});
  }
  while (std::ssize(fits) < settings_.fits_per_trial()) {
    Recipe& recipe = fits.emplace_back(fits[fits.size() - settings_.folds]).recipe;
    recipe.config.set("seed", static_cast<std::int64_t>(++recipe.job.trials.front().seed));
  }
  std::int64_t index = trial * settings_.fits_per_trial();
  for (PlannedFit& fit : fits) fit.index = index++;
  return fits;
}

std::int64_t Study::first_seed(std::span<const double> point) const {
  const Value seed = swept_setting(settings_.space, point, "seed");
  return seed.kind() == Value::Kind::integer ? seed.integer() : base_.at("seed").integer();
}

/// A misspelt swept key makes every point invalid, so its error is thrown from here.
Coordinates Study::find_valid_point() {
  std::exception_ptr first_error;
  std::vector<Coordinates> tried;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    // A range is sampled at random. Its ends are often whole numbers, which would hide that the key takes no fractions.
    Coordinates point = random_point(settings_.space, 0, attempt);
    for (std::size_t d = 0; attempt == 0 && d < point.size(); ++d) {
      if (settings_.space[d].is_choice()) point[d] = 0;
    }
    if (std::ranges::count(tried, point) > 0) continue;
    try {
      DataPool::Folds folds;
      sample_ = first_fit(point, folds);
      return point;
    } catch (const InputError&) {
      if (!first_error) first_error = std::current_exception();
    }
    tried.push_back(std::move(point));
  }
  std::rethrow_exception(first_error);
}

/// Tries every choice and both ends of every range, one key at a time.
std::vector<PlannedFit> Study::probe_each_key(const Coordinates& valid) {
  std::vector<PlannedFit> probes = {*sample_};
  for (std::size_t d = 0; d < valid.size(); ++d) {
    const Dimension& dimension = settings_.space[d];
    std::vector<std::optional<PlannedFit>> fits(dimension.is_choice() ? dimension.choices.size() : 2);
    std::vector<std::string> errors(fits.size());
    parallel_for(std::ssize(fits), [&](std::int64_t i) {
      Coordinates point = valid;
      point[d] = static_cast<double>(i);
      try {
        DataPool::Folds folds;
        if (point != valid) fits[i] = first_fit(point, folds);
      } catch (const IncomparableTrial& error) {
        throw InputError(dimension.place, fmt::format("'{}' cannot be swept. {}", dimension.key, error.what()));
      } catch (const InputError& error) {
        errors[i] = error.what();
      }
    });
    std::erase(errors, "");
    if (!errors.empty()) warn(fmt::format("Some values of '{}' make no valid model. {}", dimension.key, errors[0]));
    for (std::optional<PlannedFit>& fit : fits) {
      if (fit) probes.push_back(std::move(*fit));
    }
  }
  return probes;
}

void Study::pin_shared_choices(std::span<const PlannedFit> probes) {
  const auto pin = [&](const std::string& section, const std::string& key) {
    const auto choice_of = [&](const PlannedFit& fit) -> const Value& {
      return (section.empty() ? fit.recipe.config : fit.recipe.config.at(section)).at(key);
    };
    const Value& choice = choice_of(*sample_);
    if (touches(settings_.space, section.empty() ? key : section + "." + key)) return false;
    if (!std::ranges::all_of(probes, [&](const PlannedFit& probe) { return choice_of(probe) == choice; })) return false;
    (section.empty() ? pinned_ : *pinned_.find(section)).set(key, choice);
    return true;
  };
  for (const char* section : {"data", "train"}) {
    for (const Value::Entry& entry : sample_->recipe.config.at(section).entries()) pin(section, entry.key);
  }
  // A pinned model is no longer automatic, so the scale of its windows must be pinned even where their lags are swept.
  if (const Value& window = sample_->recipe.config.at("data").at("window");
      window.is_map() && window.find("scale") != nullptr) {
    if (Value* own = pinned_.find("data")->find("window"); own != nullptr && own->is_map())
      own->set("scale", window.at("scale"));
  }
  // An automatic loss depends on whether the model is automatic, and a schedule likewise on the optimizer.
  // The embedded model has an optimizer of its own too, so it stays automatic wherever the optimizer does.
  const bool is_embedded = wants_embedded_model(check_config(base_));
  const bool has_optimizer = pin("", "schedule") && pin("", "optimizer");
  if ((has_optimizer || !is_embedded) && pin("", "calibrate") && pin("", "loss") && pin("", "model"))
    pinned_.erase("effort");
  if (Value& train = *pinned_.find("train"); !train.at("epochs").is_null()) train.set("epoch_factor", {});
}

}  // namespace lamina
