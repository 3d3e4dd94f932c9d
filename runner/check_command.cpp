#include <fmt/core.h>

#include "commands.h"
#include "cuda/cuda_device.h"
#include "flags.h"
#include "output.h"
#include "report/graph.h"
#include "report/leaderboard.h"
#include "report/tables.h"
#include "train/resume.h"
#include "train/starting_weights.h"

namespace lamina {
namespace {

Value layer_list(const Model& model) {
  Value layers = Value::list();
  for (const Layer& layer : model.layers) {
    Value sources = Value::list();
    for (const int source : layer.sources())
      sources.push_back(source == input_layer ? "input" : model.layers[source].name);
    layers.push_back(Value::map({{"name", layer.name},
                                 {"type", layer.plugin.spec.type},
                                 {"from", std::move(sources)},
                                 {"inputs", layer.input_width},
                                 {"outputs", layer.output_width},
                                 {"parameters", parameter_count(model, layer)},
                                 {"frozen", layer.frozen}}));
  }
  return layers;
}

std::string plan_text(const Device& device, const Explanation& plan) {
  std::string text = fmt::format("Path on {}: {} ({})\n", device.id(), plan.path, plan.reason);
  for (const std::string& stage : plan.stages) text += "  " + stage + "\n";
  return text + fmt::format("Memory: {} of {} free\n", bytes_text(plan.bytes), bytes_text(device.free_bytes()));
}

/// What a GPU would make of a job that is being checked on the CPU.
struct GpuPreview {
  GpuPreview(const Setup& setup, const Device& device, Job job, const Dataset& data) {
    if (setup.config.at("train").at("precision").text() == "auto") job.precision = Precision::bf16;
    precision = precision_name(job.precision);
    if (device.id() == "cpu") plan = preview_on_gpu(job, *data.train.samples, data.validation.samples.get());
  }

  std::string text() const {
    if (!plan) return "";
    return fmt::format("Path on an H100, in {}: {} ({}), with {} of memory\n", precision, plan->path, plan->reason,
                       bytes_text(plan->bytes));
  }

  Value record() const {
    if (!plan) return {};
    return Value::map({{"precision", precision},
                       {"path", plan->path},
                       {"reason", plan->reason},
                       {"stages", value_list(plan->stages)},
                       {"bytes", plan->bytes}});
  }

  std::string precision;
  std::optional<Explanation> plan;
};

int check(const Arguments& arguments) {
  Setup setup(setup_request(arguments));
  const std::unique_ptr<Study> study = setup.is_sweep() ? setup.make_study() : nullptr;
  const Dataset data = study ? *study->sample().data : setup.load_data();
  const Recipe recipe = study ? study->sample().recipe : setup.make_recipe(data);
  read_starting_weights(recipe, data.preprocessing);
  const Device& device = setup.device.get();
  const Explanation plan = device.explain(recipe.job, *data.train.samples, data.validation.samples.get());
  const GpuPreview preview(setup, device, recipe.job, data);

  if (arguments.has("--json")) {
    print_json(Value::map({{"device", device.id()},
                           {"precision", precision_name(recipe.job.precision)},
                           {"rows", row_counts(data)},
                           {"columns", data.columns},
                           {"layers", layer_list(recipe.model())},
                           {"parameters", recipe.model().parameter_count()},
                           {"path", plan.path},
                           {"reason", plan.reason},
                           {"stages", value_list(plan.stages)},
                           {"bytes", plan.bytes},
                           {"free_bytes", device.free_bytes()},
                           {"gpu_preview", preview.record()},
                           {"config", study ? study->config() : recipe.config}}));
  } else {
    if (study) print(fmt::format("A sweep of {}. One model of its space follows.\n\n", sweep_text(*study)));
    print(fmt::format("{}\n{}Parameters: {}\n\n{}\n{}", describe(data),
                      table_text(with_graph(layer_table(recipe.model()), recipe.model())),
                      count_text(recipe.model().parameter_count()), table_text(training_rows(recipe)),
                      plan_text(device, plan) + preview.text()));
  }
  if (plan.bytes > device.free_bytes()) {
    throw RunError(fmt::format("The job needs {} bytes on {}, and {} are free.", count_text(plan.bytes), device.id(),
                               count_text(device.free_bytes())));
  }
  return 0;
}

}  // namespace

Command check_command() {
  return {"check", "Check a config and its data, and show the columns, layers, memory and fusion", config_flags(),
          check};
}

}  // namespace lamina
