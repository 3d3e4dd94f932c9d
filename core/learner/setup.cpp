#include "learner/setup.h"

#include "base/context.h"
#include "base/log.h"
#include "base/parallel.h"
#include "config/config.h"
#include "config/yaml.h"
#include "data/load.h"
#include "sweep/portfolio.h"
#include "train/job_guess.h"
#include "train/resume.h"
#include "train/starting_weights.h"

namespace lamina {
namespace {

/// A run's `config.yaml` must repeat the run, so the request's libraries become part of the config.
Value given_config(const SetupRequest& request) {
  // Other machines may not see the file, which for a resumed run lies in the run folder.
  Value config;
  if (request.group.leads())
    config = with_settings(request.config ? *request.config : load_yaml(request.config_file), request.settings);
  request.group.share_from_leader(config);
  if (request.plugins.empty()) return config;
  Value plugins = check_config(config).at("plugins");
  for (const std::string& library : request.plugins) {
    plugins.push_back(library);
    plugins.items().back().location = {option_name("plugin") + " " + library};
  }
  config.set("plugins", std::move(plugins));
  return config;
}

}  // namespace

Setup::Setup(const SetupRequest& request)
    : group(request.group),
      device(request.device),
      given(with_portfolio(with_effort_of_starting_weights(given_config(request)))),
      config(check_config(given)),
      registry(plugin_libraries(config)),
      needs_(data_needs(registry, config)) {
  needs_.tables = request.tables;
  const auto gpu_bytes = [&] { return device.get().id() == "cpu" ? 0 : device.get().total_bytes(); };
  if (const Value memory = budget_for_gpu(config.at("data"), needs_, gpu_bytes); !memory.is_null()) {
    for (Value* tree : {&given, &config}) tree->find("data")->set("memory", memory);
  }
}

Dataset Setup::load_data(const Value& saved, bool compiles_ahead) {
  if (!saved.is_null() && saved.find("search") != nullptr) {
    throw InputError(saved.location, "Cannot resume as a single run, since this is a sweep.");
  }
  saved.is_null() ? add_starting_needs(config, needs_) : keep_saved_choices(saved, config, needs_);
  // A resumed run's automatic model has been pinned, and the data must suit that one.
  const DataNeeds of_config = data_needs(registry, config);
  needs_.category_indices = of_config.category_indices;
  needs_.is_automatic_model = of_config.is_automatic_model;
  // With fewer threads the reader needs them all, and the kernels of a wrong guess would take long to finish.
  constexpr int least_threads = 4;
  if (!compiles_ahead || thread_count() < least_threads || !saved.is_null() || group.ranks != nullptr ||
      !device.could_be_gpu())
    return lamina::load_data(config.at("data"), needs_);
  std::future<void> guessing = std::async(std::launch::async, in_this_context([this] { start_compiling(); }));
  Dataset data = lamina::load_data(config.at("data"), needs_);
  // Unlike `get`, this drops the guess's error. A file that is sorted by class gives one, and any error that matters
  // arises from the whole data too.
  guessing.wait();
  return data;
}

void Setup::start_compiling() {
  const std::optional<JobGuess> guess = guess_job(registry, config, needs_, [this] {
    return device.gpu() != nullptr ? device.gpu()->preferred_precision() : Precision::fp32;
  });
  if (!guess || device.gpu() == nullptr) return;
  compiling_ = std::async(std::launch::async, in_this_context([gpu = device.gpu(), guess] {
                            gpu->compile_kernels(guess->job, guess->validation_rows);
                          }));
}

Recipe Setup::make_recipe(const Dataset& data) {
  Recipe recipe = lamina::make_recipe(registry, config, data, device.get().preferred_precision());
  if (group.ranks == nullptr) return recipe;
  const double is_cpu = device.get().id() == "cpu" ? 1 : 0;
  if (group.ranks->agree(is_cpu) != is_cpu) {
    throw InputError("One run cannot train on both CPUs and GPUs, and rank 0 has the other kind. Set " +
                     option_name("device") + ".");
  }
  recipe.job.ranks = group.ranks;
  return recipe;
}

std::unique_ptr<Study> Setup::make_study(const Value& saved) {
  // Only rank 0 has the checkpoint.
  Value is_old = is_begun_by_1_0(saved);
  group.share_from_leader(is_old);
  needs_.is_begun_by_1_0 = is_old.boolean();
  return std::make_unique<Study>(
      registry, given, [this] { return device.get().preferred_precision(); }, needs_);
}

Value Setup::agree_on_identity(Value identity) const {
  if (group.ranks == nullptr) return identity;
  identity.find("machine")->set("ranks", group.size());
  Value leaders = identity;
  group.share_from_leader(leaders);
  check_same_as_leader(leaders, identity);
  // No rank goes on, and none writes, before all have passed.
  group.ranks->agree(0);
  return identity;
}

}  // namespace lamina
