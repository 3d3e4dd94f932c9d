// Each GPU path against the CPU. Under bf16 the CPU rounds the operands of every product as the tensor cores do.

#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>

#include "cuda/compiler.h"
#include "cuda/cuda_engine.h"
#include "gpu_cases.h"

namespace lamina::test {
namespace {

using enum Precision;

const std::vector<PathCase> cases = [] {
  std::vector<PathCase> all = plain_cases();
  std::ranges::move(table_cases(), std::back_inserter(all));
  std::ranges::move(graph_cases(), std::back_inserter(all));
  return all;
}();

const PathCase& named(const std::string& name) {
  const auto found = std::ranges::find(cases, name, &PathCase::name);
  if (found == cases.end()) throw std::invalid_argument("No case is named " + name);
  return *found;
}

/// Of each tensor's update, relative to its size. bf16 keeps 8 bits, and a path may round a few more values than the
/// CPU.
double tolerance(Precision precision) { return precision == bf16 ? 2e-2 : precision == fp32 ? 1e-4 : 1e-10; }

class GpuPath : public testing::TestWithParam<PathCase> {};

/// The identifiers in the source from `start` up to `end`, or none if it has no such part.
std::set<std::string> words_between(const std::string& source, const std::string& start, const std::string& end) {
  const std::size_t first = source.rfind(start);
  if (first == std::string::npos) return {};
  std::string text = source.substr(first, source.find(end, first) - first);
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

/// All that the launched kernels name. What the source only includes or declares does not count.
std::set<std::string> launched(const Program& program) {
  using enum Launch::Kind;
  std::set<std::string> names;
  for (const Launch& launch : program.launches) {
    if (launch.kind == kernel) names.merge(words_between(program.source, " " + launch.kernel + "(", "\n}"));
    if (launch.kind == general_forward) names.insert("general");
    if (launch.kind == forward_product || launch.kind == input_gradient || launch.kind == weight_gradient)
      names.insert("cuBLASLt");
  }
  // The resident kernels have their step in this struct.
  if (names.contains("Pass")) names.merge(words_between(program.source, "struct Pass {", "\n};"));
  return names;
}

testing::AssertionResult takes_path(const PathCase& c, const GpuTraits& traits) {
  const Job job = make_job(c.job);
  const Program program = make_program(job, traits, true, job.batch_size);
  if (program.path != c.path) return testing::AssertionFailure() << "it takes the " << program.path << " path";
  const auto& kernels = traits.has_warpgroups() || c.portable_kernels.empty() ? c.kernels : c.portable_kernels;
  if (kernels.empty()) return testing::AssertionFailure() << "the case names no kernel";
  const std::set<std::string> names = launched(program);
  for (const std::string& kernel : kernels) {
    if (!names.contains(kernel)) return testing::AssertionFailure() << "it does not launch '" << kernel << "'";
  }
  for (const char* kernel : {"strip_product", "SplitProduct", "OverlappedProduct"}) {
    if (!traits.has_warpgroups() && names.contains(kernel))
      return testing::AssertionFailure() << "it launches '" << kernel << "', which needs warpgroups";
  }
  return testing::AssertionSuccess();
}

TEST_P(GpuPath, MatchesTheCpuAfterOneStep) {
  SKIP_WITHOUT_GPU();
  const Case& c = GetParam().job;
  EXPECT_TRUE(takes_path(GetParam(), traits_of_gpu(0)));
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
  EXPECT_TRUE(takes_path(GetParam(), {}));
  EXPECT_FALSE(compile({program.source, job.precision, 90}).image.empty());
}

TEST_P(GpuPath, IsChosenAndCompilesUnderPortableTraits) {
  const Job job = make_job(GetParam().job);
  const Program program = make_program(job, {.portable = true}, true, job.batch_size);
  EXPECT_TRUE(takes_path(GetParam(), {.portable = true}));
  // An A100 has none of the instructions that these kernels must do without.
  EXPECT_FALSE(compile({program.source, job.precision, 80}).image.empty());
}

INSTANTIATE_TEST_SUITE_P(Of, GpuPath, testing::ValuesIn(cases), [](const auto& info) { return info.param.name; });

TEST(GpuPaths, TheCheckOfKernelsCanFail) {
  PathCase c = named("tiled_tabular");
  ASSERT_TRUE(takes_path(c, {}));
  // No name, a part of a name, a kernel that is only included, and two that it has no use for.
  for (const char* kernel : {"", "shared_prod", "streamed_product", "Head", "cuBLASLt"}) {
    c.kernels = {kernel};
    EXPECT_FALSE(takes_path(c, {})) << kernel;
  }
  c.kernels = {};
  EXPECT_FALSE(takes_path(c, {}));
  c = named("layered_split_products");
  c.portable_kernels = {};
  EXPECT_FALSE(takes_path(c, {.portable = true}));
}

TEST(GpuPaths, CompileForOtherGpus) {
  const auto check = [](const char* name, int architecture, int shared_kib) {
    const Job job = make_job(named(name).job);
    const Program program = make_program(job, {architecture, 40, shared_kib * 1024}, true, job.batch_size);
    EXPECT_FALSE(compile({program.source, job.precision, architecture}).image.empty()) << name;
    for (const Launch& launch : program.launches) EXPECT_LE(launch.shared_bytes, shared_kib * 1024) << name;
  };
  for (const char* name : {"tiled_fp32", "resident_one_row", "layered_fp32", "tiled_embeddings_fp32"})
    check(name, 75, 64);
  for (const char* name : {"tiled_streamed", "resident_narrow", "layered_small_batch", "layered_members"}) {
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

class GpuPlantedBug : public testing::TestWithParam<PlantedBug> {};

bool has_place(const PlantedBug& bug, const GpuTraits& traits) {
  const Job job = make_job(named(bug.job).job);
  return make_program(job, traits, true, job.batch_size).source.find(bug.from) != std::string::npos;
}

TEST_P(GpuPlantedBug, FailsTheComparison) {
  SKIP_WITHOUT_GPU();
  // The next test shows that every bug has its place on an H100, so only those in Hopper's own kernels are skipped.
  if (!has_place(GetParam(), traits_of_gpu(0))) GTEST_SKIP() << "the bug is in a kernel that only Hopper runs";
  const Case& c = named(GetParam().job).job;
  Sabotaged device(GetParam().from, GetParam().to);
  EXPECT_GT(distance(train(device, c, 1), train(cpu(), c, 1)), tolerance(c.precision));
}

TEST_P(GpuPlantedBug, HasItsPlaceInTheSource) { EXPECT_TRUE(has_place(GetParam(), {})); }

INSTANTIATE_TEST_SUITE_P(In, GpuPlantedBug, testing::ValuesIn(planted_bugs()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace lamina::test
