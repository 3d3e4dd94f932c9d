#include "train/job_guess.h"

#include "base/context.h"
#include "data/load.h"

namespace lamina {

std::optional<JobGuess> guess_job(const Registry& registry, const Value& config, const DataNeeds& needs,
                                  const std::function<Precision()>& automatic_precision) {
  // A thread pool serves one caller at a time, and the reader of the whole table needs it.
  Context aside(nullptr, 1);
  const ContextScope scope(aside);
  const std::optional<Dataset> data = load_first_rows(config.at("data"), needs);
  if (!data) return std::nullopt;
  return JobGuess{make_recipe(registry, config, *data, automatic_precision()).job, data->validation.expected_count()};
}

}  // namespace lamina
