#include "engine/loss_shares.h"

#include <cmath>

namespace lamina {

double sample_share(const Head& head, const double* weights, const std::int32_t* labels, std::int64_t sample) {
  return (weights == nullptr ? 1 : weights[sample]) *
         (head.class_weights.empty() ? 1 : head.class_weights[labels[sample]]);
}

double sample_share(const Model& model, const Head& head, const Samples& samples, std::int64_t sample) {
  const double* weights = samples.weights.empty() ? nullptr : samples.weights.data();
  if (!model.has_listed_losses()) return sample_share(head, weights, samples.labels.data(), sample);
  const double target = first_target(head, samples, sample);
  if (std::isnan(target)) return 0;
  const std::int32_t label = head.target.classes > 0 ? static_cast<std::int32_t>(target) : 0;
  return sample_share(head, weights == nullptr ? nullptr : weights + sample, &label, 0);
}

bool has_equal_shares(const Model& model, const Samples& samples) {
  return samples.weights.empty() && !model.has_listed_losses() && model.heads.front().class_weights.empty();
}

double first_target(const Head& head, const Samples& samples, std::int64_t sample) {
  const std::int64_t place = samples.targets.start(sample) + head.target.first;
  const auto* floats = std::get_if<std::vector<float>>(samples.targets.numbers.get());
  return floats != nullptr ? (*floats)[place] : std::get<std::vector<double>>(*samples.targets.numbers)[place];
}

void LossSum::add(const Model& model, const Samples& samples, std::span<const double> row_losses) {
  const std::size_t heads = model.heads.size();
  totals.resize(heads);
  shares.resize(heads);
  for (std::size_t head = 0; head < heads; ++head) {
    for (std::int64_t i = 0; i < samples.count; ++i) {
      totals[head] += (samples.weights.empty() ? 1 : samples.weights[i]) * row_losses[i * heads + head];
      shares[head] += sample_share(model, model.heads[head], samples, i);
    }
  }
}

double LossSum::mean() const {
  double sum = 0;
  for (std::size_t head = 0; head < totals.size(); ++head) sum += shares[head] > 0 ? totals[head] / shares[head] : 0;
  return sum;
}

double mean_loss(const Model& model, const Samples& samples, std::span<const double> row_losses) {
  LossSum sum;
  sum.add(model, samples, row_losses);
  return sum.mean();
}

}  // namespace lamina
