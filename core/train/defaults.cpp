#include "train/defaults.h"

namespace lamina {
namespace {

void fill(Value& section, const char* key, Value choice) {
  if (section.at(key).is_null()) section.set(key, std::move(choice));
}

}  // namespace

void choose_defaults(Value& config, const Dataset& data) {
  const Value hidden = Value::map({{"type", "Linear"}, {"units", 128}});
  fill(config, "model", Value::list({hidden, "ReLU", hidden, "ReLU", "Linear"}));
  fill(config, "loss", data.shape.classes > 0 ? "CrossEntropy" : "MSE");
  fill(config, "schedule", config.at("optimizer").is_null() ? "Cosine" : "Constant");
  fill(config, "optimizer", "AdamW");
  Value& train = *config.find("train");
  fill(train, "batch_size", 64);
  fill(train, "epochs", 50);
}

}  // namespace lamina
