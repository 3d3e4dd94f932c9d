#include "sweep_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "base/log.h"
#include "base/stopwatch.h"
#include "config/yaml.h"
#include "console.h"
#include "interrupts.h"
#include "leaderboard.h"
#include "report/sweep.h"
#include "sweep/ensemble.h"
#include "sweep/search_file.h"
#include "sweep/trials_table.h"
#include "tables.h"
#include "team.h"
#include "train/epoch_log.h"

namespace lamina {
namespace {

constexpr std::size_t printed_trials = 5;

/// Finished trials are saved at once, unless that would take more than about a tenth of the time.
constexpr double work_per_saving = 10;
constexpr double saved_bytes_per_second = 200e6;

class SweepRun {
 public:
  SweepRun(Setup& setup, const Arguments& arguments)
      : arguments_(arguments),
        folder_(open_named_folder(arguments)),
        study_(setup.registry, setup.given, setup.automatic_precision()),
        read_seconds_(clock_.seconds()),
        device_(setup.device.get()),
        identity_(agree_on_identity(sweep_identity(study_, setup.registry, device_))),
        state_(settings()),
        search_(study_, device_, state_, team()) {
    if (const std::unique_ptr<Checkpoint> checkpoint = open_checkpoint(arguments, folder_.get())) resume(*checkpoint);
    if (!folder_) folder_ = std::make_unique<RunFolder>(RunFolder::create_new(arguments.text("--config")), false);
  }

  int run() {
    folder_->write_config(study_.config());
    table_.emplace(folder_->trials(), study_);
    table_->update(state_.ledger);
    const double ready_seconds = clock_.seconds();
    if (!search()) return pending_interrupt();
    const double trained_seconds = clock_.seconds();

    const std::vector<KeptFit> members = choose_members(state_.shelf, state_.ledger, settings());
    // Syncing takes as long as the metrics do, so the two run side by side.
    std::future<void> saving = std::async(std::launch::async, [&] {
      save();
      table_->sync();
      console().on_unsaved_work(false);
      if (!members.empty()) save_winner(members);
    });
    if (members.empty()) saving.get();
    report_failures(std::ssize(members));
    SweepResults sweep = summarise_sweep(device_, study_, state_, search_.work(), members);
    saving.get();

    Value& summary = sweep.results.summary;
    summary.set("timing", Value::map({{"earlier", earlier_seconds_},
                                      {"read", read_seconds_},
                                      {"prepare", ready_seconds - read_seconds_},
                                      {"train", trained_seconds - ready_seconds},
                                      {"finish", clock_.seconds() - trained_seconds}}));
    summary.set("seconds", earlier_seconds_ + clock_.seconds());
    publish(sweep);
    return 0;
  }

 private:
  const SweepSettings& settings() const { return study_.settings(); }

  void resume(const Checkpoint& checkpoint) {
    load_search(checkpoint, identity_, study_, state_);
    earlier_seconds_ = checkpoint.about().at("seconds").number();
    notice(fmt::format("Resuming with {} of {} models done.", count_text(state_.fits_done(settings())),
                       count_text(settings().fits())));
  }

  /// Returns false where a signal stopped it.
  bool search() {
    notice(describe(*study_.sample().data));
    notice(fmt::format("Sweeping {}{}.", sweep_text(study_), ranks_text(team_size())));
    Leaderboard board(settings(), state_);
    std::int64_t saved_changes = 0;
    const auto watch = [&](const std::map<std::int64_t, LiveFit>& live, std::int64_t changes) {
      if (changes != saved_changes && is_saving_cheap()) {
        save();
        saved_changes = changes;
      }
      board.update(live);
      return pending_interrupt() == 0;
    };
    defer_interrupts();
    try {
      if (search_.run(watch)) return true;
    } catch (const std::exception&) {
      save();
      throw;
    }
    save();
    warn(fmt::format("Interrupted with {} of {} models done, and saved. To go on: --resume --out {}",
                     count_text(state_.fits_done(settings())), count_text(settings().fits()),
                     folder_->path().string()));
    return false;
  }

  bool is_saving_cheap() const {
    const double estimate = static_cast<double>(saved_bytes(state_)) / saved_bytes_per_second;
    return since_saving_.seconds() >= work_per_saving * std::max(estimate, saving_seconds_);
  }

  /// The rows follow the checkpoint, so a trial that has its row is never trained again.
  void save() {
    since_saving_.lap();
    Value about = identity_;
    about.set("seconds", earlier_seconds_ + clock_.seconds());
    save_search(folder_->checkpoint(), std::move(about), state_);
    table_->update(state_.ledger);
    saving_seconds_ = since_saving_.lap();
  }

  void save_winner(std::span<const KeptFit> members) const {
    const KeptFit& best = members.front();
    const std::int64_t trial = settings().trial_of(best.fit->index);
    save_model(folder_->model(), model_file_of(device_, members));
    write_file(folder_->best_config(),
               fmt::format("# Written by Lamina. It trains trial {}, the best of its sweep, alone.\n{}", trial,
                           to_yaml(best.fit->recipe.config)));
    EpochLog log(*folder_, best.fit->recipe);
    log.update(best.state->progress);
    log.sync();
    if (settings().folds == 1) return;
    const std::vector<KeptFit> fits = fits_of_trial(state_.shelf, state_.ledger, settings(), trial);
    write_file(folder_->out_of_fold(), out_of_fold_csv(device_, fits, settings().folds));
  }

  void report_failures(std::int64_t members) const {
    std::int64_t failed = 0;
    std::string first;
    for (std::int64_t fit = 0; fit < settings().fits(); ++fit) {
      const FitRecord record = state_.ledger.record(fit);
      if (record.status != FitStatus::failed || failed++ > 0) continue;
      first = fmt::format("{} has every cause. Trial {}: {}", folder_->trials().string(), settings().trial_of(fit),
                          record.error);
    }
    if (members == 0) throw RunError("No trial finished, so there is no model. " + first);
    if (failed > 0) warn(fmt::format("{} of {} models failed. {}", failed, settings().fits(), first));
    if (members < settings().ensemble) {
      warn(fmt::format("Only {} models finished, and sweep.ensemble asks for {}.", members, settings().ensemble));
    }
  }

  void publish(SweepResults& sweep) const {
    Value& summary = sweep.results.summary;
    summary.set("ranks", team_size());
    summary.set("folder", std::filesystem::absolute(folder_->path()).lexically_normal().string());
    write_file(folder_->report(), sweep_report(sweep, study_, state_));
    write_file(folder_->summary(), to_json(summary, 2) + "\n");
    if (arguments_.has("--json")) return print_json(summary);
    print(fmt::format("{}\n\n{}\n{}\nSaved in {}\n", sweep_outcome_text(summary),
                      table_text(standings_table(settings(), state_, printed_trials)),
                      results_text(summary, sweep.data.preprocessing), folder_->path().string()));
  }

  const Arguments& arguments_;
  Stopwatch clock_;
  /// Of the processes that worked on this sweep before.
  double earlier_seconds_ = 0;
  std::unique_ptr<RunFolder> folder_;
  Study study_;
  double read_seconds_;
  Device& device_;
  Value identity_;
  SearchState state_;
  Search search_;
  std::optional<TrialsTable> table_;
  Stopwatch since_saving_;
  double saving_seconds_ = 0;
};

}  // namespace

int train_sweep(Setup& setup, const Arguments& arguments) {
  if (leads()) return SweepRun(setup, arguments).run();
  Study study(setup.registry, setup.given, setup.automatic_precision());
  agree_on_identity(sweep_identity(study, setup.registry, setup.device.get()));
  serve_sweep(study, setup.device.get(), *team());
  return 0;
}

}  // namespace lamina
