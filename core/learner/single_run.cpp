#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "base/context.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "config/config.h"
#include "learner/run.h"
#include "report/findings.h"
#include "report/report.h"
#include "report/tables.h"
#include "table/file_stamp.h"
#include "train/decisions.h"
#include "train/epoch_log.h"
#include "train/evaluation.h"
#include "train/intervals.h"
#include "train/refit.h"
#include "train/resume.h"
#include "train/state_check.h"
#include "train/trainer.h"

namespace lamina {
namespace {

Progress progress_of(const Recipe& recipe, const TrialProgress& trial) {
  const auto all_steps = static_cast<double>(recipe.epochs * recipe.steps_per_epoch);
  std::string text = fmt::format("epoch {}/{}", trial.epochs(), recipe.epochs);
  text += trial.history.empty() ? fmt::format("  step {}/{}", trial.steps, recipe.steps_per_epoch)
                                : "  loss " + number_text(trial.history.back().train_loss);
  if (trial.best_epoch > 0) {
    const auto last =
        std::find_if(trial.history.rbegin(), trial.history.rend(), std::mem_fn(&EpochRecord::was_validated));
    text += "  validation " + number_text(last->validation_loss);
  }
  return {static_cast<double>(trial.steps) / all_steps, std::move(text)};
}

void require_finite(const Model& model, const Weights& weights, std::int64_t steps) {
  for (std::size_t t = 0; t < weights.size(); ++t) {
    if (std::ranges::all_of(weights[t], [](double x) { return std::isfinite(x); })) continue;
    throw RunError(fmt::format(
        "Training diverged: after step {}, '{}' is not finite. Try a lower optimizer.lr, or train.clip_norm.", steps,
        model.tensors[t].name));
  }
}

class SingleRun : public Run {
 public:
  SingleRun(Setup& setup, const Value& saved) : setup_(setup), data_(setup.load_data(saved, true)) {}

  Value prepare(const Checkpoint* checkpoint) override {
    recipe_ = std::make_unique<Recipe>(setup_.make_recipe(data_));
    Value identity = setup_.agree_on_identity(
        run_identity(check_config(setup_.given), recipe_->config, data_, setup_.registry, device()));
    const std::vector<TrialState> states =
        checkpoint != nullptr ? saved_states(*checkpoint, identity) : std::vector<TrialState>();
    trainer_ = std::make_unique<Trainer>(device(), std::vector{*recipe_}, data_, states);
    if (recipe_->patience > 0 && data_.validation.count() == 0)
      warn("train.patience does nothing without validation rows.");
    if (data_.validation.count() == 0 && setup_.config.at("train").at("epochs").is_null()) {
      warn(
          "Without validation rows the automatic epochs may overfit. To train on every row and still stop in time, "
          "keep them and set train.refit: true.");
    }
    tell_of_outputs(*recipe_, data_.preprocessing);
    warn_of_few_to_tune_on(recipe_->config, data_.validation.scored(), data_.preprocessing);
    return identity;
  }

  void follow() override {
    while (advance()) continue;
    if (progress().status == TrialStatus::diverged) return void(trainer_->explain_divergence());
    refit();
  }

  Value config() const override { return recipe_->config; }

  void open_logs(const RunFolder& folder) override { log_ = std::make_unique<EpochLog>(folder, *recipe_); }

  bool train(const std::function<void()>& save) override {
    announce();
    Context& context = current_context();
    for (Stopwatch since_checkpoint; advance_or_save(save);) {
      if (context.is_cancelled()) return false;
      if (since_checkpoint.seconds() >= recipe_->checkpoint_seconds) {
        save();
        since_checkpoint.lap();
      }
      update_log();
      if (context.observer().wants_progress()) context.observer().on_progress(progress_of(*recipe_, progress()));
    }
    update_log();
    if (progress().status != TrialStatus::diverged) return refit(save);
    context.observer().on_unsaved_work(false);
    throw RunError(trainer_->explain_divergence());
  }

  std::string position() const override { return fmt::format("after step {}", progress().steps); }

  ModelFile finish() override {
    weights_ = trainer_->result(0);
    require_finite(recipe_->model(), weights_, progress().steps);
    // The engine is read on this thread, and not on the one that saves.
    if (log_) final_state_ = trainer_->state(0);
    fit_decisions(device(), *recipe_, weights_, data_.validation, data_.preprocessing);
    if (Intervals::suit(data_)) {
      const Part& rows = data_.validation.scored();
      const Predictions held_out =
          Evaluator(device(), recipe_->job, {&weights_, 1}).decoded(*rows.samples, data_.preprocessing);
      intervals_ = Intervals::fit(recipe_->model(), {rows, held_out.outputs});
    }
    return {{trained_model(device(), recipe_->job, refitted_.value_or(weights_), data_)},
            recipe_->job.precision == Precision::fp64,
            intervals_};
  }

  /// The log follows the checkpoint, so an epoch that has its line is never trained again.
  void save_checkpoint(const RunFolder& folder, Value about) override {
    const TrialState state = final_state_ ? std::move(*final_state_) : trainer_->state(0);
    lamina::save_checkpoint(folder.checkpoint(), about, recipe_->job, std::array{&state});
    update_log();
  }

  void save_results(const RunFolder& /*folder*/) override { log_->sync(); }

  Value& summarise() override {
    results_ = lamina::summarise(device(), *recipe_, data_, progress(), weights_);
    if (refitted_) take_refit_results(lamina::summarise(device(), *recipe_, data_, progress(), *refitted_));
    // A refitted model has trained on the validation rows, so only test rows can show it.
    const Weights& shown = refitted_ && data_.test.count() > 0 ? *refitted_ : weights_;
    add_findings(results_, device(), std::array{TrainedMember{recipe_->job, shown, data_, data_.preprocessing}}, data_,
                 intervals_);
    if (const std::string loss = baseline_warning(results_.summary, data_.preprocessing); !loss.empty()) warn(loss);
    const StepTiming& timing = trainer_->timing();
    results_.summary.set("us_per_step", timing.steps > 0 ? timing.microseconds_per_step() : Value());
    return results_.summary;
  }

  Description describe() const override {
    return {run_report(results_, *recipe_, data_, progress()),
            outcome_text(results_.summary) + "\n\n" + results_text(results_.summary, data_.preprocessing)};
  }

 private:
  Device& device() { return setup_.device.get(); }
  const TrialProgress& progress() const { return trainer_->progress(0); }
  bool advance() { return trainer_->advance(recipe_->epochs, std::min(slice_seconds, recipe_->checkpoint_seconds)); }

  /// Returns false where it was cancelled. The checkpoint holds only the first run, so a refit is resumed from its
  /// start.
  bool refit(const std::function<void()>& save = {}) {
    if (recipe_->config.at("train").at("refit") != true) return true;
    if (save) save();
    notice(fmt::format("Training again with the validation rows too, up to epoch {}.", progress().best_epoch));
    const std::unique_ptr<Trainer> again = make_refit(device(), *recipe_, data_);
    while (again->advance(progress().best_epoch, slice_seconds)) {
      if (save && current_context().is_cancelled()) return false;
    }
    if (again->progress(0).status == TrialStatus::diverged) throw RunError(again->explain_divergence());
    refitted_ = again->result(0);
    require_finite(recipe_->model(), *refitted_, again->progress(0).steps);
    return true;
  }

  /// The validation figures stay those of the first model, which did not train on those rows.
  void take_refit_results(Results refitted) {
    for (const char* part : {"train", "test"}) results_.summary.set(part, refitted.summary.at(part));
    if (data_.test.count() > 0) results_.outputs = std::move(refitted.outputs);
    results_.summary.set("refit", true);
  }

  bool advance_or_save(const std::function<void()>& save) {
    try {
      return advance();
    } catch (const tables::DataLost& loss) {
      save();
      if (!log_) throw;
      throw RunError(fmt::format("{} The run is saved {}, and {} goes on from there.", loss.what(), position(),
                                 option_name("resume")));
    }
  }

  void update_log() {
    if (log_) log_->update(progress());
  }

  std::vector<TrialState> saved_states(const Checkpoint& checkpoint, const Value& identity) const {
    const Value about = checkpoint.about();
    check_same_run(about, identity, checkpoint.place());
    std::vector<TrialState> states = checkpoint.states(recipe_->job);
    check_lone_state(states.front(), *recipe_, data_, checkpoint.place());
    announce_resume(about, *recipe_, states.front().progress);
    return states;
  }

  void announce() const {
    if (progress().status == TrialStatus::stopped_early)
      notice("The run has stopped early. To train on, raise train.patience.");
    if (progress().status != TrialStatus::running) return;
    notice(lamina::describe(data_));
    notice(fmt::format("Training {} parameters on {} rows, in batches of {}, for {}{}{}.",
                       count_text(recipe_->model().parameter_count()), count_text(data_.train.count()),
                       count_text(recipe_->job.batch_size), recipe_->patience > 0 ? "up to " : "",
                       counted_text(recipe_->epochs, "epoch"), ranks_text(setup_.group.size())));
  }

  Setup& setup_;
  Dataset data_;
  std::unique_ptr<Recipe> recipe_;
  std::unique_ptr<Trainer> trainer_;
  /// Null where nothing is written.
  std::unique_ptr<EpochLog> log_;
  Weights weights_;
  std::optional<TrialState> final_state_;
  std::optional<Weights> refitted_;
  Value intervals_;
  Results results_;
};

}  // namespace

std::unique_ptr<Run> read_single_run(Setup& setup, const Value& saved) {
  return std::make_unique<SingleRun>(setup, saved);
}

}  // namespace lamina
