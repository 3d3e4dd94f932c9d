#include <fmt/core.h>

#include "commands.h"
#include "flags.h"
#include "learner/training.h"
#include "mpi_job.h"
#include "output.h"

namespace lamina {
namespace {

int run_training(const Arguments& arguments) {
  TrainingRequest request{
      .setup = setup_request(arguments, job_ranks()), .makes_folder = true, .resume = arguments.has("--resume")};
  if (arguments.has("--out")) request.out = arguments.text("--out");
  const std::optional<TrainingResult> result = train(std::move(request));
  if (!result) return 0;
  if (arguments.has("--json")) {
    print_json(result->summary);
  } else {
    print(fmt::format("{}\nSaved in {}\n", result->text, result->folder.string()));
  }
  return 0;
}

}  // namespace

Command train_command() {
  std::vector<Flag> flags = config_flags();
  flags.push_back({"--out", "DIR", "The run folder. By default a new one under runs/"});
  flags.push_back({"--resume", "", "Go on with the run in --out. Without --config, that run's own config is used"});
  return {"", "Lamina trains dense neural networks from one YAML file. Without a command, it trains --config.", flags,
          run_training, true};
}

}  // namespace lamina
