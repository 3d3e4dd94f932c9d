#pragma once

// What an optimizer's plugin works out once for each step and trial. A small kernel fills a table of these ahead of the
// steps, in double, so that the kernels which update the weights only load them. Generated code defines Real, and in
// `job` the Optimizer, its `groups` and whether it `averages`.

#include <lamina/optimizer.h>

#include "cuda/kernels/run.h"
#include "engine/portable/update.h"

namespace lamina {

using GroupFormulas = decltype(detail::formulas_of<Real>(job::Optimizer{}, 0, 0, 1));

struct alignas(16) StepRule {
  Array<GroupFormulas, job::groups> groups;
  Real clip_norm;
  Real average_gain;
};

/// A weight has the optimizer's own values, and then its moving average.
inline constexpr int optimizer_states = detail::state_count<job::Optimizer>();
inline constexpr int weight_states = optimizer_states + job::averages;

/// `make(numbers)` gives the plugin's struct from a group's `Numbers` option values.
template <int Numbers, class Make> LAMINA_INLINE void fill_step_rules(const StepRuleTables& tables, Make make) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= Index{tables.steps} * tables.trials) return;
  const Index step = tables.first_step + i / tables.trials;
  const double* settings = tables.settings + i % tables.trials * (2 + job::groups * (1 + Numbers));
  StepRule& rule = static_cast<StepRule*>(tables.rules)[i];
  rule.clip_norm = Real(settings[0]);
  rule.average_gain = Real(average_gain(settings[1], step));
#pragma unroll 1
  for (int group = 0; group < job::groups; ++group) {
    const double* own = settings + 2 + group * (1 + Numbers);
    const GroupFormulas formulas = detail::formulas_of<Real>(make(own + 1), tables.rates[2 * i] * own[0],
                                                             tables.rates[2 * i + 1], double(step + 1));
    // A lambda cannot be assigned.
    memcpy(&rule.groups[group], &formulas, sizeof formulas);
  }
}

}  // namespace lamina
