#include "train/trainer.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "base/context.h"
#include "base/files.h"
#include "config/config.h"
#include "config/yaml.h"
#include "cpu/cpu_device.h"
#include "data/load.h"
#include "train/checkpoint.h"

namespace lamina {
namespace {

namespace fs = std::filesystem;

Schedule schedule_of(const std::string& text, std::int64_t steps_per_epoch, std::int64_t epochs) {
  return {resolve_component(parse_yaml(text, "test"), schedule_specs(), "schedule"), steps_per_epoch, epochs};
}

TEST(Schedule, MatchesPyTorch) {
  const Value cases = parse_json(read_file("tests/train/schedules.json"), "schedules.json");
  for (const Value& one : cases.items()) {
    const Schedule schedule = schedule_of(one.at("schedule").text(), 3, 6);
    for (int step = 0; step < 18; ++step) {
      SCOPED_TRACE(one.at("schedule").text() + " at step " + std::to_string(step));
      const std::vector<Value>& expected = one.at("rates").items().at(step).items();
      const Rates rates = schedule.at(step).apply({0.1, 0.7});
      EXPECT_NEAR(rates.lr, expected[0].number(), 1e-14);
      EXPECT_NEAR(rates.momentum, expected[1].number(), 1e-14);
    }
  }
}

TEST(Plateau, MatchesPyTorch) {
  const Value cases = parse_json(read_file("tests/train/plateaus.json"), "plateaus.json");
  for (const Value& one : cases.items()) {
    Plateau plateau(resolve_component(one.at("schedule"), schedule_specs(), "schedule"), 0.1);
    const Monitor monitor{"metric", one.at("mode") == "max"};
    for (std::size_t i = 0; i < one.at("figures").items().size(); ++i) {
      plateau.observe(monitor.badness({.monitored = one.at("figures").items()[i].number()}));
      EXPECT_NEAR(plateau.lr(), one.at("rates").items()[i].number(), 1e-15) << to_json(one.at("schedule")) << i;
    }
  }
}

TEST(Schedule, MomentumRisesByEpochAndThenStays) {
  const Schedule schedule = schedule_of("{type: Constant, momentum_from: 0.5}", 4, 20);
  for (int step = 0; step < 80; ++step) {
    const int epoch = step / 4;
    EXPECT_NEAR(schedule.at(step).apply({1, 0.9}).momentum, std::min(0.9, 0.5 + 0.04 * epoch), 1e-14);
  }
}

TEST(Schedule, IsFiniteForTheShortestRuns) {
  for (const char* text : {"OneCycle", "{type: OneCycle, pct_start: 0.5}", "{type: Cosine, warmup_epochs: 5}"}) {
    for (int epochs = 1; epochs < 4; ++epochs) {
      for (int step = 0; step < epochs; ++step) {
        const double lr = schedule_of(text, 1, epochs).at(step).apply({1, 0}).lr;
        EXPECT_TRUE(lr > 0 && lr <= 1) << text << " gives " << lr;
      }
    }
  }
}

class TrainerTest : public testing::Test {
 protected:
  static constexpr int epochs = 8;

  TrainerTest() {
    const Value config = config_with({});
    data_ = load_data(config.at("data"), data_needs(registry_, config));
  }

  static Value config_with(std::vector<std::string> settings) {
    settings.insert(settings.begin(),
                    {"model.hidden.units=8", "model.1=ReLU", "train={epochs: 8, batch_size: 300, precision: fp64}"});
    return check_config(with_settings(load_yaml("configs/mlp.yaml"), settings));
  }

  Recipe recipe(const std::vector<std::string>& settings) const {
    return make_recipe(registry_, config_with(settings), data_, Precision::fp32);
  }

  static void run(Trainer& trainer, int until = epochs, double seconds = 1) {
    while (trainer.advance(until, seconds)) continue;
  }

  void expect_as_if_alone(Trainer& trainer, int trial, const Recipe& recipe) {
    Trainer alone(*cpu_, {recipe}, data_);
    run(alone);
    EXPECT_EQ(trainer.progress(trial).status, alone.progress(0).status);
    EXPECT_EQ(trainer.progress(trial).steps, alone.progress(0).steps);
    EXPECT_EQ(trainer.progress(trial).best_epoch, alone.progress(0).best_epoch);
    EXPECT_EQ(trainer.progress(trial).history.back().train_loss, alone.progress(0).history.back().train_loss);
    EXPECT_TRUE(trainer.result(trial) == alone.result(0));
  }

  // On several threads a lone trial takes them all, and must still round as it does among other trials.
  Context context_{nullptr, 2};
  ContextScope scope_{context_};
  const fs::path build_ = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  Registry registry_{{}, {build_ / "layers", build_ / "losses", build_ / "optimizers"}};
  std::unique_ptr<Device> cpu_ = open_cpu();
  Dataset data_;
};

TEST_F(TrainerTest, EachTrialEndsAsItWouldAlone) {
  const std::vector<Recipe> recipes = {recipe({}), recipe({"optimizer.lr=1e200"}),
                                       recipe({"optimizer.lr=0", "train.patience=2"}),
                                       recipe({"seed=5", "schedule=OneCycle", "model.drop.p=0.4"})};
  ASSERT_EQ(job_key(recipes[0]), job_key(recipes[3]));
  Trainer trainer(*cpu_, recipes, data_);
  run(trainer);
  EXPECT_EQ(trainer.progress(0).status, TrialStatus::finished);
  EXPECT_EQ(trainer.progress(1).status, TrialStatus::diverged);
  EXPECT_EQ(trainer.progress(2).status, TrialStatus::stopped_early);
  EXPECT_EQ(trainer.progress(2).epochs(), 3);
  for (const int trial : {0, 2, 3}) expect_as_if_alone(trainer, trial, recipes[trial]);
}

TEST_F(TrainerTest, TheLengthOfACallChangesNothing) {
  const Recipe sparse = recipe({"train.validate_every=3"});
  Trainer stepwise(*cpu_, {sparse}, data_);
  run(stepwise, epochs, 0);
  expect_as_if_alone(stepwise, 0, sparse);
}

TEST_F(TrainerTest, ASurvivorGoesOnInASmallerJobByWayOfACheckpoint) {
  const std::vector<Recipe> recipes = {recipe({}), recipe({"seed=2"})};
  Trainer both(*cpu_, recipes, data_);
  run(both, 3);
  const fs::path path = fs::path(testing::TempDir()) / ("lamina-survivor-" + std::to_string(getpid()));
  const std::vector saved = {both.state(0), both.state(1)};
  save_checkpoint(path, Value::map(), both.job(), std::vector{&saved.front(), &saved.back()});
  const std::vector<TrialState> states = Checkpoint(path).states(both.job());
  fs::remove(path);
  EXPECT_EQ(states[0].progress.epochs(), 3);

  Trainer survivor(*cpu_, {recipes[1]}, data_, std::span(states).subspan(1));
  run(survivor);
  expect_as_if_alone(survivor, 0, recipes[1]);
}

}  // namespace
}  // namespace lamina
