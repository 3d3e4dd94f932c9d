#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "conformance/checks.h"
#include "conformance/subject.h"
#include "cpu/cpu_device.h"
#include "cuda/cuda_device.h"
#include "model/instance.h"

namespace lamina::conformance {
namespace {

constexpr int trials = 3;
constexpr int rows = 83;
constexpr int batch_size = 33;
constexpr int steps = 4;
constexpr int outputs = 3;

/// The plugin in a small model, with data to train on.
struct Bench {
  Job job;
  std::shared_ptr<Samples> samples;
  bool is_of_optimizer;
};

/// The back ends compile separate code with and without fusion, and for each precision. Checking `exact_unfused` and
/// `single_fused` covers both settings of each.
struct Variant {
  Precision precision;
  bool fusion;
  double tolerance;
  const char* name;
};
constexpr Variant exact_unfused{Precision::fp64, false, 1e-9, "unfused in fp64"};
constexpr Variant exact_fused{Precision::fp64, true, 1e-9, "fused in fp64"};
constexpr Variant single_fused{Precision::fp32, true, 1e-3, "fused in fp32"};

Job with(Job job, const Variant& variant) {
  job.precision = variant.precision;
  job.fusion = variant.fusion;
  return job;
}

/// The first plugin, built-in if possible, that declares what a neighbour needs.
std::string neighbour(const Registry& registry, const char* role, bool (*suits)(const LaminaPlugin&)) {
  for (const bool built_in : {true, false}) {
    for (const Plugin& plugin : registry.plugins()) {
      if (plugin.built_in == built_in && suits(*plugin.abi)) return plugin.spec.type;
    }
  }
  throw Skipped(fmt::format("There is no {} to train it with.", role));
}

bool only_repeats_rows(const LaminaPlugin& abi) {
  return abi.option_count == 1 && abi.options[0]->type == LAMINA_OPTION_MEMBERS && abi.operand_count == 0;
}

/// The state of such an optimizer is the sum of the gradients.
bool only_has_momentum(const LaminaPlugin& abi) {
  const std::span options(abi.options, abi.option_count);
  return abi.kind == LAMINA_KIND_OPTIMIZER && std::string_view(abi.state_names) == "first_moment" &&
         std::ranges::any_of(options,
                             [](const LaminaOption* option) { return std::string_view(option->name) == "momentum"; });
}

/// The plugin as a lone layer with its default options, which shows what it asks of a model.
Layer alone(const Plugin& plugin) { return make_subjects(plugin, {{1, 12}}).front().layer(); }

/// Lists of layers to try in turn. The first also sends a gradient through the plugin, but a plugin may have to come
/// first.
std::vector<Value> arrangements(const Plugin& plugin, const Registry& registry, int width) {
  const std::string affine = neighbour(registry, "affine layer", [](const LaminaPlugin& abi) {
    return (abi.traits & (LAMINA_TRAIT_AFFINE | LAMINA_TRAIT_PER_MEMBER)) == LAMINA_TRAIT_AFFINE;
  });
  const auto sized = [&](const Plugin& layer) {
    Value component = Value::map({{"type", layer.spec.type}});
    if (const char* option = option_of_type(layer, LAMINA_OPTION_WIDTH)) component.set(option, width);
    if (const char* option = option_of_type(layer, LAMINA_OPTION_LAYERS)) component.set(option, Value::list({affine}));
    if (const char* option = option_of_type(layer, LAMINA_OPTION_MEMBERS)) component.set(option, checked_members);
    return component;
  };
  if (plugin.is_loss()) return {Value::list({affine})};
  if (plugin.is_optimizer()) return {Value::list({sized(registry.layer(affine)), affine})};
  std::vector<Value> layers{sized(plugin), affine};
  if (const Layer layer = alone(plugin); layer.members > 1 && !layer.repeats_rows())
    layers.insert(layers.begin(), sized(registry.layer(neighbour(registry, "layer of members", only_repeats_rows))));
  if (takes_second_input(alone(plugin))) {
    layers.front().set("from", Value::list({1, 0}));
    layers.insert(layers.begin(), 2, sized(registry.layer(affine)));
    return {Value::list(layers)};
  }
  const Value first = Value::list(layers);
  if (plugin.abi->domain_min > -10 || plugin.abi->domain_max < 10) return {first};
  layers.insert(layers.begin(), sized(registry.layer(affine)));
  return {Value::list(layers), first};
}

Bench make_bench(const Plugin& plugin, const Registry& registry, const Value& layers, const Plugin& loss, int width) {
  std::mt19937_64 generator(1);
  const bool has_labels = (loss.abi->traits & (LAMINA_TRAIT_CLASS_TARGETS | LAMINA_TRAIT_BINARY_TARGETS)) != 0;
  const DataShape shape{mixed_columns(plugin, width), has_labels ? outputs : 0, has_labels ? 0 : outputs};
  const auto model = std::make_shared<const Model>(build_model(registry, layers, loss.spec.type, shape));
  Bench bench{{.trials = {}, .batch_size = batch_size}, std::make_shared<Samples>(), plugin.is_optimizer()};
  const std::string type =
      plugin.is_optimizer() ? plugin.spec.type : neighbour(registry, "optimizer", only_has_momentum);
  const auto optimizer = std::make_shared<const Optimizer>(build_optimizer(registry, type, *model));
  for (std::uint64_t seed = 0; seed < trials; ++seed) bench.job.trials.push_back({model, seed, optimizer});
  Samples& samples = *bench.samples;
  samples = {rows, {{std::make_shared<Numbers>(random_rows(plugin, shape.inputs, rows, generator)), width}}};
  for (int row = 0; has_labels && row < rows; ++row) samples.labels.push_back(static_cast<int>(generator() % outputs));
  if (!has_labels)
    samples.targets = {std::make_shared<Numbers>(random_targets(loss, {rows, outputs}, generator)), outputs};
  return bench;
}

Bench make_bench(const Plugin& plugin, const Registry& registry) {
  const auto is_plain_loss = [](const LaminaPlugin& abi) {
    return abi.kind == LAMINA_KIND_LOSS && abi.traits == 0 && abi.operand_count == 0 && abi.kinks.count == 0;
  };
  const Plugin& loss = plugin.is_loss() ? plugin : registry.loss(neighbour(registry, "plain loss", is_plain_loss));
  std::string refusal;
  for (const int width : {plugin.is_optimizer() ? 17 : accepted_width(plugin, 17), 12}) {
    for (const Value& layers : arrangements(plugin, registry, width)) {
      try {
        return make_bench(plugin, registry, layers, loss, width);
      } catch (const InputError& error) {
        refusal = error.what();
      }
    }
  }
  throw RunError("It fits none of the small models that were tried. " + refusal);
}

/// What a few steps, one of them on a short batch, leave behind.
std::vector<Matrix> train(Device& device, const Bench& bench, const Variant& variant) {
  const auto engine = device.make_engine(with(bench.job, variant), bench.samples, bench.samples);
  std::vector<Matrix> results{
      {"the training loss", 1, engine->train(0, std::vector<Rates>(steps * trials, {0.002, 0.9}))}};
  for (int trial = 0; trial < trials; ++trial) {
    // The momentum of a parameter shows its gradients undiluted.
    const Weights moments = engine->read(trial, bench.is_of_optimizer ? Slot::weights : state_slot(0));
    const Weights values = engine->read(trial, Slot::weights);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const TensorInfo& tensor = bench.job.model().tensors[i];
      results.push_back(
          {fmt::format("{}'{}' in trial {}", tensor.is_parameter && !bench.is_of_optimizer ? "the gradient of " : "",
                       tensor.name, trial),
           1, tensor.is_parameter ? moments[i] : values[i]});
    }
  }
  results.push_back({"the loss at inference", 1, engine->validation_loss()});
  return results;
}

void expect_agreement(const std::vector<Matrix>& actual, const std::vector<Matrix>& expected, double tolerance,
                      const std::string& what) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    double difference = 0;
    // A gradient may be nothing but rounding, as for a bias before a normalising layer.
    double size = 1e-4;
    for (std::size_t k = 0; k < expected[i].values.size(); ++k) {
      difference += std::pow(actual[i].values[k] - expected[i].values[k], 2);
      size += std::pow(expected[i].values[k], 2);
    }
    if (!std::isfinite(size))
      throw Skipped("A small model with it does not stay finite, so there is nothing to compare.");
    const double distance = std::sqrt(difference / size);
    if (!(distance <= tolerance))
      throw RunError(fmt::format("{}, {} differs by {:.2g} of its size.", what, expected[i].name, distance));
  }
}

/// A step at a rate of 0 leaves the weights as they are, gives the loss, and puts the gradients in the momentum.
class FirstStep {
 public:
  explicit FirstStep(const Bench& bench) {
    Job job = with(bench.job, exact_fused);
    job.trials.resize(1);
    engine_ = cpu_->make_engine(job, bench.samples, nullptr);
    weights_ = engine_->read(0, Slot::weights);
    loss();
    gradients_ = engine_->read(0, state_slot(0));
  }

  double gradient(std::size_t tensor, std::int64_t i) const { return gradients_[tensor][i]; }

  double difference(std::size_t tensor, std::int64_t i, double step) {
    double& weight = weights_[tensor][i];
    const double middle = weight;
    weight = middle + step;
    const double above = loss();
    weight = middle - step;
    const double below = loss();
    weight = middle;
    return (above - below) / (2 * step);
  }

 private:
  double loss() {
    engine_->write(0, Slot::weights, weights_);
    return engine_->train(0, std::vector<Rates>{{0, 0.5}}).front();
  }

  std::unique_ptr<Device> cpu_ = open_cpu();
  std::unique_ptr<Engine> engine_;
  Weights weights_;
  Weights gradients_;
};

}  // namespace

void check_model_gradients(const Plugin& plugin, const Registry& registry) {
  constexpr std::int64_t max_probes = 12;
  const Layer layer = alone(plugin);
  const bool core_adds_gradient =
      layer.embedding || layer.parts() > 1 || layer.takes_statistics() || layer.members > 1 || layer.repeats_rows();
  if (!core_adds_gradient || has_surrogates(plugin)) return;
  const Bench bench = make_bench(plugin, registry);
  FirstStep first(bench);
  for (std::size_t tensor = 0; tensor < bench.job.model().tensors.size(); ++tensor) {
    const TensorInfo& info = bench.job.model().tensors[tensor];
    for (std::int64_t probe = 0; info.trains() && probe < std::min(info.size(), max_probes); ++probe) {
      const std::int64_t i = (info.size() - 1 + probe * probe_stride) % info.size();
      const double gradient = first.gradient(tensor, i);
      // The small step gets past a kink that lies near, and the large one past rounding.
      const auto agrees = [&](double step) {
        return std::abs(first.difference(tensor, i, step) - gradient) <= 1e-5 * std::abs(gradient) + 1e-13 / step;
      };
      // The check of extreme inputs is the one to report a gradient that is not finite.
      if (!std::isfinite(gradient) || agrees(1e-5) || agrees(1e-7)) continue;
      throw RunError(fmt::format(
          "Wrong gradient in a small model: value {} of '{}' has {:.9g}, but finite differences give {:.9g}.", i,
          info.name, gradient, first.difference(tensor, i, 1e-5)));
    }
  }
}

void check_fusion(const Plugin& plugin, const Registry& registry) {
  const Bench bench = make_bench(plugin, registry);
  const auto cpu = open_cpu();
  expect_agreement(train(*cpu, bench, exact_fused), train(*cpu, bench, exact_unfused), exact_fused.tolerance,
                   "Between fused and unfused training, which must agree if its traits are true");
}

void check_gpu_compilation(const Plugin& plugin, const Registry& registry) {
  if (!has_cuda_compiler()) throw Skipped("This Lamina has no CUDA compiler.");
  const Bench bench = make_bench(plugin, registry);
  for (const Variant& variant : {exact_unfused, single_fused}) check_device_code(with(bench.job, variant));
  Job usual = bench.job;
  usual.precision = Precision::bf16;
  check_device_code(usual);
}

void check_gpu_against_cpu(const Plugin& plugin, const Registry& registry, Device* gpu) {
  if (gpu == nullptr) throw Skipped("No GPU is in use.");
  const Bench bench = make_bench(plugin, registry);
  const auto cpu = open_cpu();
  for (const Variant& variant : {exact_unfused, single_fused}) {
    expect_agreement(train(*gpu, bench, variant), train(*cpu, bench, variant), variant.tolerance,
                     fmt::format("Between the GPU and the CPU, {}", variant.name));
  }
}

}  // namespace lamina::conformance
