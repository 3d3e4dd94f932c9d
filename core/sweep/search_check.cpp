#include "sweep/search_check.h"

#include <algorithm>
#include <tuple>

#include "train/state_check.h"

namespace lamina {
namespace {

bool has_weights(const KeptFit& kept) { return kept.state->slots.contains(Slot::weights); }

/// The fits of one group become the trials of one job. So they need one structure and one data set, and must all start
/// afresh or all go on from a saved state.
void check_groups(const SearchState& state, Study& study, const Location& place) {
  const SweepSettings& settings = study.settings();
  std::map<std::int64_t, std::tuple<std::string, std::shared_ptr<const Dataset>, bool>> kinds;
  for (std::int64_t trial = state.round_start; trial < state.chosen; ++trial) {
    std::vector<PlannedFit> fits;
    for (std::int64_t i = 0; i < settings.fits_per_trial(); ++i) {
      const std::int64_t index = trial * settings.fits_per_trial() + i;
      const FitRecord record = state.records.record(index);
      if (record.status != FitStatus::pending) continue;
      const bool goes_on = state.kept_fits.contains(index);
      const bool is_grouped = record.group != FitRecord::no_group;
      require_intact(record.rungs > 0 ? goes_on : is_grouped || !goes_on, place, "its weights and trials do not agree");
      if (!is_grouped) continue;
      if (fits.empty()) fits = study.prepare(trial, state.records.point(trial));
      const std::tuple kind(job_key(fits[i].recipe), fits[i].data, goes_on);
      require_intact(kinds.try_emplace(record.group, kind).first->second == kind, place,
                     "one of its groups holds unlike models");
    }
  }
}

}  // namespace

void check_records(const SearchState& state, const SweepSettings& settings, const Location& place) {
  const bool has_round = state.round_start >= 0 && state.round_start <= state.chosen && state.chosen <= settings.trials;
  require_intact(has_round && state.rungs >= 0, place, "its round is not one of this sweep");
  require_intact(state.records.is_readable(), place, "its table of trials is not valid");
  for (std::int64_t fit = state.chosen * settings.fits_per_trial(); fit < settings.fits(); ++fit) {
    const FitRecord record = state.records.record(fit);
    require_intact(record.status == FitStatus::pending && record.rungs == 0 && record.group == FitRecord::no_group,
                   place, "it has results of a trial that has not begun");
  }
}

void check_kept_fits(const SearchState& state, Study& study, const Location& place) {
  const SweepSettings& settings = study.settings();
  for (const auto& [index, kept] : state.kept_fits) {
    check_state(*kept.state, kept.fit->recipe, *kept.fit->data, place);
    const bool may_yet_win = state.records.standing(settings.trial_of(index)).pending > 0;
    require_intact(has_weights(kept) || !may_yet_win, place, "it lacks the weights of a trial that goes on");
  }
  require_intact(std::ranges::all_of(choose_members(state.kept_fits, state.records, settings), has_weights), place,
                 "it lacks the weights of the best trial");
  check_groups(state, study, place);
}

}  // namespace lamina
