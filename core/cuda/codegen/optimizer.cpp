#include "cuda/codegen/optimizer.h"

#include <fmt/core.h>

#include "cuda/codegen/instance.h"
#include "cuda/codegen/plugin_source.h"
#include "plan/plan.h"

namespace lamina {

std::string optimizer_source(const Job& job, bool training) {
  // The declaration hides that of declare.h, so that the options stay doubles whatever the run's precision.
  const std::string plugin =
      training ? fmt::format("template <class T> T lamina_option_type(T);\n{}\nusing Chosen = {};",
                             plugin_source(*job.optimizer().plugin.abi), job.optimizer().plugin.spec.type)
               : "struct Chosen {\n  double lr;\n  template <class T> auto update(double) const { return [](auto&&...) "
                 "{}; }\n};";
  return fmt::format(R"(namespace optimizer_plugin {{
{plugin}
}}
namespace lamina::job {{
using Optimizer = optimizer_plugin::Chosen;
inline constexpr int groups = {groups};
inline constexpr bool averages = {averages};
}}
)",
                     fmt::arg("plugin", plugin), fmt::arg("groups", training ? job.optimizer().groups.size() : 1),
                     fmt::arg("averages", training && job.averages()));
}

std::string step_rules_source(const Job& job) {
  const LaminaPlugin& abi = *job.optimizer().plugin.abi;
  std::vector<std::string> settings;
  int count = 0;
  for (int i = 0; i < abi.option_count; ++i) {
    const int type = abi.options[i]->type;
    const std::string value =
        type == LAMINA_OPTION_PAIR ? fmt::format("{{numbers[{}], numbers[{}]}}", count, count + 1)
        : type == LAMINA_OPTION_REAL
            ? fmt::format("numbers[{}]", count)
            : fmt::format("decltype(job::Optimizer::{})(int(numbers[{}]))", abi.options[i]->name, count);
    settings.push_back(fmt::format(".{} = {}", abi.options[i]->name, value));
    count += type == LAMINA_OPTION_PAIR ? 2 : 1;
  }
  return fmt::format(R"({headers}{optimizer}#line 1 "generated.cu"
namespace lamina {{ using Real = LAMINA_REAL; }}
#include "cuda/kernels/step_rule.cuh"
namespace lamina {{
static_assert(sizeof(StepRule) <= {bytes});
extern "C" __global__ void step_rules(const StepRuleTables tables) {{
  fill_step_rules<{count}>(tables, [](const double* numbers) {{ return job::Optimizer{{{settings}}}; }});
}}
}}
)",
                     fmt::arg("headers", sdk_includes()), fmt::arg("optimizer", optimizer_source(job, true)),
                     fmt::arg("bytes", step_rule_bytes(job)), fmt::arg("count", count),
                     fmt::arg("settings", joined(settings)));
}

std::vector<double> step_rule_settings(const Job& job) {
  std::vector<double> settings;
  for (const Trial& trial : job.trials) {
    settings.insert(settings.end(), {trial.clip_norm, trial.ema.value_or(0)});
    for (const Optimizer::Group& group : trial.optimizer->groups) {
      settings.push_back(group.lr_scale);
      settings.insert(settings.end(), group.numbers.begin(), group.numbers.end());
    }
  }
  return settings;
}

std::int64_t step_rule_bytes(const Job& job) {
  const Optimizer& optimizer = job.optimizer();
  return round_up(std::ssize(optimizer.groups) * optimizer.plugin.abi->formula_bytes, 16) + 2 * sizeof(double);
}

}  // namespace lamina
