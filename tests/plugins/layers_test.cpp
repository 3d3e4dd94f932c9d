// What the built-in layers promise beyond their agreement with PyTorch.

#include <lamina/abi.h>

#include <barrier>
#include <cmath>
#include <numeric>
#include <thread>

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

/// One rank's share of a BatchNorm over a single column.
struct Rank {
  std::vector<double> x, dy;
  std::vector<double> y = x, dx = x;
  std::vector<double> tensors{0, 1, 1.5, 0.25}, gradients{0, 0, 0, 0};
};

/// Runs forward and backward on a thread for each rank.
void run_ranks(std::vector<Rank>& ranks, int total_rows) {
  const Job job = make_job({.layers = "['BatchNorm']", .inputs = 1, .targets = 1});
  const Layer& layer = job.model().layers[0];
  struct Exchange {
    std::barrier<> barrier;
    std::vector<std::vector<double>> offered;
  } exchange{std::barrier<>(std::ssize(ranks)), std::vector<std::vector<double>>(ranks.size())};
  using Context = std::pair<Exchange*, std::size_t>;
  const auto sum = [](void* context, LaminaView view, std::int64_t count) -> LaminaStatus {
    const auto [shared, rank] = *static_cast<Context*>(context);
    auto* values = static_cast<double*>(view.data);
    shared->offered[rank].assign(values, values + count);
    shared->barrier.arrive_and_wait();
    std::fill_n(values, count, 0);
    for (const auto& part : shared->offered) std::transform(part.begin(), part.end(), values, values, std::plus<>());
    shared->barrier.arrive_and_wait();
    return nullptr;
  };
  const auto run = [&](std::size_t index) {
    Rank& rank = ranks[index];
    Context context{&exchange, index};
    const auto view = [](double* data) { return LaminaView{data, 0, 1}; };
    std::vector<double> workspace(layer.workspace);
    std::vector<LaminaView> tensors, gradients;
    for (double& value : rank.tensors) tensors.push_back(view(&value));
    for (double& value : rank.gradients) gradients.push_back(view(&value));
    const LaminaPass pass{LAMINA_SIZE_THROUGH(LaminaPass, sum_across_ranks),
                          LAMINA_FLOAT64,
                          LAMINA_MODE_TRAINING,
                          0,
                          1,
                          static_cast<int>(rank.x.size()),
                          total_rows,
                          0,
                          view(rank.x.data()),
                          view(rank.y.data()),
                          view(rank.dy.data()),
                          view(rank.dx.data()),
                          view(workspace.data()),
                          tensors.data(),
                          gradients.data(),
                          nullptr,
                          nullptr,
                          0,
                          0,
                          nullptr,
                          &context,
                          nullptr,
                          nullptr,
                          sum,
                          nullptr};
    EXPECT_EQ(layer.plugin.abi->forward(layer.instance.get(), &pass), nullptr);
    EXPECT_EQ(layer.plugin.abi->backward(layer.instance.get(), &pass), nullptr);
  };
  std::vector<std::jthread> threads;
  for (std::size_t index = 0; index < ranks.size(); ++index) threads.emplace_back(run, index);
}

TEST(BatchNorm, RanksThatShareABatchMatchOneRank) {
  std::vector<Rank> whole{{{1, 4, -2, 0.5}, {0.3, -1, 2, 0.7}}};
  std::vector<Rank> parts{{{1, 4, -2}, {0.3, -1, 2}}, {{0.5}, {0.7}}};
  run_ranks(whole, 4);
  run_ranks(parts, 4);
  EXPECT_LT(distance(parts[1].tensors, whole[0].tensors), 1e-14);
  EXPECT_NEAR(parts[1].y[0], whole[0].y[3], 1e-14);
  EXPECT_NEAR(parts[1].dx[0], whole[0].dx[3], 1e-14);
  for (const int i : {2, 3}) EXPECT_NEAR(parts[0].gradients[i] + parts[1].gradients[i], whole[0].gradients[i], 1e-14);
}

}  // namespace
}  // namespace lamina::test
