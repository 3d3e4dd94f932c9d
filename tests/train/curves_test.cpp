#include "metrics/curves.h"

#include <gtest/gtest.h>

#include "base/files.h"
#include "metrics/metrics.h"
#include "metrics/two_pass_auc.h"

namespace lamina {
namespace {

struct Fixture {
  explicit Fixture(Value stored) : expected(std::move(stored)) {
    for (const Value& label : expected.at("labels").items())
      labels.push_back(static_cast<std::int32_t>(label.integer()));
    for (const Value& score : expected.at("scores").items())
      probabilities.insert(probabilities.end(), {1 - score.number(), score.number()});
  }

  std::span<const double> row(std::size_t i) const { return std::span(probabilities).subspan(2 * i, 2); }

  template <class Item> void expect(const char* key, const std::vector<Item>& items, double Item::*field) const {
    const std::vector<Value>& values = expected.at(key).items();
    ASSERT_EQ(items.size(), values.size()) << key;
    for (std::size_t i = 0; i < items.size(); ++i) EXPECT_NEAR(items[i].*field, values[i].number(), 1e-12) << key << i;
  }

  Value expected;
  std::vector<std::int32_t> labels;
  std::vector<double> probabilities;
};

std::vector<Fixture> fixtures() {
  const Value cases = parse_json(read_file("tests/train/curves.json"), "curves.json");
  return {cases.items().begin(), cases.items().end()};
}

TEST(Curves, AreThoseOfScikitLearn) {
  for (const Fixture& fixture : fixtures()) {
    const ThresholdCurves curves(fixture.probabilities, fixture.labels, 1);
    fixture.expect("thresholds", curves.cuts(), &ThresholdCurves::Cut::threshold);
    fixture.expect("false_positive_rates", curves.cuts(), &ThresholdCurves::Cut::false_positive_rate);
    fixture.expect("recalls", curves.cuts(), &ThresholdCurves::Cut::recall);
    fixture.expect("precisions", curves.cuts(), &ThresholdCurves::Cut::precision);
    fixture.expect("bin_shares", curves.bins(5), &ThresholdCurves::Bin::share_positive);
    fixture.expect("bin_means", curves.bins(5), &ThresholdCurves::Bin::mean_score);
  }
}

TEST(Curves, HaveTheAreasOfScikitLearnInOnePassOrTwo) {
  for (const Fixture& fixture : fixtures()) {
    ClassificationMetrics tally(2, SIZE_MAX);
    TwoPassAuc passes(2);
    for (std::size_t i = 0; i < fixture.labels.size(); ++i) tally.add(fixture.labels[i], fixture.row(i));
    for (std::size_t i = 0; i < fixture.labels.size(); ++i) passes.note(fixture.labels[i], fixture.row(i));
    for (std::size_t i = 0; i < fixture.labels.size(); ++i) passes.compare(fixture.labels[i], fixture.row(i));
    for (const auto& [key, area] : {std::pair{"roc_auc", passes.roc_auc()}, {"pr_auc", passes.pr_auc(1)}}) {
      EXPECT_NEAR(tally.metrics().at(key).number(), fixture.expected.at(key).number(), 1e-12) << key;
      EXPECT_NEAR(area, fixture.expected.at(key).number(), 1e-12) << key;
    }
  }
}

TEST(Curves, NoThresholdBeatsTheTunedOne) {
  for (const Fixture& fixture : fixtures()) {
    for (const char* metric : ThresholdCurves::tunable_metrics) {
      const auto score = [&](double threshold) {
        ClassificationMetrics tally(2, 0, {.threshold = threshold});
        for (std::size_t i = 0; i < fixture.labels.size(); ++i) tally.add(fixture.labels[i], fixture.row(i));
        return tally.metrics().at(metric).number();
      };
      const double best = score(ThresholdCurves(fixture.probabilities, fixture.labels, 1).best_threshold(metric));
      for (int step = 0; step <= 100; ++step) EXPECT_LE(score(step / 100.0), best + 1e-12) << metric << step;
    }
  }
}

}  // namespace
}  // namespace lamina
