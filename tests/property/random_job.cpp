#include "random_job.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lamina::test {
namespace {

using enum Precision;
using enum UpdateRule;

constexpr int steps = 3;
constexpr int attempts = 2000;

struct Tolerance {
  double allowed;
  /// A job is kept if rounding alone uses at most this share of what is allowed.
  double share_for_rounding;
};

Tolerance tolerance(Precision precision) {
  return precision == fp64 ? Tolerance{1e-8, 1e-3} : precision == fp32 ? Tolerance{2e-3, 0.05} : Tolerance{8e-2, 0.125};
}

/// Stands for fp64's rounding, and is a hundred times as large.
constexpr double fp64_nudge = 1e-14;

class Drawing {
 public:
  /// Below fp64, rounding moves some values across a kink, and their gradients then differ wholly.
  Drawing(Dice& dice, Precision precision, const Limits& limits)
      : dice_(dice), precision_(precision), has_kinks_(precision == fp64), limits_(limits) {}

  Case job() {
    Case job{.layers = {}, .inputs = size(limits_.width), .targets = size(limits_.width), .precision = precision_};
    job.classes = dice_.one_in(2) ? dice_.pick({2, 1 + size(limits_.width)}) : 0;
    job.loss = loss(job.classes);
    job.layers = "[" + first_layer(job);
    if (limits_.general_layers && dice_.one_in(6)) {
      job.layers += layers(dice_.between(0, 1), 0);
      job.layers += "{'type': 'Members', 'count': " + small() + "}, ";
      has_members_ = true;
    }
    job.layers += layers(dice_.between(0, limits_.layers), 2);
    job.layers += has_members_ && dice_.one_in(2) ? "'MemberLinear'" : "'Linear'";
    job.layers += last_layer() + "]";
    job.batch = size(limits_.batch);
    // Three steps then reach a short batch, or the next epoch, or neither.
    job.rows = job.batch * dice_.between(1, 3) + dice_.pick({0, 1, dice_.between(0, job.batch)});
    job.trials = dice_.pick({1, 1, 2, 3, 5});
    job.rule = dice_.pick({sgd, sgd_nesterov, sgd_delta, adam, adamw, rmsprop, muon});
    job.averages = dice_.one_in(4);
    job.weighted = dice_.one_in(3);
    job.own_seeds = dice_.one_in(2);
    job.clip_norm = dice_.pick({0.0, 0.0, 0.0, 0.05, 1.0});
    if (dice_.one_in(6)) job.freeze = "[" + std::to_string(dice_.between(0, 2)) + "]";
    return job;
  }

 private:
  /// Often next to a multiple of 8 or 16, where vectors and tiles end.
  int size(int most) {
    const int near_edge = 8 * dice_.between(1, std::max(1, most / 8)) + dice_.between(-1, 1);
    return std::min(most, dice_.pick({dice_.between(1, 3), near_edge, near_edge, dice_.between(1, most)}));
  }

  std::string flag() { return dice_.one_in(3) ? "false" : "true"; }
  std::string small() { return std::to_string(dice_.between(1, 4)); }
  std::string one_of(const std::vector<std::string>& texts) { return dice_.pick(texts); }

  std::string layers(int count, int nesting) {
    std::string text;
    while (count-- > 0) text += layer(nesting) + ", ";
    return text;
  }

  std::string layer(int nesting) {
    if (dice_.one_in(4))
      return "{'type': 'Linear', 'units': " + std::to_string(size(limits_.width)) + ", 'bias': " + flag() + "}";
    if (has_members_ && dice_.one_in(3))
      return one_of({"{'type': 'MemberScale', 'deviation': $P}", "'MemberBias'",
                     "{'type': 'MemberLinear', 'units': " + std::to_string(size(limits_.width)) + "}"});
    if (dice_.one_in(12)) {
      const bool gates = !has_kinks_ || dice_.one_in(2);
      const int parts = gates ? 2 : dice_.between(2, 6);
      return "{'type': 'Linear', 'units': " + std::to_string(parts * size(std::max(1, limits_.width / parts))) + "}, " +
             (gates ? "'SwiGLU'" : "{'type': 'Maxout', 'pieces': " + std::to_string(parts) + "}");
    }
    if (nesting > 0 && dice_.one_in(7)) return branches(nesting - 1);
    if (nesting > 0 && dice_.one_in(7)) {
      const std::string inner = layers(dice_.between(0, 3), nesting - 1);
      return "{'type': 'Residual', 'layers': [" + inner + one_of({"'Linear'", "'Linear', 'Tanh'", "'SiLU'"}) + "]}";
    }
    if (limits_.general_layers && dice_.one_in(8))
      return one_of({"{'type': 'BatchNorm', 'affine': " + flag() + "}",
                     "{'type': 'FourierFeatures', 'sigma': 0.1, 'frequencies': " + small() + "}"});
    if (has_kinks_ && dice_.one_in(3))
      return one_of({"'ReLU'", "{'type': 'LeakyReLU', 'negative_slope': $P}", "{'type': 'ELU', 'alpha': $P}",
                     "{'type': 'PReLU', 'init': $P, 'per_column': " + flag() + "}",
                     "{'type': 'Binary', 'inference': " + one_of({"'threshold'", "'mean'"}) + "}"});
    return one_of({"'Tanh'", "'SiLU'", "'Softmax'", "{'type': 'Sigmoid', 'gain': $P}",
                   "{'type': 'Softplus', 'beta': $P}", "{'type': 'Sine', 'frequency': $P}",
                   "{'type': 'GaussianNoise', 'std': $P}",
                   "{'type': 'GELU', 'approximate': " + one_of({"'none'", "'tanh'"}) + "}",
                   "{'type': 'Dropout', 'p': $P, 'rescale': " + one_of({"'train'", "'inference'"}) + "}",
                   "{'type': 'LayerNorm', 'elementwise_affine': " + flag() + ", 'bias': " + flag() + "}",
                   "{'type': 'InputSkip', 'first_column': " + one_of({"0", "0", "1"}) + "}"});
  }

  /// Two or three branches from one layer, and the layer that joins them. Some share their first matrix.
  std::string branches(int nesting) {
    const std::string fork = "fork" + std::to_string(forks_++);
    const bool is_concat = dice_.one_in(2);
    const auto linear = [&](const std::string& keys, int units) {
      return "{'type': 'Linear', 'units': " + std::to_string(units) + ", " + keys + "}, ";
    };
    const int first_width = size(limits_.width), last_width = size(limits_.width);
    std::string text =
        dice_.one_in(2) ? linear("'name': '" + fork + "'", last_width) : "{'type': 'Tanh', 'name': '" + fork + "'}, ";
    std::string ends = dice_.one_in(3) ? "'" + fork + "'" : "";
    for (int branch = 0, count = dice_.between(ends.empty() ? 2 : 1, 3); branch < count; ++branch) {
      const std::string name = fork + "_" + std::to_string(branch);
      const bool shares = branch > 0 && dice_.one_in(2);
      const std::string source = !has_members_ && !shares && dice_.one_in(5) ? "input" : fork;
      text += linear("'name': '" + name + "', 'from': '" + source + (shares ? "', 'share': '" + fork + "_0'" : "'"),
                     first_width);
      text += layers(dice_.between(0, 2), nesting);
      text += linear("'name': '" + name + "_end'", is_concat ? size(limits_.width) : last_width);
      const std::string end = "'" + name + "_end'";
      ends = ends.empty() ? end : dice_.one_in(2) ? ends.append(", " + end) : ends.insert(0, end + ", ");
    }
    return text + "{'type': '" + (is_concat ? "Concat" : one_of({"Add", "Multiply"})) + "', 'from': [" + ends + "]}";
  }

  std::string first_layer(Case& job) {
    if (!limits_.general_layers || !dice_.one_in(4)) return "";
    const std::string width = "'embedding_dim': " + small();
    if (dice_.one_in(3)) {
      job.categories = dice_.between(1, 9);
      return "{'type': 'Embedding', " + width + "}, ";
    }
    const std::string options = width + ", 'activation': " + (has_kinks_ ? flag() : "false");
    return one_of({"{'type': 'PeriodicEmbedding', 'sigma': 0.1, 'frequencies': " + small() + ", " + options + "}, ",
                   "{'type': 'PiecewiseLinearEmbedding', 'bins': " + small() + ", " + options + "}, ",
                   "{'type': 'MixedEmbedding', 'terms': " + small() + ", " + width + "}, "});
  }

  std::string last_layer() { return dice_.one_in(3) ? ", " + one_of({"'Softmax'", layer(1)}) : ""; }

  std::string loss(int classes) {
    std::string weights = "[1.5";
    for (int i = 1; i < classes; ++i) weights += ", " + small();
    weights = dice_.one_in(3) ? weights + "]" : "null";
    if (classes == 2 && dice_.one_in(2)) return "{'type': 'BinaryCrossEntropy', 'class_weights': " + weights + "}";
    if (classes > 0)
      return one_of({"'MSE'", "'CrossEntropy'", "{'type': 'Focal', 'class_weights': " + weights + "}",
                     "{'type': 'CrossEntropy', 'label_smoothing': $P, 'class_weights': " + weights + "}"});
    if (has_kinks_ && dice_.one_in(3)) return one_of({"'MAE'", "{'type': 'Quantile', 'quantiles': [0.2, 0.7]}"});
    return one_of({"'MSE'", "'Poisson'", "'Tweedie'", "'GaussianNLL'", "{'type': 'Huber', 'delta': $P}",
                   "{'type': 'BinaryCrossEntropy', 'pos_weight': 2}"});
  }

  Dice& dice_;
  Precision precision_;
  bool has_kinks_;
  Limits limits_;
  bool has_members_ = false;
  int forks_ = 0;
};

double norm(const std::vector<double>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

Weights minus(Weights left, const Weights& right) {
  for (std::size_t t = 0; t < left.size(); ++t) {
    for (std::size_t i = 0; i < left[t].size(); ++i) left[t][i] -= right.at(t).at(i);
  }
  return left;
}

/// The worst tensor's difference, relative to its size. A gradient may be zero but for rounding, as that of a bias
/// before a norm is, so no tensor counts as much smaller than the largest.
double difference(const Weights& found, const Weights& expected) {
  double largest = 0;
  for (const std::vector<double>& tensor : expected) largest = std::max(largest, norm(tensor));
  const Weights gaps = minus(found, expected);
  double worst = 0;
  for (std::size_t t = 0; t < gaps.size(); ++t) {
    const double gap = norm(gaps[t]);
    if (!std::isfinite(gap)) return INFINITY;
    if (gap > 0) worst = std::max(worst, gap / std::max(norm(expected[t]), largest / 50));
  }
  return worst;
}

}  // namespace

Outcome RandomJob::steps_on(Device& device, const Case& job, double nudge) { return train(device, job, steps, nudge); }

double RandomJob::error_of(const Outcome& outcome) const {
  double worst =
      std::max(distance(outcome.losses, reference.losses), distance(outcome.validation, reference.validation));
  for (int trial = 0; trial < job.trials; ++trial) {
    const auto update = [&](const Outcome& of) { return minus(of.weights[trial], of.start[trial]); };
    worst = std::max({worst, difference(update(outcome), update(reference)),
                      difference(outcome.first_moment[trial], reference.first_moment[trial])});
  }
  return worst / tolerance(job.precision).allowed;
}

RandomJob draw_job(int number, Precision precision, const Limits& limits,
                   const std::function<bool(const Case&)>& wanted) {
  Dice dice(3 * number + static_cast<int>(precision));
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Case job = Drawing(dice, precision, limits).job();
    job.trials += limits.more_trials;
    Case unfused = job;
    unfused.fusion = false;
    Case plain = unfused;
    plain.precision = fp64;
    try {
      if (wanted && !wanted(job)) continue;
      RandomJob drawn{job, RandomJob::steps_on(cpu(), plain)};
      const Outcome rounded = RandomJob::steps_on(cpu(), unfused, precision == fp64 ? fp64_nudge : 0);
      if (drawn.reference.weights == drawn.reference.start) continue;
      if (drawn.error_of(rounded) <= tolerance(precision).share_for_rounding) return drawn;
    } catch (const InputError&) {
      // Such as a skip between two widths.
    }
  }
  throw std::logic_error("No job of this kind was drawn.");
}

}  // namespace lamina::test
