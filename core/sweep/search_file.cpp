#include "sweep/search_file.h"

#include <fmt/core.h>

#include "sweep/search_check.h"
#include "train/resume.h"
#include "train/state_check.h"

namespace lamina {
namespace {

/// Stands for the kept fits' models where a checkpoint wants a job. They need not have one structure.
Job models_of(const KeptFits& kept_fits) {
  Job job;
  for (const auto& [index, kept] : kept_fits) {
    job.trials.push_back(kept.fit->recipe.job.trials.front());
    if (kept.fit->recipe.job.precision == Precision::fp64) job.precision = Precision::fp64;
  }
  return job;
}

/// A single run may be given more epochs or patience. Trials that ended under other limits could not be compared.
void require_same_limits(const Value& saved, const Value& present, const Location& place) {
  for (const char* key : {"epochs", "patience"}) {
    const Value& before = saved.at("config").at("train").at(key);
    if (before == present.at("config").at("train").at(key)) continue;
    throw InputError(place, fmt::format("Cannot resume, since the saved trials were trained with train.{} {}. Undo the "
                                        "change, or sweep into a new folder.",
                                        key, to_json(before)));
  }
}

}  // namespace

Value sweep_identity(const Study& study, const Registry& registry, const Device& device) {
  Value config = study.sample().recipe.config;
  config.set("model", study.components());
  Value identity = run_identity({}, config, *study.sample().data, registry, device);
  identity.set("config", study.config());
  return identity;
}

void save_search(const std::filesystem::path& path, Value about, const SearchState& state) {
  Value indices = Value::list();
  std::vector<const TrialState*> states;
  for (const auto& [index, kept] : state.kept_fits) {
    indices.push_back(index);
    states.push_back(kept.state.get());
  }
  // "shelf" is the stored name of the kept fits' indices.
  about.set("search", Value::map({{"round_start", state.round_start},
                                  {"chosen", state.chosen},
                                  {"rungs", state.rungs},
                                  {"shelf", indices},
                                  {"errors", state.records.errors()}}));
  save_checkpoint(path, about, models_of(state.kept_fits), states, state.records.table());
}

void load_search(const Checkpoint& checkpoint, const Value& identity, Study& study, SearchState& state) {
  const Value about = checkpoint.about();
  const Value* search = about.find("search");
  if (search == nullptr) throw InputError(checkpoint.place(), "Cannot resume as a sweep, since this is a single run.");
  require_same_limits(about, identity, checkpoint.place());
  check_same_run(about, identity, checkpoint.place());
  state.round_start = search->at("round_start").integer();
  state.chosen = search->at("chosen").integer();
  state.rungs = search->at("rungs").integer();
  const SweepSettings& settings = study.settings();
  const Value& saved_trials = about.at("config").at("sweep").at("trials");
  const std::int64_t trials = saved_trials.is_null() ? settings.trials : saved_trials.integer();
  if (trials < 1 || trials > settings.trials) {
    throw InputError(checkpoint.place(),
                     fmt::format("Cannot resume, since sweep.trials was {}, and is now {}. It can only be raised.",
                                 trials, settings.trials));
  }
  state.records.restore(checkpoint.table(state.records.table_size(trials)), trials, search->at("errors"));
  check_records(state, settings, checkpoint.place());
  std::vector<PlannedFit> fits;
  for (const Value& item : search->at("shelf").items()) {
    const std::int64_t index = item.integer();
    const std::int64_t previous = state.kept_fits.empty() ? -1 : state.kept_fits.rbegin()->first;
    require_intact(index > previous && index < state.chosen * settings.fits_per_trial(), checkpoint.place(),
                   "it holds weights of a trial that has not begun");
    const std::int64_t trial = settings.trial_of(index);
    if (fits.empty() || index > fits.back().index) fits = study.prepare(trial, state.records.point(trial));
    state.kept_fits[index].fit = std::make_shared<const PlannedFit>(fits[index % settings.fits_per_trial()]);
  }
  std::vector<TrialState> states = checkpoint.states(models_of(state.kept_fits));
  auto next = states.begin();
  for (auto& [index, kept] : state.kept_fits) kept.state = std::make_shared<TrialState>(std::move(*next++));
  check_kept_fits(state, study, checkpoint.place());
}

std::int64_t saved_bytes(const SearchState& state) {
  auto bytes = static_cast<std::int64_t>(state.records.table().size_bytes());
  for (const auto& [index, kept] : state.kept_fits) {
    bytes += std::ssize(kept.state->slots) * kept.fit->recipe.model().parameter_count() * std::int64_t{sizeof(float)};
  }
  return bytes;
}

}  // namespace lamina
