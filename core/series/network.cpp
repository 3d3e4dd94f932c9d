#include "series/network.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "series/scores.h"

namespace lamina::series {
namespace {

constexpr double many_windows = 50'000;

void fill(Value& section, const char* key, Value choice) {
  if (section.find(key) == nullptr || section.at(key).is_null()) section.set(key, std::move(choice));
}

/// From short series, however many, a network mostly learns what happened to them all in those few years, and the
/// validation rows are too few to show it. A low rate keeps it near the smoothed forecast. That is no help where there
/// are other inputs, which smoothing knows nothing of.
double learning_rate(const Dataset& data, const Window& window) {
  constexpr double full_rate = 3e-3, long_series = 1000;
  const Preprocessing& preprocessing = data.preprocessing;
  const bool has_inputs = std::ranges::any_of(preprocessing.features, [&](const Feature& feature) {
    const InputRole role = role_of(preprocessing, feature);
    return role == InputRole::lagged || role == InputRole::future;
  });
  if (has_inputs || window.scale != Window::Scale::window) return full_rate;
  const auto series = static_cast<double>(details_of(data.train)->rows->ends.size());
  const double share = std::pow(static_cast<double>(data.train.count()) / series / long_series, 1.3);
  // Two digits are pleasant to read in a run's config.yaml.
  return std::stod(fmt::format("{:.2g}", full_rate * std::clamp(share, 0.01, 1.0)));
}

}  // namespace

bool has_scaled_windows(const Dataset& data) {
  const Window* window = window_of(data.preprocessing);
  return window != nullptr && window->scale != Window::Scale::global;
}

void start_outputs_at_zero(Value& layers) {
  Value& last = layers.items().back();
  if (last.is_text()) last = Value::map({{"type", last}});
  if (last.at("type") == "Linear") last.set("init", Value::map({{"type", "Constant"}, {"value", 0.0}}));
}

void choose_network(Value& config, const Dataset& data) {
  const Window* window = window_of(data.preprocessing);
  const auto windows = static_cast<double>(data.train.count());
  fill(config, "model", Value::map());
  Value& model = *config.find("model");
  fill(model, "width", windows < many_windows ? 128 : 256);
  fill(model, "depth", 2);
  fill(model, "dropout", windows < many_windows ? 0.1 : 0.0);
  // MASE is an absolute error, and the median is less swayed by a spike than the mean is.
  fill(config, "loss", "MAE");

  Value& train = *config.find("train");
  fill(train, "batch_size", 1 << std::clamp(std::lround(std::log2(std::sqrt(windows))), 5L, 11L));
  // Neighbouring windows are nearly alike, so many of them need few epochs.
  if (train.at("epochs").is_null()) {
    const double factor = train.at("epoch_factor").is_null() ? 1 : train.at("epoch_factor").number();
    const double epochs = factor * std::clamp(4000 / std::sqrt(windows), 3.0, 60.0);
    train.set("epochs", std::max<std::int64_t>(1, std::llround(epochs)));
    train.set("epoch_factor", {});
  }
  if (!config.at("optimizer").is_null()) return;
  fill(config, "schedule", Value::map({{"type", "Cosine"}, {"warmup_epochs", train.at("epochs").number() / 20}}));
  config.set("optimizer", Value::map({{"type", "AdamW"},
                                      {"lr", learning_rate(data, *window)},
                                      {"weight_decay", windows < many_windows ? 0.5 : 0.1}}));
}

}  // namespace lamina::series
