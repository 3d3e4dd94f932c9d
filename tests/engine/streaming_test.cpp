// Training on samples that come in chunks.

#include <algorithm>
#include <numeric>
#include <set>

#include "engine/chunk_feed.h"
#include "fixture.h"

namespace lamina::test {
namespace {

std::vector<std::int64_t> samples_in(const ChunkOrder& order, std::int64_t chunk) {
  std::vector<std::int64_t> samples;
  for (const RowRange& range : order.samples_of(chunk, {0, order.rows(chunk)})) {
    for (std::int64_t i = 0; i < range.count; ++i) samples.push_back(range.first + i);
  }
  return samples;
}

TEST(ChunkOrder, HoldsEveryRowOnceAnEpochInWholeBatches) {
  for (const auto [rows, batch, chunk_rows] :
       {std::array{1, 1, 1}, {23, 8, 3}, {23, 8, 100}, {1000, 7, 50}, {100'003, 64, 5000}, {100'003, 1, 99'999}}) {
    const auto samples = make_samples({.layers = "", .rows = rows, .chunk_rows = chunk_rows});
    const ChunkOrder order(*samples, batch, true);
    std::vector<std::int64_t> all(rows);
    std::iota(all.begin(), all.end(), 0);
    std::set<std::vector<std::int64_t>> orders;
    for (std::int64_t epoch = 0, step = 0; epoch < 3; ++epoch) {
      std::vector<std::int64_t> seen;
      for (std::int64_t i = 0; i < order.per_epoch(); ++i) {
        const Stretch stretch = order.stretch(step, rows);
        ASSERT_EQ(stretch.chunk, epoch * order.per_epoch() + i);
        EXPECT_EQ(stretch.steps, ceil_div(stretch.batches.count, batch));
        EXPECT_TRUE(stretch.batches.count % batch == 0 || i == order.per_epoch() - 1);
        EXPECT_LE(stretch.batches.count, std::min<std::int64_t>(order.most_rows(), std::max(chunk_rows, batch)));
        EXPECT_GT(stretch.batches.count, order.most_rows() - 2 * batch);
        std::ranges::copy(samples_in(order, stretch.chunk), std::back_inserter(seen));
        step += stretch.steps;
      }
      orders.insert(seen);
      std::ranges::sort(seen);
      EXPECT_EQ(seen, all) << rows << " " << batch << " " << chunk_rows;
    }
    EXPECT_EQ(orders.size(), rows > 1 ? 3 : 1);
  }
}

TEST(ChunkOrder, DrawsEachChunkFromAllOverTheData) {
  const auto samples = make_samples({.layers = "", .inputs = 1, .rows = 200'000, .chunk_rows = 10'000});
  const ChunkOrder order(*samples, 100, true);
  for (std::int64_t chunk = 0; chunk < order.per_epoch(); ++chunk) {
    std::vector<int> tenths(10);
    for (const std::int64_t sample : samples_in(order, chunk)) ++tenths[sample / 20'000];
    for (const int count : tenths) EXPECT_NEAR(count, 1000, 400);
  }
}

TEST(ChunkFeed, GivesAnyChunkAndThrowsWhatAReaderThrew) {
  // Wide, so that several threads share each chunk.
  Case c{.layers = "", .inputs = 3000, .rows = 600, .precision = Precision::fp32};
  const auto whole = make_samples(c);
  const auto& values = std::get<std::vector<float>>(*whole->inputs[0].numbers);
  c.chunk_rows = 200;
  HostChunks chunks(make_samples(c), 8, true);
  for (const std::int64_t chunk : {0, 1, 1, 2, 3, 4, 1, 9, 10, 0}) {
    const auto& read = std::get<std::vector<float>>(*chunks.take(chunk).inputs[0].numbers);
    std::int64_t row = 0;
    for (const std::int64_t sample : samples_in(chunks.order(), chunk))
      ASSERT_TRUE(
          std::equal(&values[sample * c.inputs], &values[sample * c.inputs] + c.inputs, &read[row++ * c.inputs]));
  }

  struct Broken : SampleStore {
    SampleReader open() const override { throw RunError("The disk is gone."); }
  };
  const auto store = std::make_shared<Broken>();
  store->form.inputs = 1;
  EXPECT_THROW(HostChunks(std::make_shared<Samples>(Samples{.count = 5, .store = store})).take(0), RunError);
}

struct StreamedCase {
  std::string name;
  /// On a GPU.
  std::string path;
  Case job;
};

std::ostream& operator<<(std::ostream& stream, const StreamedCase& c) { return stream << c.job; }

const std::string small = "[{'type': 'Linear', 'units': 9}, 'Tanh', {'type': 'Dropout', 'p': $P}, 'Linear']";
const std::string wide =
    "[{'type': 'Linear', 'units': 200}, 'Tanh', {'type': 'Linear', 'units': 200}, 'Tanh', 'Linear']";
const std::string normed = "[{'type': 'Linear', 'units': 9}, 'Tanh', 'BatchNorm', 'Linear']";
const std::string weighted_classes = "{'type': 'CrossEntropy', 'class_weights': [1, 2, 0.5]}";

class Streamed : public testing::TestWithParam<StreamedCase> {
 protected:
  /// More than two epochs of several chunks.
  static constexpr int steps = 30;

  static void expect_any_calls_agree(Device& device) {
    const Case& c = GetParam().job;
    const Outcome at_once = train(device, c, steps);
    std::unique_ptr<Engine> engine = device.make_engine(make_job(c), make_samples(c), nullptr);
    int step = 0;
    for (const int count : {1, 7, 2, 9, 11}) {
      engine->mark();
      engine->train(step, make_rates(step, 8, c.trials));
      engine->rewind();
      engine->train(step, make_rates(step, count, c.trials));
      step += count;
      if (count != 2) continue;
      std::unique_ptr<Engine> resumed = device.make_engine(make_job(c), make_samples(c), nullptr);
      for (int trial = 0; trial < c.trials; ++trial) {
        for (const Slot slot : {Slot::weights, state_slot(0)}) resumed->write(trial, slot, engine->read(trial, slot));
      }
      engine = std::move(resumed);
    }
    for (int trial = 0; trial < c.trials; ++trial)
      EXPECT_EQ(engine->read(trial, Slot::weights), at_once.weights[trial]);
  }

  static void expect_same_as_resident_without_shuffling(Device& device) {
    const auto run = [&](const Case& c) {
      Job job = make_job(c);
      job.shuffle = false;
      const auto engine = device.make_engine(job, make_samples(c), make_samples(c, 2));
      const std::vector<double> losses = engine->train(0, make_rates(0, steps, c.trials));
      engine->validation_loss();
      return std::pair(losses, engine->validation_loss());
    };
    Case c = GetParam().job;
    const auto streamed = run(c);
    c.chunk_rows = 0;
    const auto resident = run(c);
    EXPECT_EQ(streamed.first, resident.first);
    EXPECT_LT(distance(streamed.second, resident.second), c.precision == Precision::fp64 ? 1e-12 : 1e-3);
  }
};

TEST_P(Streamed, IsResidentTrainingWithoutShuffling) { expect_same_as_resident_without_shuffling(cpu()); }
TEST_P(Streamed, IsTheSameAcrossCallsRewindsAndResumes) { expect_any_calls_agree(cpu()); }

TEST_P(Streamed, OnGpuIsResidentTrainingWithoutShuffling) {
  SKIP_WITHOUT_GPU();
  expect_same_as_resident_without_shuffling(*gpu());
}

TEST_P(Streamed, OnGpuIsTheSameAcrossCallsRewindsAndResumes) {
  SKIP_WITHOUT_GPU();
  expect_any_calls_agree(*gpu());
}

TEST_P(Streamed, OnGpuMatchesTheCpu) {
  SKIP_WITHOUT_GPU();
  const Case& c = GetParam().job;
  EXPECT_EQ(gpu()->explain(make_job(c), *make_samples(c), nullptr).path, GetParam().path);
  EXPECT_LT(distance(train(*gpu(), c, steps), train(cpu(), c, steps)), c.precision == Precision::fp64 ? 1e-9 : 5e-2);
}

INSTANTIATE_TEST_SUITE_P(
    Paths, Streamed,
    testing::Values(
        StreamedCase{"resident",
                     "resident",
                     {.layers = small,
                      .loss = weighted_classes,
                      .classes = 3,
                      .rows = 101,
                      .trials = 3,
                      .weighted = true,
                      .chunk_rows = 24}},
        StreamedCase{"tiled", "tiled", {.layers = small, .rows = 101, .trials = 2, .clip_norm = 0.5, .chunk_rows = 30}},
        StreamedCase{"layered", "layered", {.layers = normed, .rows = 101, .weighted = true, .chunk_rows = 24}},
        StreamedCase{"tiled_bf16",
                     "tiled",
                     {.layers = wide, .inputs = 37, .rows = 101, .precision = Precision::bf16, .chunk_rows = 24}}),
    [](const auto& info) { return info.param.name; });

TEST(StreamedEpoch, TrainsOnEveryRowOnce) {
  // At rate 0 the weights stand still, so an epoch's batch losses add up to the loss over all rows.
  const Case c{.layers = "['Linear']", .rows = 101, .chunk_rows = 24};
  const auto engine = cpu().make_engine(make_job(c), make_samples(c), make_samples(c));
  std::set<std::vector<double>> epochs;
  for (int epoch = 0; epoch < 3; ++epoch) {
    const std::vector<double> losses = engine->train(std::int64_t{13} * epoch, std::vector<Rates>(13));
    const double total = 8 * std::accumulate(losses.begin(), losses.end() - 1, 0.0) + 5 * losses.back();
    EXPECT_NEAR(total / c.rows, engine->validation_loss()[0], 1e-12);
    epochs.insert(losses);
  }
  EXPECT_EQ(epochs.size(), 3);
}

}  // namespace
}  // namespace lamina::test
