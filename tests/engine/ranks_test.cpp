// Engines that share their batches, against the CPU alone. Threads stand in for the ranks; tests/cli uses real ones.

#include "ranks/ranks.h"

#include <algorithm>
#include <barrier>
#include <thread>

#include "cuda/cuda_device.h"
#include "fixture.h"
#include "ranks/wire.h"

namespace lamina::test {
namespace {

using enum Precision;

struct Table {
  explicit Table(int ranks) : meeting(ranks), texts(ranks) {}

  std::barrier<> meeting;
  std::vector<std::string> texts;
};

class ThreadRanks : public Ranks {
 public:
  ThreadRanks(Table& table, int own) : table_(table) {
    rank = own;
    count = static_cast<int>(table.texts.size());
  }

  std::vector<std::string> gather(const std::string& text) override {
    table_.texts[rank] = text;
    table_.meeting.arrive_and_wait();
    std::vector<std::string> all = table_.texts;
    table_.meeting.arrive_and_wait();
    return all;
  }

  void sum(std::span<float> values) override { add_up(values); }
  void sum(std::span<double> values) override { add_up(values); }
  void broadcast(std::string& bytes) override { bytes = gather(bytes).front(); }
  void leave() override { table_.meeting.arrive_and_drop(); }
  void send(Channel, int, std::string) override { FAIL() << "An engine sends no messages."; }
  std::optional<Message> receive(Channel) override { return std::nullopt; }

 private:
  template <class S> void add_up(std::span<S> values) {
    const std::vector<std::string> parts = gather(packed(std::vector(values.begin(), values.end())));
    std::ranges::fill(values, S(0));
    for (const std::string& part : parts)
      std::ranges::transform(values, unpacked<std::vector<S>>(part), values.begin(), std::plus());
  }

  Table& table_;
};

constexpr int ranks = 3;
constexpr int steps = 4;

/// Each rank's outcome.
std::vector<Outcome> train_together(Device& device, const Case& c) {
  Table table(ranks);
  std::vector<Outcome> outcomes(ranks);
  std::vector<std::jthread> threads;
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      ThreadRanks own(table, rank);
      Case shared = c;
      shared.ranks = &own;
      outcomes[rank] = train(device, shared, steps);
    });
  }
  threads.clear();
  return outcomes;
}

struct RanksCase {
  std::string name;
  Case job;
};

std::ostream& operator<<(std::ostream& stream, const RanksCase& c) { return stream << c.job; }

std::string hidden(int width, const std::string& then) {
  const std::string layer = "{'type': 'Linear', 'units': " + std::to_string(width) + "}, " + then + ", ";
  return "[" + layer + layer + "'Linear']";
}

const std::string noisy = "'Tanh', {'type': 'Dropout', 'p': 0.25}, 'GaussianNoise'";
const std::string normalised = "'Tanh', 'BatchNorm', 'PReLU', {'type': 'Dropout', 'p': 0.25}";

// Each epoch has three steps, and most end in a batch that leaves a rank idle.
const std::vector<RanksCase> ranks_cases = {
    {"batch_norm",
     {.layers = hidden(20, normalised),
      .loss = "{'type': 'CrossEntropy', 'class_weights': [1, 2, 0.5]}",
      .classes = 3,
      .rows = 22,
      .batch = 10,
      .rule = UpdateRule::adam,
      .weighted = true,
      .clip_norm = 0.05}},
    {"frozen_unfused", {.layers = hidden(7, noisy), .rows = 17, .fusion = false, .freeze = "['0']"}},
    {"streamed", {.layers = hidden(20, noisy), .rows = 21, .batch = 10, .precision = fp32, .chunk_rows = 10}},
    {"fused_products", {.layers = hidden(96, noisy), .inputs = 40, .rows = 202, .batch = 100, .precision = bf16}},
    {"stored_products", {.layers = hidden(32, noisy), .rows = 6500, .batch = 3200, .precision = bf16}},
    {"large_state",
     {.layers = hidden(1500, noisy),
      .inputs = 1500,
      .rows = 402,
      .batch = 200,
      .precision = bf16,
      .rule = UpdateRule::adam}},
};

class SharedBatches : public testing::TestWithParam<RanksCase> {
 protected:
  static void expect_as_alone(Device& device) {
    const Case& c = GetParam().job;
    const std::vector<Outcome> outcomes = train_together(device, c);
    const double tolerance = c.precision == fp64 ? 1e-10 : c.precision == fp32 ? 1e-4 : 2e-2;
    EXPECT_LT(distance(outcomes.front(), train(cpu(), c, steps)), tolerance);
    for (const Outcome& outcome : outcomes) EXPECT_EQ(distance(outcome, outcomes.front()), 0);
  }
};

class SharedBatchesOnTheCpu : public SharedBatches {};

TEST_P(SharedBatchesOnTheCpu, MatchOneRank) { expect_as_alone(cpu()); }

TEST_P(SharedBatches, MatchOneRankOnTheGpu) {
  SKIP_WITHOUT_GPU();
  expect_as_alone(*gpu());
}

TEST_P(SharedBatches, CompileForAnH100) {
  if (!has_cuda_compiler()) GTEST_SKIP() << "no CUDA Toolkit";
  Table table(ranks);
  ThreadRanks own(table, 1);
  Case shared = GetParam().job;
  shared.ranks = &own;
  EXPECT_NO_THROW(check_device_code(make_job(shared)));
}

const auto name_of = [](const auto& info) { return info.param.name; };
INSTANTIATE_TEST_SUITE_P(Of, SharedBatches, testing::ValuesIn(ranks_cases), name_of);
// The last three differ from the others only in a GPU's kernels.
INSTANTIATE_TEST_SUITE_P(Of, SharedBatchesOnTheCpu, testing::ValuesIn(ranks_cases.begin(), ranks_cases.end() - 3),
                         name_of);

}  // namespace
}  // namespace lamina::test
