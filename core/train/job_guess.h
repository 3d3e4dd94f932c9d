#pragma once

#include <functional>
#include <optional>

#include "train/recipe.h"

namespace lamina {

struct JobGuess {
  Job job;
  std::int64_t validation_rows = 0;
};

/// The job that a config will likely give, judging by the size and the first rows of a large table. It gives nothing
/// for other data. It says nothing and uses one thread, so it can run while the whole table is read.
std::optional<JobGuess> guess_job(const Registry& registry, const Value& config, const DataNeeds& needs,
                                  const std::function<Precision()>& automatic_precision);

}  // namespace lamina
