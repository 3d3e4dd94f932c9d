#include <fmt/core.h>

#include <algorithm>

#include "commands.h"
#include "setup.h"
#include "text.h"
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
    if (!trainer.advance(endless_epochs, block_seconds)) throw RunError(trainer.explain_divergence());
  }
  return {trainer.timing().steps - before.steps, trainer.timing().seconds - before.seconds};
}

int bench(const Arguments& arguments) {
  Setup setup(arguments);
  Dataset data = setup.load_data();
  setup.config = setup.make_recipe(data).config;
  setup.config.find("train")->set("epochs", endless_epochs);
  data.validation = {};
  const Recipe recipe = setup.make_recipe(data);
  Device& device = setup.device.get();
  Trainer trainer(device, {recipe}, data);

  time_block(trainer, 2 * block_seconds);  // Lets the clocks rise and the calls grow.
  std::vector<double> times(blocks);
  for (double& time : times) time = time_block(trainer, block_seconds).microseconds_per_step();
  std::ranges::sort(times);

  const double median = times[blocks / 2];
  const double rows_per_step = static_cast<double>(data.train.count()) / static_cast<double>(recipe.steps_per_epoch);
  const Value result = Value::map({{"device", device.id()},
                                   {"device_description", device.description()},
                                   {"precision", precision_name(recipe.job.precision)},
                                   {"path", device.explain(recipe.job, *data.train.samples, nullptr).path},
                                   {"batch_size", recipe.job.batch_size},
                                   {"us_per_step", median},
                                   {"us_per_step_min", times.front()},
                                   {"us_per_step_max", times.back()},
                                   {"rows_per_second", rows_per_step * 1e6 / median}});
  if (arguments.has("--json")) {
    print_json(result);
  } else {
    print(fmt::format("{} us a step (median of {} blocks, from {} to {}), {} rows a second, on {} in {}, path {}\n",
                      number_text(median), blocks, number_text(times.front()), number_text(times.back()),
                      number_text(result.at("rows_per_second")), device.id(), result.at("precision").text(),
                      result.at("path").text()));
  }
  return 0;
}

}  // namespace

Command bench_command() {
  return {"bench", "Time the training step, by the same code path as training", config_flags(), bench};
}

}  // namespace lamina
