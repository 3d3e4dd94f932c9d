#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/sample_store.h"
#include "commands.h"
#include "flags.h"
#include "mpi_job.h"
#include "output.h"
#include "report/text.h"
#include "sweep/search.h"
#include "train/resume.h"
#include "train/trainer.h"

namespace lamina {
namespace {

constexpr int blocks = 5;
constexpr double block_seconds = 0.1;
/// More than any timing gets through.
constexpr int endless_epochs = 1'000'000'000;

/// Trains for at least `seconds`, and returns the time of those steps.
StepTiming time_block(Trainer& trainer, double seconds) {
  const StepTiming before = trainer.timing();
  while (trainer.timing().seconds - before.seconds < seconds) {
    if (trainer.advance(endless_epochs, block_seconds)) continue;
    throw RunError(trainer.job().trials.size() == 1 ? trainer.explain_divergence()
                                                    : "Every trial of a group diverged.");
  }
  return {trainer.timing().steps - before.steps, trainer.timing().seconds - before.seconds};
}

/// What streaming took over the timed blocks.
struct Streamed {
  double seconds = 0;
  double bytes = 0;
  double reading_seconds = 0;
  double waiting_seconds = 0;

  void add(double sign, const Trainer& trainer, const SampleStore* store) {
    if (store == nullptr) return;
    seconds += sign * trainer.timing().seconds;
    bytes += sign * store->traffic.bytes;
    reading_seconds += sign * store->traffic.reading_seconds;
    waiting_seconds += sign * store->traffic.waiting_seconds;
  }
};

/// Sorted microseconds a step, one for each block. The recipes train as one job.
std::vector<double> time_job(Device& device, const Registry& registry, std::vector<Recipe> recipes, Dataset data,
                             Streamed& streamed) {
  for (Recipe& recipe : recipes) {
    recipe.config.find("train")->set("epochs", endless_epochs);
    Ranks* const ranks = recipe.job.ranks;
    recipe = make_recipe(registry, recipe.config, data, recipe.job.precision);
    recipe.job.ranks = ranks;
  }
  // Validation is not timed. Its rows stay until here, since keys such as `calibrate` are refused without them.
  data.validation = {};
  Trainer trainer(device, std::move(recipes), data);
  time_block(trainer, 2 * block_seconds);  // The first block only warms up.
  std::vector<double> times(blocks);
  streamed.add(-1, trainer, data.train.samples->store.get());
  for (double& time : times) time = time_block(trainer, block_seconds).microseconds_per_step();
  streamed.add(1, trainer, data.train.samples->store.get());
  std::ranges::sort(times);
  return times;
}

/// The one model of a plain config, or the valid ones of a sweep's first round.
std::vector<PlannedFit> fits_to_time(Setup& setup) {
  if (!setup.is_sweep()) {
    const auto data = std::make_shared<const Dataset>(setup.load_data());
    const Recipe recipe = setup.make_recipe(*data);
    setup.agree_on_identity(run_identity({}, recipe.config, *data, setup.registry, setup.device.get()));
    return {{0, recipe, data}};
  }
  const std::unique_ptr<Study> study = setup.make_study();
  std::vector<PlannedFit> fits;
  std::int64_t trial = 0;
  for (const Coordinates& point : round_points(study->settings(), TrialRecords(study->settings()), 0)) {
    try {
      std::ranges::move(study->prepare(trial++, point), std::back_inserter(fits));
    } catch (const InputError& error) {
      warn(fmt::format("Trial {} is left out. {}", trial - 1, error.what()));
    }
  }
  if (fits.empty()) throw InputError("No trial of the sweep's first round is valid.");
  return fits;
}

int bench(const Arguments& arguments) {
  Setup setup(setup_request(arguments, job_ranks()));
  if (setup.is_sweep() && setup.group.size() > 1) notice("A sweep's step is timed on rank 0 alone.");
  if (setup.is_sweep() && !setup.group.leads()) return 0;
  const std::vector<PlannedFit> fits = fits_to_time(setup);
  Device& device = setup.device.get();
  Group all;
  for (const PlannedFit& fit : fits) all.push_back(&fit);
  const std::vector<Group> groups = form_groups(device, all);

  // A step of a sweep is a step of each of its groups, timed one after the other.
  std::vector<double> times(blocks);
  double rows_per_step = 0;
  Streamed streamed;
  for (const Group& group : groups) {
    const PlannedFit& first = *group.front();
    const std::vector<double> own = time_job(device, setup.registry, recipes_of(group), *first.data, streamed);
    std::ranges::transform(times, own, times.begin(), std::plus());
    rows_per_step += static_cast<double>(std::ssize(group) * first.data->train.count()) /
                     static_cast<double>(first.recipe.steps_per_epoch);
  }

  if (!setup.group.leads()) return 0;
  const double median = times[blocks / 2];
  const Job job = job_of(groups.front());
  Value result = Value::map({{"device", device.id()},
                             {"device_description", device.description()},
                             {"precision", precision_name(job.precision)},
                             {"path", device.explain(job, *fits.front().data->train.samples, nullptr).path},
                             {"ranks", job.ranks != nullptr ? setup.group.size() : 1},
                             {"batch_size", job.batch_size},
                             {"models", std::ssize(fits)},
                             {"groups", std::ssize(groups)},
                             {"us_per_step", median},
                             {"us_per_step_min", times.front()},
                             {"us_per_step_max", times.back()},
                             {"rows_per_second", rows_per_step * 1e6 / median}});
  const double bytes_per_second = streamed.bytes / streamed.seconds;
  const double readers = streamed.reading_seconds / streamed.seconds;
  const double waiting = streamed.waiting_seconds / streamed.seconds;
  if (streamed.seconds > 0) {
    result.set(
        "streaming",
        Value::map({{"bytes_per_second", bytes_per_second}, {"busy_readers", readers}, {"waiting_share", waiting}}));
    notice(fmt::format("Streamed {:.2f} GB a second with {:.1f} readers busy, and waited for them {:.0f}% of the time.",
                       bytes_per_second / 1e9, readers, 100 * waiting));
  }
  if (arguments.has("--json")) {
    print_json(result);
  } else {
    print(fmt::format("{} us a step{} (median of {} blocks, from {} to {}), {} rows a second, on {} in {}, path {}\n",
                      number_text(median), fits.size() > 1 ? fmt::format(" of all {} models", fits.size()) : "", blocks,
                      number_text(times.front()), number_text(times.back()), number_text(result.at("rows_per_second")),
                      device.id(), result.at("precision").text(), result.at("path").text()));
  }
  return 0;
}

}  // namespace

Command bench_command() {
  return {"bench", "Time the training step, by the same code path as training", config_flags(), bench, true};
}

}  // namespace lamina
