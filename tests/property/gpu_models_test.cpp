// Random models and shapes on each GPU path, against the CPU's unfused steps.

#include <array>

#include "cuda/codegen/program.h"
#include "cuda/cuda_device.h"
#include "random_job.h"

namespace lamina::test {
namespace {

using enum Precision;

struct Kind {
  std::string path;
  Limits limits;
};

// The layered path is reached by a general layer, or else by its size alone.
const std::array<Kind, 5> kinds = {{{"resident", {.width = 50, .batch = 70, .general_layers = false}},
                                    {"tiled", {.width = 200, .batch = 600, .general_layers = false}},
                                    {"layered", {.width = 70, .batch = 140}},
                                    {"tiled", {.width = 70, .batch = 300, .layers = 9, .general_layers = false}},
                                    {"layered", {.width = 900, .batch = 70, .general_layers = false}}}};

constexpr std::array precisions = {fp64, bf16, fp32};
constexpr int combinations = kinds.size() * precisions.size();

const Kind& kind_of(int number) { return kinds[number % kinds.size()]; }

/// Paths are those of an H100, so that a number means one job on every machine.
RandomJob job_of(int number) {
  const Kind& kind = kind_of(number);
  return draw_job(number, precisions[number % precisions.size()], kind.limits,
                  [&](const Case& job) { return make_program(make_job(job), {}, true, job.batch).path == kind.path; });
}

std::string name_of(const testing::TestParamInfo<int>& info) {
  return kind_of(info.param).path + "_" + std::to_string(info.param);
}

class GpuRandomModel : public testing::TestWithParam<int> {};

TEST_P(GpuRandomModel, TrainsAsTheUnfusedCpuDoes) {
  SKIP_WITHOUT_GPU();
  const RandomJob drawn = job_of(GetParam());
  const double error = drawn.error_on(*gpu());
  RecordProperty("share_of_tolerance", testing::PrintToString(error));
  EXPECT_LT(error, 1) << drawn.job;
}

// Each case compiles two programs: to train, and to validate.
INSTANTIATE_TEST_SUITE_P(On, GpuRandomModel, testing::Range(0, case_count(combinations)), name_of);

// Kernels that only bf16 reaches, by their skeletons. Warpgroups take a batch in three ways.
const std::array<Kind, 4> skeletons = {
    {{"strip_product", {.width = 130, .batch = 150, .general_layers = false, .more_trials = 32}},
     {"strip_product", {.width = 60, .batch = 100, .general_layers = false, .more_trials = 132}},
     {"strip_product", {.width = 100, .batch = 4000, .general_layers = false}},
     {"head", {.width = 400, .batch = 100}}}};

class GpuRandomBf16Model : public testing::TestWithParam<int> {};

TEST_P(GpuRandomBf16Model, TrainsAsTheUnfusedCpuDoes) {
  SKIP_WITHOUT_GPU();
  const Kind& kind = skeletons[GetParam() % skeletons.size()];
  const RandomJob drawn = draw_job(GetParam(), bf16, kind.limits, [&](const Case& job) {
    return make_program(make_job(job), {}, true, job.batch).source.find(kind.path + ".cuh") != std::string::npos;
  });
  EXPECT_LT(drawn.error_on(*gpu()), 1) << drawn.job;
}

INSTANTIATE_TEST_SUITE_P(On, GpuRandomBf16Model, testing::Range(0, case_count(2 * skeletons.size())));

class RandomKernels : public testing::TestWithParam<int> {};

TEST_P(RandomKernels, CompileForAnH100) {
  const Case job = job_of(GetParam()).job;
  EXPECT_NO_THROW(check_device_code(make_job(job))) << job;
}

INSTANTIATE_TEST_SUITE_P(On, RandomKernels, testing::Range(0, case_count(3)), name_of);

}  // namespace
}  // namespace lamina::test
