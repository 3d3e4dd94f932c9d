// What the built-in layers promise beyond their agreement with PyTorch.

#include "../engine/fixture.h"

namespace lamina::test {
namespace {

std::shared_ptr<Samples> samples_of(const std::vector<double>& inputs, int width, int targets) {
  const std::int64_t rows = std::ssize(inputs) / width;
  return std::make_shared<Samples>(Samples{rows,
                                           {{std::make_shared<Numbers>(inputs), width}},
                                           {std::make_shared<Numbers>(std::vector<double>(rows * targets)), targets}});
}

TEST(GaussianNoise, HasItsDeviationInTrainingAndNoneAtInference) {
  const Case c{.layers = "[{'type': 'GaussianNoise', 'std': 0.3}]", .inputs = 100, .targets = 100, .batch = 1000};
  const auto zeros = samples_of(std::vector<double>(100'000), 100, 100);
  const auto engine = cpu().make_engine(make_job(c), zeros, zeros);
  const std::vector<double> variances = engine->train(0, std::vector<Rates>(2));
  EXPECT_NEAR(variances[0], 0.09, 0.002);
  EXPECT_NE(variances[0], variances[1]);
  EXPECT_EQ(engine->validation_loss()[0], 0);
}

TEST(Embedding, GivesZerosForAnUnknownCategoryAndPassesOtherColumnsOn) {
  const Case c{.layers = "[{'type': 'Embedding', 'embedding_dim': 2}]", .inputs = 2, .targets = 3, .categories = 3};
  const auto samples = samples_of({0, 0.5, 2, -0.5, 3, 1.5, -1, 2.5}, 2, 3);
  const Weights weights = cpu().make_engine(make_job(c), samples, nullptr)->read(0, Slot::weights);
  const std::vector<double>& table = weights[0];
  EXPECT_NE(table[4], 0);
  EXPECT_EQ(cpu().make_predictor(make_job(c), {&weights, 1})->predict(*samples, 0, 4).outputs,
            (std::vector<double>{0, 0, 0.5, table[4], table[5], -0.5, 0, 0, 1.5, 0, 0, 2.5}));
}

TEST(PiecewiseLinearEmbedding, PutsItsEdgesAtTheQuantilesAndTrainsOnTies) {
  const Case c{.layers = "[{'type': 'PiecewiseLinearEmbedding', 'bins': 4}, 'Linear']", .inputs = 3, .targets = 1};
  const auto samples = samples_of({10, 0, 7, 2, 0, 7, 0, 1, 7, 6, 0, 7}, 3, 1);
  const auto engine = cpu().make_engine(make_job(c), samples, nullptr);
  const std::vector<double> losses = engine->train(0, make_rates(0, 5, 1));
  EXPECT_LT(losses.back(), losses.front());
  // As numpy.quantile gives them.
  EXPECT_EQ(engine->read(0, Slot::weights)[2],
            (std::vector<double>{0, 1.5, 4, 7, 10, 0, 0, 0, 0.25, 1, 7, 7, 7, 7, 7}));
}

TEST(PeriodicEmbedding, TrialsThatDifferInSigmaTrainTogether) {
  const Case c{.layers = "[{'type': 'PeriodicEmbedding', 'sigma': $P}, 'Linear']", .trials = 2, .own_seeds = false};
  const Job job = make_job(c);
  EXPECT_EQ(structure_key(*job.trials[0].model), structure_key(*job.trials[1].model));
  const Outcome outcome = train(cpu(), c, 1);
  EXPECT_NEAR(outcome.start[1][2][0] / outcome.start[0][2][0], 0.225 / 0.1, 1e-6);
}

TEST(Embeddings, PassTheirInputOnWhereTheyFindNoColumnOfTheirKind) {
  const Case plain{.layers = "[{'type': 'Linear', 'name': 'last'}]"};
  Case idle = plain;
  idle.layers = "['Embedding', {'type': 'Linear', 'name': 'last'}]";
  const auto samples = make_samples(plain);
  const Weights weights = cpu().make_engine(make_job(plain), samples, nullptr)->read(0, Slot::weights);
  const auto outputs = [&](const Case& c) {
    return cpu().make_predictor(make_job(c), {&weights, 1})->predict(*samples, 0, plain.rows).outputs;
  };
  EXPECT_EQ(outputs(idle), outputs(plain));
}

}  // namespace
}  // namespace lamina::test
