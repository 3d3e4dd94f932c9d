#include "train/pretraining.h"

#include <fmt/core.h>
#include <lamina/abi.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/log.h"
#include "base/stopwatch.h"
#include "model/instance.h"

namespace lamina {
namespace {

/// This evaluates the layer and ignores its name, so that any plugin may qualify, and a sigmoid of another gain does
/// not.
bool is_logistic(const Layer& layer) {
  if (layer.plugin.kind != "pointwise" || !layer.operands.empty()) return false;
  constexpr std::array probes = {-3.0, 0.5, 2.0};
  std::array<double, probes.size()> results{};
  const void* argument = probes.data();
  LaminaFormulaCall call{};
  call.size = LAMINA_SIZE_THROUGH(LaminaFormulaCall, gradients);
  call.dtype = LAMINA_FLOAT64;
  call.mode = LAMINA_MODE_INFERENCE;
  call.width = probes.size();
  call.rows = 1;
  call.arguments = &argument;
  call.result = results.data();
  expect_success(layer, layer.plugin.abi->formula_forward(layer.instance.get(), &call));
  return std::ranges::equal(probes, results,
                            [](double x, double y) { return std::abs(y * (1 + std::exp(-x)) - 1) < 1e-6; });
}

RbmTraining training_of(const Recipe& recipe, std::int64_t rows) {
  const Value& options = recipe.config.at("pretrain");
  return {.epochs = options.at("epochs").integer(),
          .batch_size = static_cast<int>(std::min(options.at("batch_size").integer(), rows)),
          .lr = options.at("lr").number(),
          .momentum = options.at("momentum").number(),
          .weight_decay = options.at("weight_decay").number(),
          .seed = recipe.job.trials.front().seed,
          .fp64 = recipe.job.precision == Precision::fp64};
}

}  // namespace

std::vector<const Layer*> pretrained_layers(const Model& model, const Value& pretrain) {
  const std::vector<Layer>& layers = model.layers;
  const auto is_noise = [](const Layer& layer) {
    return layer.has(LAMINA_TRAIT_UNIFORM_NOISE | LAMINA_TRAIT_NORMAL_NOISE);
  };
  const auto has_tensors = [](const Layer& layer) { return !layer.tensors.empty(); };
  std::vector<const Layer*> found;
  for (auto next = layers.begin(); (next = std::find_if_not(next, layers.end(), is_noise)) != layers.end(); next += 2) {
    const bool is_hidden = std::any_of(next + 1, layers.end(), has_tensors);
    if (!is_hidden || !next->has(LAMINA_TRAIT_AFFINE) || next->tensors.size() != 2 || !is_logistic(next[1])) break;
    // A machine's visible units are the hidden ones of the machine before it.
    const auto follows = [&](const Layer& layer) { return layer.source == &layer - layers.data() - 1; };
    if (!std::all_of(layers.begin(), next + 2, follows) || model.tensors[next->tensors[0]].is_shared()) break;
    found.push_back(&*next);
  }
  const Value& wanted = pretrain.at("layers");
  if (std::ssize(found) < (wanted.is_null() ? 1 : wanted.integer())) {
    throw InputError(
        wanted.is_null() ? pretrain.location : wanted.location,
        fmt::format("'pretrain' trains the hidden layers at the start of the model that are affine, have a "
                    "bias, and are followed by a sigmoid of gain 1. This model has {}.",
                    found.empty() ? "none" : fmt::format("only {}", found.size())));
  }
  if (!wanted.is_null()) found.resize(wanted.integer());
  return found;
}

std::string pretrain(Device& device, const Recipe& recipe, const Samples& samples, Weights& weights, bool tells_user) {
  const Value& options = recipe.config.at("pretrain");
  RbmTraining training = training_of(recipe, samples.count);
  std::vector<Rbm> stack;
  for (const Layer* layer : pretrained_layers(recipe.model(), options)) {
    std::vector<double>&matrix = weights[layer->tensors[0]], &bias = weights[layer->tensors[1]];
    stack.push_back({matrix, bias, std::vector<double>(layer->input_width),
                     stack.empty() && options.at("visible").text() == "gaussian"});
    std::vector<double> errors;
    training.after_epoch = [&](double error) { errors.push_back(error); };
    const Stopwatch clock;
    if (tells_user) notice(fmt::format("Pre-training {} for {} epochs.", layer->label(), training.epochs));
    device.train_rbm(stack, training, samples);
    matrix = stack.back().weights;
    bias = stack.back().hidden_bias;
    if (!std::isfinite(errors.back())) {
      std::ranges::fill(matrix, NAN);
      return fmt::format("Pre-training diverged in epoch {} of {}. Try a lower pretrain.lr.", errors.size(),
                         layer->label());
    }
    if (tells_user) {
      notice(
          fmt::format("Its reconstruction error was {:.4g} in the first epoch and {:.4g} in the last, after {:.1f} s.",
                      errors.front(), errors.back(), clock.seconds()));
    }
  }
  return "";
}

}  // namespace lamina
