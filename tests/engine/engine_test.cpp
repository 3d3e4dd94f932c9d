// What every engine promises, on each device.

#include <cmath>

#include "cpu/cpu_device.h"
#include "fixture.h"

namespace lamina::test {
namespace {

const char* const mixed_layers =
    "[{'type': 'Linear', 'units': 17}, 'Sigmoid', {'type': 'Dropout', 'p': $P}, {'type': 'Linear', 'units': 6}, "
    "'ReLU', "
    "'Softmax', 'Linear']";

class EngineTest : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (on_gpu()) SKIP_WITHOUT_GPU();
  }
  static bool on_gpu() { return std::string(GetParam()) == "gpu"; }
  static Device& device() { return on_gpu() ? *gpu() : cpu(); }
};

TEST_P(EngineTest, GradientsMatchFiniteDifferences) {
  for (const bool fusion : {true, false}) {
    const auto with_loss = [&](const char* loss) {
      return Case{.layers = mixed_layers, .loss = loss, .classes = 3, .fusion = fusion, .weighted = true};
    };
    for (const Case& c : {with_loss("'MSE'"),
                          with_loss("{'type': 'CrossEntropy', 'label_smoothing': 0.1, 'class_weights': [1, 2, 0.5]}"),
                          with_three_losses({.layers = "", .fusion = fusion, .weighted = true})}) {
      const auto engine = device().make_engine(make_job(c), make_samples(c), nullptr);
      const Weights start = engine->read(0, Slot::weights);
      // At rate 0 and momentum 0, a step leaves the weights alone and the gradient in the first moment.
      const auto loss_at = [&](const Weights& weights) {
        engine->write(0, Slot::weights, weights);
        return engine->train(2, std::vector<Rates>(1))[0];
      };
      loss_at(start);
      const Weights gradient = engine->read(0, state_slot(0));
      for (std::size_t tensor = 0; tensor < start.size(); ++tensor) {
        std::vector<double> estimate;
        for (std::size_t i = 0; i < start[tensor].size(); ++i) {
          Weights moved = start;
          moved[tensor][i] += 1e-5;
          const double above = loss_at(moved);
          moved[tensor][i] -= 2e-5;
          estimate.push_back((above - loss_at(moved)) / 2e-5);
        }
        EXPECT_LT(distance(gradient[tensor], estimate), 1e-6) << c << " tensor " << tensor;
      }
    }
  }
}

TEST_P(EngineTest, FusionChangesOnlyRounding) {
  Case c{.layers = mixed_layers, .inputs = 129, .rows = 1500, .batch = 1000, .trials = 2, .rule = UpdateRule::adamw};
  const Outcome fused = train(device(), c, 4);
  c.fusion = false;
  EXPECT_LT(distance(fused, train(device(), c, 4)), 1e-10);
}

TEST_P(EngineTest, SplittingTheStepsChangesNoBit) {
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    const Case c{.layers = mixed_layers, .rows = 300, .trials = 2, .precision = precision, .rule = UpdateRule::adam};
    const Outcome whole = train(device(), c, 90);
    const auto first = device().make_engine(make_job(c), make_samples(c), nullptr);
    first->train(0, make_rates(0, 5, 2));
    first->mark();
    first->train(5, make_rates(5, 3, 2));
    first->rewind();
    first->train(5, make_rates(5, 36, 2));
    const auto second = device().make_engine(make_job(c), make_samples(c), nullptr);
    for (const Slot slot : {Slot::weights, state_slot(0), state_slot(1)}) {
      for (int trial = 0; trial < 2; ++trial) second->write(trial, slot, first->read(trial, slot));
    }
    EXPECT_EQ(second->train(41, make_rates(41, 49, 2)), std::vector(whole.losses.begin() + 82, whole.losses.end()));
    EXPECT_EQ(second->read(1, Slot::weights), whole.weights[1]);
  }
}

TEST_P(EngineTest, ATrialIsUntouchedByANeighbourThatDiverges) {
  const Case c{.layers = mixed_layers, .trials = 3, .clip_norm = 0.05};
  Job job = make_job(c);
  std::vector<Rates> rates = make_rates(0, 7, 3);
  rates[1].lr = NAN;
  const auto together = device().make_engine(job, make_samples(c), nullptr);
  EXPECT_TRUE(std::isnan(together->train(0, rates)[3 * 6 + 1]));

  job.trials = {job.trials[2]};
  std::vector<Rates> own;
  for (std::size_t i = 2; i < rates.size(); i += 3) own.push_back(rates[i]);
  const auto alone = device().make_engine(job, make_samples(c), nullptr);
  alone->train(0, own);
  const Weights expected = alone->read(0, Slot::weights);
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_LT(distance(together->read(2, Slot::weights)[i], expected[i]), 1e-12);
}

TEST_P(EngineTest, AnEpochSeesEachRowOnce) {
  const Case c{.layers = "['Linear']", .rows = 103, .batch = 10, .weighted = false};
  const auto samples = make_samples(c);
  const auto engine = device().make_engine(make_job(c), samples, samples);
  const std::vector<double> losses = engine->train(0, std::vector<Rates>(22));
  for (const int epoch : {0, 1}) {
    double total = 0;
    for (int step = 0; step < 11; ++step) total += losses[11 * epoch + step] * (step < 10 ? 10 : 3);
    EXPECT_NEAR(total / 103, engine->validation_loss()[0], 1e-12);
  }
  EXPECT_NE(losses[0], losses[11]);
}

TEST_P(EngineTest, FrozenLayersStayAndBestWeightsAreKept) {
  const Case c{.layers = mixed_layers, .trials = 2, .freeze = "[0, '6']"};
  const auto engine = device().make_engine(make_job(c), make_samples(c), make_samples(c, 2));
  const Weights start = engine->read(1, Slot::weights);
  engine->train(0, make_rates(0, 2, 2));
  const Weights kept = engine->read(1, Slot::weights);
  engine->keep_best(std::vector{1});
  engine->train(2, make_rates(2, 2, 2));
  EXPECT_EQ(engine->read(1, Slot::best_weights), kept);
  for (const int tensor : {0, 1, 4, 5}) EXPECT_EQ(kept[tensor], start[tensor]);
  for (const int tensor : {2, 3}) EXPECT_NE(kept[tensor], start[tensor]);
}

TEST_P(EngineTest, WindowsAndBytesReadLikeTheMatrixTheyStandFor) {
  constexpr int rows = 70;
  constexpr int lags = 21;
  std::vector<double> series(rows + lags);
  for (std::size_t i = 0; i < series.size(); ++i) series[i] = std::sin(i);
  Bytes bytes{{}, 4};
  std::vector<std::int64_t> starts;
  std::vector<std::int64_t> ends;
  std::vector<double> values;
  for (int row = 0; row < rows; ++row) {
    starts.push_back(row);
    ends.push_back(row + lags);
    values.insert(values.end(), &series[row], &series[row + lags]);
    for (const int byte : {row % 7, row % 3}) {
      bytes.values.push_back(byte);
      values.push_back(byte / 4.0);
    }
  }
  const auto numbers = [](auto content) { return std::make_shared<Numbers>(std::move(content)); };
  const auto windows = std::make_shared<Samples>(
      Samples{rows, {{numbers(series), lags, starts}, {numbers(bytes), 2}}, {numbers(series), 1, ends}});
  const auto matrix = std::make_shared<Samples>(
      Samples{rows, {{numbers(values), lags + 2}}, {numbers(std::vector(series.begin() + lags, series.end())), 1}});
  // On a GPU these widths take the resident, the tiled and the layered path.
  for (const char* units : {"3", "300", "9000"}) {
    for (const Precision precision : {Precision::fp64, Precision::bf16}) {
      const Case c{.layers = std::string("[{'type': 'Linear', 'units': ") + units + "}, 'Linear']",
                   .inputs = lags + 2,
                   .targets = 1,
                   .batch = 50,
                   .precision = precision};
      EXPECT_EQ(device().make_engine(make_job(c), windows, nullptr)->train(0, make_rates(0, 3, 1)),
                device().make_engine(make_job(c), matrix, nullptr)->train(0, make_rates(0, 3, 1)))
          << c;
    }
  }
}

TEST_P(EngineTest, SoftmaxBeforeCrossEntropyIsAppliedOnce) {
  Case c{.layers = "['Linear', 'Softmax']", .loss = "'CrossEntropy'", .classes = 4};
  const Outcome with = train(device(), c, 3);
  const auto samples = make_samples(c, 2);
  const Predictions predictions = device().make_predictor(make_job(c), with.weights)->predict(*samples, 0, c.rows);
  for (int row = 0; row < c.rows; ++row) {
    EXPECT_NEAR(predictions.losses[row], -std::log(predictions.outputs[4 * row + samples->labels[row]]), 1e-12);
  }
  EXPECT_NEAR(mean_loss(make_job(c).model(), *samples, predictions.losses), with.validation[0], 1e-12);
  c.layers = "['Linear']";
  EXPECT_EQ(train(device(), c, 3).weights, with.weights);
}

TEST_P(EngineTest, AJobThatCannotFitIsRefusedUpFront) {
  const Case c{.layers = "[{'type': 'Linear', 'units': 250000}, {'type': 'Linear', 'units': 250000}, 'Linear']"};
  EXPECT_THROW(device().make_engine(make_job(c), make_samples(c), nullptr), RunError);
}

INSTANTIATE_TEST_SUITE_P(On, EngineTest, testing::Values("cpu", "gpu"), [](const auto& info) { return info.param; });

TEST(Fault, NamesTheFirstLayerThatOverflows) {
  const Case c{.layers = "[{'type': 'Linear', 'units': 4}, 'ReLU', {'type': 'Linear', 'units': 4}, 'ReLU', 'Linear']",
               .precision = Precision::fp32};
  const auto engine = cpu().make_engine(make_job(c), make_samples(c), nullptr);
  std::vector state{engine->read(0, Slot::weights), engine->read(0, state_slot(0))};
  EXPECT_EQ(find_first_fault(make_job(c), 0, make_samples(c), state, 0, make_rates(0, 2, 1)), "");
  for (const int tensor : {0, 2}) state[0][tensor].assign(state[0][tensor].size(), 1e30);
  EXPECT_EQ(find_first_fault(make_job(c), 0, make_samples(c), state, 0, make_rates(0, 2, 1)),
            "the output of layer '2' (Linear)");
}

}  // namespace
}  // namespace lamina::test
