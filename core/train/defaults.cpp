#include "train/defaults.h"

#include <algorithm>
#include <cmath>

#include "config/config.h"
#include "train/automatic_model.h"

namespace lamina {
namespace {

void fill(Value& section, const char* key, Value choice) {
  if (section.at(key).is_null()) section.set(key, std::move(choice));
}

/// Rounds to two significant digits, so that a run's config.yaml is pleasant to read and edit.
double two_digits(double number) {
  const double scale = std::pow(10, 1 - std::floor(std::log10(number)));
  return std::round(number * scale) / scale;
}

/// Without label smoothing, a few confident mistakes would soon raise the validation loss and end the training early.
Value choose_loss(const Dataset& data, bool is_automatic_model, bool is_embedded) {
  if (data.preprocessing.task == Task::regression) return "MSE";
  if (data.preprocessing.task == Task::multi_label) return "BinaryCrossEntropy";
  const double smoothing = is_embedded ? 0.01 : is_automatic_model && data.shape.classes > 2 ? 0.02 : 0.0;
  return Value::map({{"type", "CrossEntropy"}, {"label_smoothing", smoothing}});
}

/// The power of two nearest to twice the square root of the number of rows.
std::int64_t choose_batch_size(double rows) {
  return std::int64_t{1} << std::clamp(std::lround(std::log2(2 * std::sqrt(rows))), 5L, 12L);
}

/// Few rows need many epochs to get enough steps.
std::int64_t choose_epochs(double rows) { return std::clamp(std::lround(600 * std::pow(rows, -0.27)), 8L, 200L); }

/// Adam moves every weight alike, so wide inputs take a lower rate. The decay shrinks an unused weight by about the
/// same factor over a run of any length.
Value choose_optimizer(double rows, const ModelChoices& model, double steps) {
  const bool embeds_numbers = model.is_embedded && !model.embedding.is_null();
  const double lr =
      two_digits(embeds_numbers ? (rows < few_rows ? 2.5e-3 : 7e-3) * std::min(1.0, std::sqrt(512 / model.inputs))
                                : 5e-3 * std::min(1.0, std::sqrt(128 / model.inputs)));
  const double shrinkage = rows < few_rows ? (embeds_numbers ? 2 : 5) : (model.is_embedded ? 3 : 2);
  const double decay = std::min(1.0, shrinkage / (lr * steps));
  Value optimizer = Value::map({{"type", "AdamW"}, {"lr", lr}, {"weight_decay", two_digits(decay)}});
  if (model.is_embedded) optimizer.set("betas", Value::list({0.9, 0.99}));
  return optimizer;
}

/// Many tables do best early, while the rate is still high and the weights are noisy. An average takes that noise out.
double choose_average(double steps) { return std::round(1e9 * (1 - two_digits(std::min(1.0, 13 / steps)))) / 1e9; }

/// Weights for rows or classes are meant to shift the probabilities, and calibration would shift them back.
bool suits_calibration(const Value& config, const Dataset& data) {
  return config.at("loss").is_null() && data.preprocessing.task == Task::classification &&
         data.preprocessing.weight_column < 0 && data.validation.count() > 0;
}

}  // namespace

void choose_defaults(Value& config, const Dataset& data) {
  const auto rows = static_cast<double>(data.train.expected_count());
  const ModelChoices model(config, data);
  const bool is_automatic = is_automatic_model(config.at("model"));
  if (model.is_embedded && suits_calibration(config, data)) fill(config, "calibrate", true);
  fill(config, "loss", choose_loss(data, is_automatic, model.is_embedded));
  if (is_automatic) config.set("model", model.layers());
  config.set("effort", {});

  Value& train = *config.find("train");
  fill(train, "batch_size", choose_batch_size(rows));
  if (train.at("epochs").is_null()) {
    const double factor = train.at("epoch_factor").is_null() ? 1 : train.at("epoch_factor").number();
    const std::int64_t epochs =
        std::max<std::int64_t>(1, std::llround(factor * static_cast<double>(choose_epochs(rows))));
    train.set("epochs", epochs);
    train.set("epoch_factor", {});
    // Long, since most of the gain comes late, as the rate falls.
    if (data.validation.count() > 0) fill(train, "patience", (epochs + 1) / 2);
  }

  const double epochs = train.at("epochs").number();
  const double steps = epochs * std::ceil(rows / train.at("batch_size").number());
  // A run that may stop early is sure to last only for its patience. By default that is half of the epochs.
  const double share = train.at("patience").is_null() ? 1 : std::min(1.0, 2 * train.at("patience").number() / epochs);
  if (model.is_embedded && rows >= few_rows) fill(train, "ema", choose_average(share * steps));
  const Value cosine = Value::map({{"type", "Cosine"}, {"warmup_epochs", epochs / 20}});
  fill(config, "schedule", config.at("optimizer").is_null() ? cosine : "Constant");
  fill(config, "optimizer", choose_optimizer(rows, model, steps));
}

}  // namespace lamina
