#include "single_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <future>

#include "base/log.h"
#include "base/stopwatch.h"
#include "config/config.h"
#include "console.h"
#include "interrupts.h"
#include "model/model_file.h"
#include "report/report.h"
#include "results.h"
#include "tables.h"
#include "team.h"
#include "train/checkpoint.h"
#include "train/epoch_log.h"
#include "train/evaluation.h"
#include "train/resume.h"
#include "train/state_check.h"
#include "train/trainer.h"

namespace lamina {
namespace {

/// Between two looks at the signals, the progress bar and the checkpoint timer.
constexpr double slice_seconds = 0.1;

std::string progress_text(const Recipe& recipe, const TrialProgress& progress) {
  std::string text = fmt::format("epoch {}/{}", progress.epochs(), recipe.epochs);
  if (progress.history.empty()) return text + fmt::format("  step {}/{}", progress.steps, recipe.steps_per_epoch);
  text += "  loss " + number_text(progress.history.back().train_loss);
  const auto validated =
      std::find_if(progress.history.rbegin(), progress.history.rend(), std::mem_fn(&EpochRecord::was_validated));
  return progress.best_epoch == 0 ? text : text + "  validation " + number_text(validated->validation_loss);
}

void require_finite(const Model& model, const Weights& weights, std::int64_t steps) {
  for (std::size_t t = 0; t < weights.size(); ++t) {
    if (std::ranges::all_of(weights[t], [](double x) { return std::isfinite(x); })) continue;
    throw RunError(fmt::format(
        "Training diverged: after step {}, '{}' is not finite. Try a lower optimizer.lr, or train.clip_norm.", steps,
        model.tensors[t].name));
  }
}

class SingleRun {
 public:
  SingleRun(Setup& setup, const Arguments& arguments)
      : arguments_(arguments),
        folder_(open_named_folder(arguments)),
        checkpoint_(share_checkpoint(arguments, folder_.get())),
        data_(setup.load_data(checkpoint_ ? checkpoint_->about() : Value())),
        read_seconds_(clock_.seconds()),
        device_(setup.device.get()),
        recipe_(setup.make_recipe(data_)),
        identity_(
            agree_on_identity(run_identity(check_config(setup.given), recipe_.config, data_, setup.registry, device_))),
        trainer_(device_, {recipe_}, data_, saved_state()) {
    if (!folder_ && leads())
      folder_ = std::make_unique<RunFolder>(RunFolder::create_new(arguments.text("--config")), false);
    if (recipe_.patience > 0 && data_.validation.count() == 0)
      warn("train.patience does nothing without validation rows.");
  }

  /// The part of every rank but the first. An interrupt or a divergence is for rank 0 to handle.
  int follow() {
    while (advance()) continue;
    if (progress().status == TrialStatus::diverged) trainer_.explain_divergence();
    return 0;
  }

  int run() {
    const double ready_seconds = clock_.seconds();
    folder_->write_config(recipe_.config);
    if (!train()) return pending_interrupt();
    const double trained_seconds = clock_.seconds();

    const Weights weights = trainer_.result(0);
    require_finite(recipe_.model(), weights, progress().steps);
    ModelFile file{{}, recipe_.job.precision == Precision::fp64};
    file.members.push_back(trained_model(device_, recipe_.job, weights, data_));
    // Syncing takes as long as the metrics do, so the two run side by side.
    std::future<void> saving = std::async(std::launch::async, [&, state = trainer_.state(0)] {
      save(state);
      save_model(folder_->model(), file);
      console().on_unsaved_work(false);
    });
    Results results = summarise(device_, recipe_, data_, progress(), weights);
    saving.get();

    const StepTiming& timing = trainer_.timing();
    results.summary.set("us_per_step", timing.steps > 0 ? timing.microseconds_per_step() : Value());
    results.summary.set("timing", Value::map({{"earlier", earlier_seconds_},
                                              {"read", read_seconds_},
                                              {"prepare", ready_seconds - read_seconds_},
                                              {"train", trained_seconds - ready_seconds},
                                              {"finish", clock_.seconds() - trained_seconds}}));
    results.summary.set("seconds", earlier_seconds_ + clock_.seconds());
    publish(results);
    return 0;
  }

 private:
  std::vector<TrialState> saved_state() {
    const std::unique_ptr<Checkpoint> checkpoint = std::move(checkpoint_);
    if (!checkpoint) return {};
    const Value about = checkpoint->about();
    check_same_run(about, identity_, checkpoint->place());
    std::vector<TrialState> states = checkpoint->states(recipe_.job);
    check_lone_state(states.front(), recipe_, data_, checkpoint->place());
    announce_resume(about, recipe_, states.front().progress);
    earlier_seconds_ = about.at("seconds").number();
    return states;
  }

  const TrialProgress& progress() const { return trainer_.progress(0); }

  double checkpoint_seconds() const { return recipe_.config.at("train").at("checkpoint_seconds").number(); }

  bool advance() { return trainer_.advance(recipe_.epochs, std::min(slice_seconds, checkpoint_seconds())); }

  double share_done() const {
    return static_cast<double>(progress().steps) / static_cast<double>(recipe_.epochs * recipe_.steps_per_epoch);
  }

  void announce() const {
    notice(describe(data_));
    notice(fmt::format("Training {} parameters on {} rows, in batches of {}, for {}{} epoch{}{}.",
                       count_text(recipe_.model().parameter_count()), count_text(data_.train.count()),
                       count_text(recipe_.job.batch_size), recipe_.patience > 0 ? "up to " : "",
                       count_text(recipe_.epochs), recipe_.epochs == 1 ? "" : "s", ranks_text(team_size())));
  }

  /// Returns false where a signal stopped it.
  bool train() {
    if (progress().status == TrialStatus::stopped_early)
      notice("The run has stopped early. To train on, raise train.patience.");
    if (progress().status == TrialStatus::running) announce();
    EpochLog log(*folder_, recipe_);
    Stopwatch since_checkpoint;
    defer_interrupts();
    while (advance()) {
      const bool is_interrupted = pending_interrupt() != 0;
      if (is_interrupted || since_checkpoint.seconds() >= checkpoint_seconds()) {
        save(trainer_.state(0));
        since_checkpoint.lap();
      }
      log.update(progress());
      if (is_interrupted) {
        warn(fmt::format("Interrupted after step {}, and saved. To go on: --resume --out {}", progress().steps,
                         folder_->path().string()));
        return false;
      }
      if (console().wants_progress()) console().on_progress({share_done(), progress_text(recipe_, progress())});
    }
    log.update(progress());
    if (progress().status == TrialStatus::diverged) {
      console().on_unsaved_work(false);
      throw RunError(trainer_.explain_divergence());
    }
    log.sync();
    return true;
  }

  void save(const TrialState& state) const {
    Value about = identity_;
    about.set("seconds", earlier_seconds_ + clock_.seconds());
    save_checkpoint(folder_->checkpoint(), about, recipe_.job, std::array{&state});
  }

  void publish(Results& results) const {
    Value& summary = results.summary;
    summary.set("ranks", team_size());
    summary.set("folder", std::filesystem::absolute(folder_->path()).lexically_normal().string());
    write_file(folder_->report(), run_report(results, recipe_, data_, progress()));
    write_file(folder_->summary(), to_json(summary, 2) + "\n");
    if (arguments_.has("--json")) return print_json(summary);
    print(fmt::format("{}\n\n{}\nSaved in {}\n", outcome_text(summary), results_text(summary, data_.preprocessing),
                      folder_->path().string()));
  }

  const Arguments& arguments_;
  Stopwatch clock_;
  /// Of the processes that trained this run before.
  double earlier_seconds_ = 0;
  std::unique_ptr<RunFolder> folder_;
  /// Held only until the trainer has its content.
  std::unique_ptr<Checkpoint> checkpoint_;
  Dataset data_;
  double read_seconds_;
  Device& device_;
  Recipe recipe_;
  Value identity_;
  Trainer trainer_;
};

}  // namespace

int train_single(Setup& setup, const Arguments& arguments) {
  SingleRun run(setup, arguments);
  return leads() ? run.run() : run.follow();
}

}  // namespace lamina
