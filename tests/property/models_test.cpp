// Random models and shapes on the CPU, fused against unfused.

#include <set>

#include "random_job.h"

namespace lamina::test {
namespace {

using enum Precision;

TEST(RandomModels, FuseWithoutChangeInFp64AndUseEveryBuiltIn) {
  std::set<std::string> used;
  for (int number = 0; number < case_count(200); ++number) {
    const RandomJob drawn = draw_job(number, fp64);
    EXPECT_LT(drawn.error_on(cpu()), 1) << "case " << number << ": " << drawn.job;
    const Job job = make_job(drawn.job);
    for (const Layer& layer : job.model().layers) used.insert(layer.plugin.spec.type);
    for (const Head& head : job.model().heads) used.insert(head.loss.plugin.spec.type);
  }
  for (const Plugin& plugin : registry().plugins()) {
    EXPECT_TRUE(plugin.is_optimizer() || used.contains(plugin.spec.type)) << plugin.spec.type;
  }
}

TEST(RandomModels, FuseWithinRoundingInFp32AndBf16) {
  for (int number = 0; number < case_count(60); ++number) {
    const RandomJob drawn = draw_job(number, number % 3 == 0 ? bf16 : fp32);
    EXPECT_LT(drawn.error_on(cpu()), 1) << "case " << number << ": " << drawn.job;
  }
}

TEST(RandomModels, FuseWithoutChangeWhereProductsAreLarge) {
  for (int number = 0; number < case_count(6); ++number) {
    const RandomJob drawn = draw_job(number, number % 2 == 0 ? fp64 : fp32, {.width = 300, .batch = 300, .layers = 4});
    EXPECT_LT(drawn.error_on(cpu()), 1) << "case " << number << ": " << drawn.job;
  }
}

TEST(RandomModels, FailTheComparisonWhenOneTrialStepsTooFar) {
  for (const auto& [precision, fault] : {std::pair(fp64, 1e-6), std::pair(fp32, 1e-2), std::pair(bf16, 0.2)}) {
    for (int number = 0; number < 8; ++number) {
      const RandomJob drawn = draw_job(number, precision);
      Outcome outcome = RandomJob::steps_on(cpu(), drawn.job);
      Weights& weights = outcome.weights.back();
      const Weights& start = outcome.start.back();
      for (std::size_t t = 0; t < weights.size(); ++t) {
        for (std::size_t i = 0; i < weights[t].size(); ++i) weights[t][i] += fault * (weights[t][i] - start[t][i]);
      }
      EXPECT_GT(drawn.error_of(outcome), 1) << "case " << number << ": " << drawn.job;
    }
  }
}

}  // namespace
}  // namespace lamina::test
