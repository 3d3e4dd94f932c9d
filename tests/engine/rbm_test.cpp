#include <cmath>
#include <numbers>
#include <random>

#include "fixture.h"

namespace lamina::test {
namespace {

Rbm random_rbm(int visible, int hidden, bool is_gaussian) {
  std::mt19937 random(visible);
  Rbm rbm{std::vector<double>(visible * hidden), std::vector<double>(hidden), std::vector<double>(visible),
          is_gaussian};
  for (double& weight : rbm.weights) weight = std::uniform_real_distribution(-0.1, 0.1)(random);
  return rbm;
}

/// Noisy copies of three patterns: bits that flip, or else normal around -1.5 and 1.5.
Samples patterns(int rows, int width, bool is_gaussian) {
  std::mt19937 random(1);
  std::vector<double> values;
  for (int i = 0; i < rows * width; ++i) {
    const bool is_on = i % width * 3 / width == i / width % 3;
    values.push_back(is_gaussian ? std::normal_distribution(is_on ? 1.5 : -1.5)(random)
                                 : is_on != (random() % 20 == 0));
  }
  return {rows, {{std::make_shared<const Numbers>(std::move(values)), width}}};
}

/// The mean of ln p(v), from the energy's definition, by a sum over every hidden state.
double exact_log_likelihood(const Rbm& rbm, const Samples& samples) {
  const auto& data = std::get<std::vector<double>>(*samples.inputs[0].numbers);
  const std::size_t visible = rbm.visible_bias.size(), hidden = rbm.hidden_bias.size();
  std::vector<double> unnormalised(samples.count);
  double partition = 0;
  for (unsigned state = 0; state < 1U << hidden; ++state) {
    std::vector<double> field = rbm.visible_bias;
    double own = 0;
    for (std::size_t j = 0; j < hidden; ++j) {
      if ((state >> j & 1) == 0) continue;
      own += rbm.hidden_bias[j];
      for (std::size_t i = 0; i < visible; ++i) field[i] += rbm.weights[j * visible + i];
    }
    double mass = std::exp(own);
    for (const double x : field)
      mass *= rbm.is_gaussian ? std::sqrt(2 * std::numbers::pi) * std::exp(x * x / 2) : 1 + std::exp(x);
    partition += mass;
    for (std::size_t row = 0; row < unnormalised.size(); ++row) {
      double exponent = own;
      for (std::size_t i = 0; i < visible; ++i) {
        const double v = data[row * visible + i];
        exponent += v * field[i] - (rbm.is_gaussian ? v * v / 2 : 0);
      }
      unnormalised[row] += std::exp(exponent);
    }
  }
  double sum = 0;
  for (const double weight : unnormalised) sum += std::log(weight / partition);
  return sum / static_cast<double>(samples.count);
}

/// The best that units without any dependence between them can do.
double independent_log_likelihood(const Samples& samples, bool is_gaussian) {
  const auto& data = std::get<std::vector<double>>(*samples.inputs[0].numbers);
  Rbm rbm{{}, {}, std::vector<double>(samples.inputs[0].width), is_gaussian};
  for (std::size_t i = 0; i < data.size(); ++i)
    rbm.visible_bias[i % rbm.visible_bias.size()] += data[i] / static_cast<double>(samples.count);
  for (double& mean : rbm.visible_bias) mean = is_gaussian ? mean : std::log(mean / (1 - mean));
  return exact_log_likelihood(rbm, samples);
}

void expect_likelihood_to_rise(Device& device) {
  for (const bool is_gaussian : {false, true}) {
    const Samples samples = patterns(300, 9, is_gaussian);
    Rbm rbm = random_rbm(9, 4, is_gaussian);
    const double before = exact_log_likelihood(rbm, samples),
                 independent = independent_log_likelihood(samples, is_gaussian);
    device.train_rbm({&rbm, 1}, {.epochs = 100, .batch_size = 16, .lr = is_gaussian ? 0.01 : 0.1, .momentum = 0.5},
                     samples);
    const double after = exact_log_likelihood(rbm, samples);
    testing::Test::RecordProperty(is_gaussian ? "gaussian" : "bernoulli",
                                  testing::PrintToString(std::tuple(before, independent, after)));
    EXPECT_GT(independent, before);
    EXPECT_GT(after, independent + 1) << (is_gaussian ? "Gaussian" : "Bernoulli");
  }
}

/// Two layers of odd widths, with a short last batch.
std::vector<Rbm> train_stack(Device& device, bool fp64, std::vector<double>& errors) {
  const Samples samples = patterns(75, 21, true);
  const RbmTraining training{2, 16, 0.01, 0.5, 0.01, 7, fp64, [&](double error) { errors.push_back(error); }};
  std::vector stack = {random_rbm(21, 13, true), random_rbm(13, 5, false)};
  device.train_rbm({stack.data(), 1}, training, samples);
  device.train_rbm(stack, training, samples);
  return stack;
}

TEST(Rbm, TrainingRaisesTheExactLikelihood) { expect_likelihood_to_rise(cpu()); }

TEST(Rbm, TrainingRaisesTheExactLikelihoodOnTheGpu) {
  SKIP_WITHOUT_GPU();
  expect_likelihood_to_rise(*gpu());
}

TEST(Rbm, AnUpperLayerLearnsFromTheProbabilitiesBelow) {
  const Samples samples = patterns(40, 6, true);
  const auto& data = std::get<std::vector<double>>(*samples.inputs[0].numbers);
  const Rbm below = random_rbm(6, 4, true);
  std::vector<double> probabilities;
  for (int i = 0; i < 40 * 4; ++i) {
    double sum = 0;
    for (int k = 0; k < 6; ++k) sum += below.weights[i % 4 * 6 + k] * data[i / 4 * 6 + k];
    probabilities.push_back(1 / (1 + std::exp(-sum)));
  }
  const RbmTraining training{.epochs = 3, .batch_size = 16, .lr = 0.1, .fp64 = true};
  std::vector stack = {below, random_rbm(4, 3, false)};
  cpu().train_rbm(stack, training, samples);
  // The same probabilities, through a layer that only takes their logits.
  Rbm identity{std::vector<double>(16), std::vector<double>(4), std::vector<double>(4), true};
  for (int i = 0; i < 4; ++i) identity.weights[5 * i] = 1;
  for (double& p : probabilities) p = std::log(p / (1 - p));
  std::vector alike = {identity, random_rbm(4, 3, false)};
  cpu().train_rbm(alike, training, {40, {{std::make_shared<const Numbers>(probabilities), 4}}});
  EXPECT_EQ(stack[0].weights, below.weights);
  EXPECT_GT(distance(stack[1].weights, random_rbm(4, 3, false).weights), 1e-3);
  EXPECT_LT(distance(stack[1].weights, alike[1].weights), 1e-12);
}

TEST(Rbm, TheGpuAgreesWithTheCpu) {
  SKIP_WITHOUT_GPU();
  for (const bool fp64 : {true, false}) {
    std::vector<double> errors, expected_errors;
    const std::vector<Rbm> ours = train_stack(*gpu(), fp64, errors),
                           expected = train_stack(cpu(), fp64, expected_errors);
    const double tolerance = fp64 ? 1e-10 : 1e-3;
    EXPECT_LT(distance(errors, expected_errors), tolerance);
    for (std::size_t i = 0; i < ours.size(); ++i) {
      for (const auto part : {&Rbm::weights, &Rbm::hidden_bias, &Rbm::visible_bias})
        EXPECT_LT(distance(ours[i].*part, expected[i].*part), tolerance) << "layer " << i;
    }
  }
}

}  // namespace
}  // namespace lamina::test
