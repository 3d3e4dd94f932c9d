#include "cuda/plugin_survey.h"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "cuda/codegen/plugin_source.h"
#include "engine/general_pass.h"
#include "model/callback.h"

namespace lamina {
namespace {

struct Recorder {
  PluginSurvey& survey;
  Compilation next;
  std::set<std::string> seen = {};

  void product(const LaminaProduct* p) {
    survey.multiplies = true;
    survey.rounded_values = std::max(survey.rounded_values, rounded_size(p->m, p->k) + rounded_size(p->k, p->n));
  }

  void launch(const LaminaLaunch* call) {
    next.kernel = call->kernel;
    if (seen.insert(cache_key(next)).second) survey.kernels.push_back(next);
  }
};

/// A plugin that nvcc built, or that waits for the GPU, may touch the memory itself.
bool acts_on_its_own(const Layer& layer) {
  return std::string_view(layer.plugin.abi->source_file).ends_with(".cu") || layer.has(LAMINA_TRAIT_NOT_CAPTURABLE);
}

}  // namespace

PluginSurvey::PluginSurvey(const Job& job, const Program& program, int architecture) {
  Recorder recorder{*this, {"", job.precision, architecture}};
  std::array<std::int64_t, 1> nothing{};
  const auto placeholder = [&](int index) { return LaminaView{index < 0 ? nullptr : nothing.data(), 0, 0}; };
  for (const Launch& launch : program.launches) {
    if (launch.kind != Launch::Kind::general_forward && launch.kind != Launch::Kind::general_backward) continue;
    const Stage& stage = program.plan.stages[launch.stage];
    const Layer& layer = job.model().layers[stage.layer];
    if (acts_on_its_own(layer)) {
      // Enough for any product of its input, its output and a matrix between them.
      const std::int64_t wider = std::max(layer.input_width, layer.output_width);
      multiplies = true;
      rounded_values = std::max(rounded_values, 2 * rounded_size(program.plan.rows * stage.members, wider) +
                                                    rounded_size(layer.input_width, layer.output_width));
      continue;
    }
    recorder.next.source = plugin_source(*layer.plugin.abi);
    LaminaPass pass{};
    pass.on_gpu = 1;
    pass.trials = program.plan.trials;
    pass.rows = program.plan.rows;
    pass.total_rows = std::max(pass.rows, program.order_stride);
    pass.context = &recorder;
    pass.product = callback<&Recorder::product>;
    pass.launch = callback<&Recorder::launch>;
    pass.sum_across_ranks = [](void*, LaminaView, std::int64_t) -> LaminaStatus { return nullptr; };
    run_general_pass(job.model(), program.plan, program.layout, stage, launch.kind == Launch::Kind::general_backward,
                     {placeholder, placeholder, placeholder}, pass);
  }
}

}  // namespace lamina
