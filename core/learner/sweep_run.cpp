#include <fmt/core.h>

#include <algorithm>

#include "base/context.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/stopwatch.h"
#include "config/yaml.h"
#include "learner/run.h"
#include "report/leaderboard.h"
#include "report/sweep.h"
#include "report/tables.h"
#include "sweep/ensemble.h"
#include "sweep/members.h"
#include "sweep/search_file.h"
#include "sweep/trials_table.h"
#include "train/decisions.h"
#include "train/epoch_log.h"
#include "train/resume.h"

namespace lamina {
namespace {

constexpr std::size_t printed_trials = 5;

/// Finished trials are saved at once, unless that would take more than about a tenth of the time.
constexpr double work_per_saving = 10;
constexpr double saved_bytes_per_second = 200e6;

/// What the built-in portfolio reaches on a recent core and on an H100, and the time that its kernels take to compile.
constexpr double core_operations_per_second = 60e9;
constexpr double gpu_operations_per_second = 60e12;
constexpr double gpu_start_seconds = 5;

class SweepRun : public Run {
 public:
  SweepRun(Setup& setup, const Value& saved) : setup_(setup), study_(setup.make_study(saved)), state_(settings()) {}

  Value prepare(const Checkpoint* checkpoint) override {
    Value identity = setup_.agree_on_identity(sweep_identity(*study_, setup_.registry, device()));
    if (checkpoint == nullptr) return identity;
    load_search(*checkpoint, identity, *study_, state_);
    notice(fmt::format("Resuming {}.", position()));
    return identity;
  }

  void follow() override { serve_sweep(*study_, device(), *setup_.group.ranks); }

  Value config() const override { return study_->config(); }

  void open_logs(const RunFolder& folder) override {
    table_ = std::make_unique<TrialsTable>(folder.trials(), *study_);
    table_->update(state_.records);
    where_causes_are_ = folder.trials().string() + " has every cause. ";
  }

  bool train(const std::function<void()>& save) override {
    notice(lamina::describe(*study_->sample().data));
    tell_of_outputs(study_->sample().recipe, study_->sample().data->preprocessing);
    notice(fmt::format("Sweeping {}{}.", sweep_text(*study_), ranks_text(setup_.group.size())));
    if (setup_.config.at("effort") == "best")
      notice(fmt::format("This should take about {}.", seconds_text(expected_seconds())));
    Context& context = current_context();
    std::int64_t saved_changes = 0;
    const auto watch = [&](const std::map<std::int64_t, LiveFit>& live, std::int64_t changes) {
      if (changes != saved_changes && is_saving_cheap()) {
        save();
        saved_changes = changes;
      }
      if (context.observer().wants_progress()) context.observer().on_progress(sweep_progress(settings(), state_, live));
      return !context.is_cancelled();
    };
    Search search(*study_, device(), state_, setup_.group.ranks);
    try {
      if (!search.run(watch)) return false;
      work_ = search.work();
      members_ = settle_members(device(), choose_members(state_.kept_fits, state_.records, settings()), settings());
      report_failures();
    } catch (const std::exception&) {
      save();
      throw;
    }
    return true;
  }

  std::string position() const override {
    return fmt::format("with {} of {} models done", count_text(state_.fits_done(settings())),
                       count_text(settings().fits()));
  }

  ModelFile finish() override {
    ModelFile file = model_file_of(device(), members_);
    intervals_ = file.intervals;
    return file;
  }

  /// The rows of trials.csv follow the checkpoint, so a trial that has its row is never trained again.
  void save_checkpoint(const RunFolder& folder, Value about) override {
    since_saving_.lap();
    save_search(folder.checkpoint(), std::move(about), state_);
    table_->update(state_.records);
    saving_seconds_ = since_saving_.lap();
  }

  void save_results(const RunFolder& folder) override {
    table_->sync();
    const KeptFit& best = members_.front();
    const std::int64_t trial = settings().trial_of(best.fit->index);
    write_file(folder.best_config(),
               fmt::format("# Written by Lamina. It trains trial {}, the best of its sweep, alone.\n{}", trial,
                           to_yaml(best.fit->recipe.config)));
    EpochLog log(folder, best.fit->recipe);
    log.update(best.state->progress);
    log.sync();
    if (settings().folds == 1) return;
    const std::vector<KeptFit> fits = fits_like(best, state_.kept_fits, state_.records, settings());
    write_out_of_fold(folder.out_of_fold(), device(), fits, settings().folds);
  }

  Value& summarise() override {
    results_ = summarise_sweep(device(), *study_, state_, work_, members_, intervals_);
    return results_.results.summary;
  }

  Description describe() const override {
    const Value& summary = results_.results.summary;
    return {sweep_report(results_, *study_, state_),
            fmt::format("{}\n\n{}\n{}", sweep_outcome_text(summary),
                        table_text(standings_table(settings(), state_, printed_trials)),
                        results_text(summary, results_.data.preprocessing))};
  }

 private:
  Device& device() { return setup_.device.get(); }
  const SweepSettings& settings() const { return study_->settings(); }

  double expected_seconds() {
    const auto fits_left = static_cast<double>(settings().fits() - state_.fits_done(settings()));
    const double operations = fits_left * study_->operations_per_fit() / setup_.group.size();
    if (device().id() == "cpu") return operations / (core_operations_per_second * thread_count());
    return gpu_start_seconds + operations / gpu_operations_per_second;
  }

  bool is_saving_cheap() const {
    const double estimate = static_cast<double>(saved_bytes(state_)) / saved_bytes_per_second;
    return since_saving_.seconds() >= work_per_saving * std::max(estimate, saving_seconds_);
  }

  void report_failures() const {
    std::int64_t failed = 0;
    std::string first;
    for (std::int64_t fit = 0; fit < settings().fits(); ++fit) {
      const FitRecord record = state_.records.record(fit);
      if (record.status != FitStatus::failed || failed++ > 0) continue;
      first = fmt::format("{}Trial {}: {}", where_causes_are_, settings().trial_of(fit), record.error);
    }
    if (members_.empty()) throw RunError("No trial finished, so there is no model. " + first);
    if (failed > 0) warn(fmt::format("{} of {} models failed. {}", failed, settings().fits(), first));
    if (!settings().is_greedy && std::ssize(members_) < settings().ensemble) {
      warn(fmt::format("Only {} models finished, and sweep.ensemble asks for {}.", members_.size(),
                       settings().ensemble));
    }
  }

  Setup& setup_;
  std::unique_ptr<Study> study_;
  SearchState state_;
  /// These two are empty where nothing is written.
  std::unique_ptr<TrialsTable> table_;
  std::string where_causes_are_;
  Stopwatch since_saving_;
  double saving_seconds_ = 0;
  SearchWork work_;
  /// The fits that the saved model averages, the best first.
  std::vector<KeptFit> members_;
  Value intervals_;
  SweepResults results_;
};

}  // namespace

std::unique_ptr<Run> read_sweep_run(Setup& setup, const Value& saved) {
  if (!saved.is_null()) keep_saved_sweep_choices(saved, setup.given);
  // Only rank 0 has the checkpoint.
  setup.group.share_from_leader(setup.given);
  return std::make_unique<SweepRun>(setup, saved);
}

}  // namespace lamina
