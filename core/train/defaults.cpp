#include "train/defaults.h"

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

constexpr double few_rows = 1'000;
constexpr double many_rows = 100'000;

void fill(Value& section, const char* key, Value choice) {
  if (section.at(key).is_null()) section.set(key, std::move(choice));
}

/// So that a run's config.yaml is pleasant to read and edit.
double two_digits(double number) {
  const double scale = std::pow(10, 1 - std::floor(std::log10(number)));
  return std::round(number * scale) / scale;
}

Value choose_model(double rows) {
  Value layers = Value::list();
  const int depth = rows < few_rows ? 1 : rows < many_rows ? 2 : 3;
  for (int i = 0; i < depth; ++i) {
    layers.push_back(Value::map({{"type", "Linear"}, {"units", rows < few_rows ? 128 : 256}}));
    layers.push_back("ReLU");
    if (rows < many_rows) layers.push_back(Value::map({{"type", "Dropout"}, {"p", 0.1}}));
  }
  layers.push_back("Linear");
  return layers;
}

/// Among several classes, a few confident mistakes would soon raise the validation loss and end the training early.
Value choose_loss(const Dataset& data, bool is_automatic_model) {
  if (data.preprocessing.task == Task::regression) return "MSE";
  if (data.preprocessing.task == Task::multi_label) return "BinaryCrossEntropy";
  const bool smooth = is_automatic_model && data.shape.classes > 2;
  return Value::map({{"type", "CrossEntropy"}, {"label_smoothing", smooth ? 0.02 : 0.0}});
}

/// The power of two nearest to twice the root of the rows.
std::int64_t choose_batch_size(double rows) {
  return std::int64_t{1} << std::clamp(std::lround(std::log2(2 * std::sqrt(rows))), 5L, 12L);
}

/// Few rows need many epochs to get enough steps.
std::int64_t choose_epochs(double rows) { return std::clamp(std::lround(600 * std::pow(rows, -0.27)), 8L, 200L); }

/// Adam moves every weight alike, so wide inputs take a lower rate. The decay shrinks an unused weight by about the
/// same factor over a run of any length.
Value choose_optimizer(double rows, double inputs, double steps) {
  const double lr = two_digits(5e-3 * std::min(1.0, std::sqrt(128 / inputs)));
  const double decay = std::min(1.0, (rows < few_rows ? 5 : 2) / (lr * steps));
  return Value::map({{"type", "AdamW"}, {"lr", lr}, {"weight_decay", two_digits(decay)}});
}

}  // namespace

void choose_defaults(Value& config, const Dataset& data) {
  const auto rows = static_cast<double>(data.train.count());
  fill(config, "loss", choose_loss(data, config.at("model").is_null()));
  fill(config, "model", choose_model(rows));

  Value& train = *config.find("train");
  fill(train, "batch_size", choose_batch_size(rows));
  if (train.at("epochs").is_null()) {
    train.set("epochs", choose_epochs(rows));
    // Long, since most of the gain comes late, as the rate falls.
    if (data.validation.count() > 0) fill(train, "patience", (choose_epochs(rows) + 1) / 2);
  }

  const double epochs = train.at("epochs").number();
  const double steps = epochs * std::ceil(rows / train.at("batch_size").number());
  const Value cosine = Value::map({{"type", "Cosine"}, {"warmup_epochs", epochs / 20}});
  fill(config, "schedule", config.at("optimizer").is_null() ? cosine : "Constant");
  fill(config, "optimizer", choose_optimizer(rows, static_cast<double>(data.shape.inputs.size()), steps));
}

}  // namespace lamina
