#include <filesystem>

#include "commands.h"
#include "single_run.h"
#include "sweep_run.h"
#include "train/run_folder.h"

namespace lamina {
namespace {

int train(const Arguments& given) {
  Arguments arguments = given;
  if (arguments.has("--resume")) {
    if (!arguments.has("--out")) throw InputError("--resume needs the run's folder: add --out DIR.");
    if (!arguments.has("--config")) arguments.add("--config", RunFolder::config_in(arguments.text("--out")).string());
  }
  Setup setup(arguments, true);
  return setup.is_sweep() ? train_sweep(setup, arguments) : train_single(setup, arguments);
}

}  // namespace

Command train_command() {
  std::vector<Flag> flags = config_flags();
  flags.push_back({"--out", "DIR", "The run folder. By default a new one under runs/"});
  flags.push_back({"--resume", "", "Go on with the run in --out. Without --config, that run's own config is used"});
  return {"", "Lamina trains dense neural networks from one YAML file. Without a command, it trains --config.", flags,
          train, true};
}

}  // namespace lamina
