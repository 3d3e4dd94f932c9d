#include "sweep/kept_fits.h"

#include <algorithm>

namespace lamina {
namespace {

constexpr std::int64_t trials_with_curves = 10;

}  // namespace

Preprocessing KeptFit::preprocessing() const {
  Preprocessing calibrated = fit->data->preprocessing;
  calibrated.calibration = calibration;
  calibrated.decision.threshold = threshold;
  return calibrated;
}

std::vector<Standing> leaders(const KeptFits& kept_fits, const TrialRecords& records, const SweepSettings& settings) {
  std::vector<Standing> standings;
  for (const auto& [index, kept] : kept_fits) {
    const std::int64_t trial = settings.trial_of(index);
    if (standings.empty() || standings.back().trial != trial) standings.push_back(records.standing(trial));
  }
  std::erase_if(standings, [](const Standing& standing) { return standing.pending > 0; });
  records.rank(standings);
  return standings;
}

void drop_unneeded_fits(KeptFits& kept_fits, const TrialRecords& records, const SweepSettings& settings) {
  std::int64_t place = 0;
  std::int64_t models_ahead = 0;
  for (const Standing& standing : leaders(kept_fits, records, settings)) {
    const auto first = kept_fits.lower_bound(standing.trial * settings.fits_per_trial());
    const auto end = kept_fits.lower_bound((standing.trial + 1) * settings.fits_per_trial());
    const bool may_be_saved = models_ahead < settings.ensemble;
    models_ahead += std::distance(first, end);
    if (standing.pruned > 0 || (place++ >= trials_with_curves && !may_be_saved)) {
      kept_fits.erase(first, end);
    } else if (!may_be_saved) {
      for (auto entry = first; entry != end; ++entry) {
        std::shared_ptr<const TrialState>& state = entry->second.state;
        if (!state->slots.empty()) state = std::make_shared<TrialState>(TrialState{state->progress});
      }
    }
  }
}

std::vector<KeptFit> fits_of_trial(const KeptFits& kept_fits, const TrialRecords& records,
                                   const SweepSettings& settings, std::int64_t trial) {
  std::vector<KeptFit> fits;
  const auto end = kept_fits.lower_bound((trial + 1) * settings.fits_per_trial());
  for (auto entry = kept_fits.lower_bound(trial * settings.fits_per_trial()); entry != end; ++entry) {
    fits.push_back(entry->second);
  }
  // Folds are scored on different rows, so only whole seeds can be compared.
  std::ranges::stable_sort(fits, {}, [&](const KeptFit& kept) {
    const std::int64_t first_fold = kept.fit->index / settings.folds * settings.folds;
    return records.badness(records.mean(settings.goal, first_fold, settings.folds));
  });
  return fits;
}

std::vector<KeptFit> fits_like(const KeptFit& member, const KeptFits& kept_fits, const TrialRecords& records,
                               const SweepSettings& settings) {
  std::vector<KeptFit> fits = fits_of_trial(kept_fits, records, settings, settings.trial_of(member.fit->index));
  for (KeptFit& kept : fits) {
    kept.calibration = member.calibration;
    kept.threshold = member.threshold;
  }
  return fits;
}

std::vector<KeptFit> choose_members(const KeptFits& kept_fits, const TrialRecords& records,
                                    const SweepSettings& settings) {
  std::vector<KeptFit> members;
  for (const Standing& standing : leaders(kept_fits, records, settings)) {
    for (KeptFit& kept : fits_of_trial(kept_fits, records, settings, standing.trial)) {
      if (std::ssize(members) < settings.ensemble) members.push_back(std::move(kept));
    }
  }
  return members;
}

}  // namespace lamina
