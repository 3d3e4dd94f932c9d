// Each GPU path against the CPU. Under bf16 the CPU rounds the operands of every product as the tensor cores do.

#include "cuda/compiler.h"
#include "cuda/cuda_engine.h"
#include "fixture.h"

namespace lamina::test {
namespace {

using enum Precision;
using enum UpdateRule;

struct PathCase {
  std::string name;
  std::string path;
  Case job;
  /// A skeleton that an H100 must use for it.
  std::string skeleton = {};
};

std::ostream& operator<<(std::ostream& stream, const PathCase& c) { return stream << c.job; }

std::string stack(int width, int depth, const std::string& between) {
  std::string layers = "[";
  for (int i = 0; i < depth; ++i)
    layers += "{'type': 'Linear', 'units': " + std::to_string(width) + "}, " + between + ", ";
  return layers + "'Linear']";
}

// Most cases avoid kinks: after a step, rounding moves a few values across one, and their gradients then differ wholly.
const std::string dropout = "'SiLU',  {'type': 'Dropout', 'p': $P}";
const std::string smooth = "'Tanh', {'type': 'Dropout', 'p': $P}";
const std::string noisy = "{'type': 'GaussianNoise'}, 'Tanh'";
const std::string normed = "'LayerNorm', 'GELU'";
const std::string blocks =
    "[{'type': 'Dropout', 'p': $P}, {'type': 'Linear', 'units': 40}, {'type': 'Residual', 'layers': ['LayerNorm', "
    "{'type': 'Linear', 'units': 50}, "
    "'GELU', 'Linear']}, {'type': 'Residual', 'layers': ['Linear', 'SiLU']}, 'Linear', 'InputSkip']";
const std::string sampled = "[{'type': 'Linear', 'units': 200}, 'Sigmoid', 'Binary', 'Linear', 'Softmax']";
const std::string classes = "'CrossEntropy'";

// Every case has a short last batch.
const std::vector<PathCase> cases = {
    {"tiled_tabular",
     "tiled",
     {.layers = stack(128, 2, "'ReLU'"),
      .loss = classes,
      .inputs = 64,
      .classes = 10,
      .rows = 300,
      .batch = 256,
      .precision = bf16,
      .rule = adam}},
    {"tiled_streamed",
     "tiled",
     {.layers = stack(300, 3, dropout),
      .loss = classes,
      .inputs = 784,
      .classes = 10,
      .rows = 417,
      .batch = 400,
      .trials = 3,
      .precision = bf16,
      .rule = adamw,
      .weighted = true}},
    {"tiled_streamed_alone",
     "tiled",
     {.layers = stack(300, 3, dropout), .inputs = 784, .rows = 600, .batch = 500, .trials = 5, .precision = bf16}},
    {"layered_own_products",
     "layered",
     {.layers = stack(1000, 1,
                      normed + ", {'type': 'Residual', 'layers': [{'type': 'Linear', 'units': 20}, 'SiLU', 'Linear']}"),
      .inputs = 700,
      .targets = 10,
      .rows = 50,
      .batch = 33,
      .precision = bf16},
     "head"},
    {"tiled_large_batch",
     "tiled",
     {.layers = stack(129, 2, noisy),
      .inputs = 17,
      .rows = 1700,
      .batch = 1000,
      .trials = 3,
      .precision = bf16,
      .rule = sgd_nesterov}},
    {"tiled_many_trials",
     "tiled",
     {.layers = stack(200, 2, smooth),
      .inputs = 9,
      .targets = 1,
      .rows = 300,
      .batch = 200,
      .trials = 40,
      .precision = bf16,
      .own_seeds = false}},
    {"tiled_norm_clipped",
     "tiled",
     {.layers = stack(50, 2, normed + ", 'PReLU'"),
      .inputs = 3,
      .targets = 17,
      .rows = 200,
      .batch = 129,
      .trials = 3,
      .precision = bf16,
      .clip_norm = 0.05}},
    {"tiled_blocks",
     "tiled",
     {.layers = blocks, .inputs = 21, .targets = 17, .rows = 400, .batch = 300, .trials = 3, .precision = bf16}},
    {"tiled_frozen",
     "tiled",
     {.layers = stack(100, 3, smooth), .rows = 200, .batch = 129, .precision = bf16, .freeze = "[0, 6]"}},
    {"tiled_fp32",
     "tiled",
     {.layers = stack(400, 2, smooth),
      .loss = classes,
      .inputs = 64,
      .classes = 129,
      .rows = 300,
      .batch = 256,
      .precision = fp32,
      .rule = adam}},
    {"tiled_fp64",
     "tiled",
     {.layers = blocks, .inputs = 21, .targets = 17, .rows = 1100, .batch = 1000, .trials = 3, .rule = sgd_delta}},
    {"resident_sweep",
     "resident",
     {.layers = stack(128, 2, dropout),
      .loss = classes,
      .inputs = 64,
      .classes = 10,
      .rows = 300,
      .batch = 256,
      .trials = 70,
      .precision = bf16,
      .rule = adam,
      .own_seeds = false},
     "strip_product"},
    {"resident_odd_widths",
     "resident",
     {.layers =
          "[{'type': 'Linear', 'units': 70}, 'LayerNorm', 'Tanh', {'type': 'Linear', 'units': 140}, 'SiLU', 'Linear']",
      .inputs = 40,
      .targets = 20,
      .rows = 150,
      .batch = 100,
      .trials = 66,
      .precision = bf16},
     "strip_product"},
    {"resident_small",
     "resident",
     {.layers = stack(17, 2, normed),
      .inputs = 3,
      .rows = 200,
      .batch = 129,
      .trials = 66,
      .precision = bf16,
      .rule = adamw,
      .weighted = true}},
    {"resident_blocks",
     "resident",
     {.layers = blocks, .inputs = 21, .targets = 17, .rows = 60, .batch = 40, .trials = 66, .precision = bf16}},
    {"resident_frozen",
     "resident",
     {.layers = stack(33, 3, noisy), .rows = 30, .batch = 17, .precision = bf16, .freeze = "[0, 6]"}},
    {"resident_many_inputs",
     "resident",
     {.layers = stack(20, 1, smooth), .inputs = 500, .rows = 100, .batch = 64, .trials = 66, .precision = bf16}},
    {"resident_narrow",
     "resident",
     {.layers = stack(64, 3, "'ReLU'"),
      .inputs = 32,
      .targets = 16,
      .rows = 41000,
      .batch = 40001,
      .precision = bf16,
      .rule = adam},
     "strip_product"},
    {"resident_shared_clipped",
     "resident",
     {.layers = stack(50, 2, normed), .rows = 9000, .batch = 5000, .trials = 3, .precision = bf16, .clip_norm = 0.05}},
    {"resident_one_row",
     "resident",
     {.layers = "[{'type': 'Linear', 'units': 10}, 'Sigmoid', 'Linear', 'Sigmoid']",
      .inputs = 30,
      .targets = 1,
      .batch = 1,
      .precision = fp32}},
    {"resident_fp64",
     "resident",
     {.layers = stack(17, 2, normed + ", " + smooth),
      .loss = classes,
      .classes = 3,
      .rows = 23,
      .batch = 17,
      .trials = 3,
      .rule = adam}},
    {"layered_fused_update",
     "layered",
     {.layers = stack(1500, 3, smooth),
      .inputs = 199,
      .targets = 257,
      .rows = 200,
      .batch = 128,
      .trials = 2,
      .precision = bf16}},
    {"layered_small_batch",
     "layered",
     {.layers = stack(300, 3, dropout),
      .loss = classes,
      .inputs = 784,
      .classes = 10,
      .rows = 117,
      .batch = 100,
      .trials = 3,
      .precision = bf16,
      .rule = adamw},
     "head"},
    {"layered_own_wide_products",
     "layered",
     {.layers = stack(1040, 1, smooth),
      .loss = "{'type': 'Quantile', 'quantiles': [0.1, 0.9]}",
      .inputs = 1030,
      .rows = 30,
      .batch = 17,
      .precision = bf16}},
    {"layered_large_batch",
     "layered",
     {.layers = stack(1500, 3, smooth),
      .inputs = 199,
      .targets = 257,
      .rows = 1900,
      .batch = 1500,
      .precision = bf16,
      .rule = adam}},
    {"layered_split_products",
     "layered",
     {.layers = stack(1000, 2, smooth), .inputs = 1030, .rows = 270, .batch = 200, .precision = bf16},
     "split_product"},
    {"layered_split_trials",
     "layered",
     {.layers = stack(600, 1, normed),
      .inputs = 1100,
      .targets = 1000,
      .rows = 100,
      .batch = 70,
      .trials = 2,
      .precision = bf16,
      .own_seeds = false},
     "split_product"},
    {"layered_overlapped",
     "layered",
     {.layers = stack(500, 2, smooth),
      .inputs = 70,
      .rows = 9100,
      .batch = 8900,
      .trials = 2,
      .precision = bf16,
      .own_seeds = false},
     "overlapped_product"},
    {"tiled_binary", "tiled", {.layers = sampled, .loss = classes, .classes = 5, .rows = 400, .batch = 300}},
    {"layered_binary", "layered", {.layers = sampled, .classes = 5, .fusion = false}},
    {"layered_wide_rows",
     "layered",
     {.layers = stack(2500, 1, normed + ", 'PReLU'"),
      .loss = classes,
      .classes = 1000,
      .rows = 30,
      .batch = 17,
      .trials = 3,
      .precision = bf16,
      .clip_norm = 0.05}},
    {"layered_general",
     "layered",
     {.layers = stack(33, 2, "'Tanh', 'BatchNorm'"),
      .rows = 200,
      .batch = 129,
      .trials = 3,
      .precision = bf16,
      .own_seeds = false}},
    {"layered_unfused",
     "layered",
     {.layers = blocks,
      .inputs = 21,
      .targets = 17,
      .rows = 200,
      .batch = 129,
      .trials = 3,
      .precision = bf16,
      .fusion = false}},
    {"layered_fp32",
     "layered",
     {.layers = stack(2100, 1, noisy), .inputs = 200, .rows = 30, .batch = 17, .precision = fp32}},
    {"layered_fp64",
     "layered",
     {.layers = stack(500, 2, normed + ", " + smooth),
      .loss = classes,
      .classes = 17,
      .rows = 30,
      .batch = 17,
      .trials = 3,
      .rule = adamw,
      .weighted = true}},
};

/// Of each tensor's update, relative to its size. bf16 keeps 8 bits, and a path may round a few more values than the
/// CPU.
double tolerance(Precision precision) { return precision == bf16 ? 2e-2 : precision == fp32 ? 1e-4 : 1e-10; }

class GpuPath : public testing::TestWithParam<PathCase> {};

void expect_path(const PathCase& c, const GpuTraits& traits) {
  const Job job = make_job(c.job);
  const Program program = make_program(job, traits, true, job.batch_size);
  EXPECT_EQ(program.path, c.path);
  EXPECT_TRUE(!traits.has_warpgroups() || program.source.find(c.skeleton + ".cuh") != std::string::npos) << c.skeleton;
}

TEST_P(GpuPath, MatchesTheCpuAfterOneStep) {
  SKIP_WITHOUT_GPU();
  const Case& c = GetParam().job;
  expect_path(GetParam(), traits_of_gpu(0));
  EXPECT_LT(distance(train(*gpu(), c, 1), train(cpu(), c, 1)), tolerance(c.precision));
}

TEST_P(GpuPath, MatchesAfterThreeAndRepeatsBitForBit) {
  SKIP_WITHOUT_GPU();
  const Case& c = GetParam().job;
  const Outcome outcome = train(*gpu(), c, 3);
  EXPECT_LT(distance(outcome, train(cpu(), c, 3)), tolerance(c.precision));
  EXPECT_EQ(distance(train(*gpu(), c, 3), outcome), 0);
}

TEST_P(GpuPath, PredictsAsTheCpuDoes) {
  SKIP_WITHOUT_GPU();
  Case c = GetParam().job;
  if (c.precision == bf16) c.precision = fp32;
  const auto samples = make_samples(c);
  const std::vector<Weights> weights = train(cpu(), c, 0).start;
  const Predictions expected = cpu().make_predictor(make_job(c), weights)->predict(*samples, 2, c.rows - 3);
  const Predictions found = gpu()->make_predictor(make_job(c), weights)->predict(*samples, 2, c.rows - 3);
  EXPECT_LT(distance(found.outputs, expected.outputs), c.precision == fp64 ? 1e-12 : 1e-5);
  EXPECT_LT(distance(found.losses, expected.losses), c.precision == fp64 ? 1e-12 : 1e-5);
}

TEST_P(GpuPath, IsChosenAndCompilesForAnH100) {
  const Job job = make_job(GetParam().job);
  const Program program = make_program(job, {}, true, job.batch_size);
  expect_path(GetParam(), {});
  EXPECT_FALSE(compile({program.source, job.precision, 90}).image.empty());
}

INSTANTIATE_TEST_SUITE_P(Of, GpuPath, testing::ValuesIn(cases), [](const auto& info) { return info.param.name; });

const Case& named(const std::string& name) {
  return std::find_if(cases.begin(), cases.end(), [&](const PathCase& c) { return c.name == name; })->job;
}

TEST(GpuPaths, CompileForOtherGpus) {
  const auto check = [](const char* name, int architecture, int shared_kib) {
    const Job job = make_job(named(name));
    const Program program = make_program(job, {architecture, 40, shared_kib * 1024}, true, job.batch_size);
    EXPECT_FALSE(compile({program.source, job.precision, architecture}).image.empty()) << name;
    for (const Launch& launch : program.launches) EXPECT_LE(launch.shared_bytes, shared_kib * 1024) << name;
  };
  for (const char* name : {"tiled_fp32", "resident_one_row", "layered_fp32"}) check(name, 75, 64);
  for (const char* name : {"tiled_streamed", "resident_narrow", "layered_small_batch"}) {
    check(name, 80, 163);
    check(name, 120, 99);
  }
}

/// Runs a job with one piece of its generated source replaced.
class Sabotaged : public Device {
 public:
  Sabotaged(std::string from, std::string to) : from_(std::move(from)), to_(std::move(to)) {}

  std::unique_ptr<Engine> make_engine(const Job& job, std::shared_ptr<const Samples> train,
                                      std::shared_ptr<const Samples> validation) override {
    JobPrograms programs(job, traits_of_gpu(0), *train, validation.get());
    programs.training.source.replace(programs.training.source.rfind(from_), from_.size(), to_);
    return make_cuda_engine({0, traits_of_gpu(0)}, job, std::move(programs), *train, std::move(validation));
  }

  std::string id() const override { return gpu()->id(); }
  std::string description() const override { return gpu()->description(); }
  Precision preferred_precision() const override { return gpu()->preferred_precision(); }
  std::int64_t free_bytes() const override { return gpu()->free_bytes(); }
  std::int64_t total_bytes() const override { return gpu()->total_bytes(); }
  Explanation explain(const Job& job, const Samples& train, const Samples* validation) const override {
    return gpu()->explain(job, train, validation);
  }
  std::unique_ptr<Predictor> make_predictor(const Job& job, std::span<const Weights> weights) override {
    return gpu()->make_predictor(job, weights);
  }
  void train_rbm(std::span<Rbm> stack, const RbmTraining& training, const Samples& samples) override {
    gpu()->train_rbm(stack, training, samples);
  }

 private:
  std::string from_;
  std::string to_;
};

struct PlantedBug {
  const char* job;
  const char* from;
  const char* to;
};

class GpuPlantedBug : public testing::TestWithParam<PlantedBug> {};

TEST_P(GpuPlantedBug, FailsTheComparison) {
  SKIP_WITHOUT_GPU();
  const Case& c = named(GetParam().job);
  Sabotaged device(GetParam().from, GetParam().to);
  EXPECT_GT(distance(train(device, c, 1), train(cpu(), c, 1)), tolerance(c.precision));
}

// A mask from the wrong stream, a tile left out, a block's share left out, some terms left out twice, the wrong layer's
// slope, and a 32nd of the batch left out.
INSTANTIATE_TEST_SUITE_P(
    In, GpuPlantedBug,
    testing::Values(PlantedBug{"tiled_streamed", "NoiseKind::uniform, 8>", "NoiseKind::uniform, 12>"},
                    PlantedBug{"resident_sweep", "int tiles = ", "int tiles = -1 + "},
                    PlantedBug{"resident_narrow", "int blocks = ", "int blocks = 20 + "},
                    PlantedBug{"layered_split_products", "1008, true, 4", "768, true, 4"},
                    PlantedBug{"layered_overlapped", "512, true, 3", "448, true, 3"},
                    PlantedBug{"layered_small_batch", "ThenBackward<Chain<Stage5>>", "ThenBackward<Chain<Stage3>>"},
                    PlantedBug{"layered_fused_update", "128, false, false>", "124, true, false>"}),
    [](const auto& info) { return info.param.job; });

}  // namespace
}  // namespace lamina::test
