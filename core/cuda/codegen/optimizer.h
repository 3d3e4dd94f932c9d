#pragma once

// Joins an optimizer's plugin to kernels/step_rule.cuh.

#include <string>
#include <vector>

#include "plan/job.h"

namespace lamina {

/// The plugin's source, and what the skeletons need to know of it. Without `training`, it is one that does nothing.
std::string optimizer_source(const Job& job, bool training);

/// The whole source of the kernel `step_rules`, which does not depend on the model.
std::string step_rules_source(const Job& job);

/// The job's numbers in the layout of `StepRuleTables::settings`.
std::vector<double> step_rule_settings(const Job& job);

/// An upper bound on the size of the job's StepRule.
std::int64_t step_rule_bytes(const Job& job);

}  // namespace lamina
