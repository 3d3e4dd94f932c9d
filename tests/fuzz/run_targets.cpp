// Configs and the files of a run folder, from their bytes to the work that a command does with them.

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "audio/sound_kind.h"
#include "base/checksum.h"
#include "config/config.h"
#include "config/yaml.h"
#include "data/load.h"
#include "export/export.h"
#include "harness.h"
#include "prepare/data_options.h"
#include "prepare/scoring.h"
#include "series/forecast.h"
#include "series/series_kind.h"
#include "sweep/ensemble.h"
#include "sweep/sampler.h"
#include "sweep/search_file.h"
#include "sweep/trials_table.h"
#include "table/csv/writer.h"
#include "train/resume.h"
#include "train/starting_weights.h"
#include "train/state_check.h"

namespace lamina::fuzz {
namespace {

void write_as_csv(std::span<const OutputColumn> columns) {
  CsvWriter csv(false);
  write_header(csv, columns);
  write_rows(csv, columns);
}

/// A config may ask for any amount of work, so only small jobs are run.
constexpr std::int64_t small_job_bytes = 1 << 20;

Precision automatic() { return Precision::fp32; }

/// The run of a config, up to its first step.
struct Run {
  explicit Run(const Value& given)
      : config(check_config(given)),
        data(load_data(config.at("data"), data_needs(registry(), config))),
        recipe(make_recipe(registry(), config, data, automatic())) {}

  Value config;
  Dataset data;
  Recipe recipe;
};

/// Whatever files a config names, it is given the sample table. Returns false where it might still reach others.
bool confine(Value& config) {
  if (Value* data = config.find("data")) for_each_data_path(*data, [](Value& path) { path = sample("table.csv"); });
  return to_json(config).find("init_from") == std::string::npos;
}

/// One trial's config. A Study would try hundreds, and take most of the time.
Value trial_of(Value given) {
  Value section = check_config(given).at("sweep");
  const SweepSettings settings = read_settings(section, 0);
  given.erase("sweep");
  const bool is_grid = settings.method == SweepSettings::Method::grid;
  return config_at(given, settings.space,
                   is_grid ? grid_point(settings.space, settings.trials - 1) : random_point(settings.space, 0, 0));
}

void predict(const TrainedModel& member, bool fp64) {
  const auto& [model, weights, preprocessing, ensemble_weight, forecast_errors] = member;
  const Job job{.trials = {{model}}, .precision = fp64 ? Precision::fp64 : Precision::fp32};
  const auto predictor = cpu().make_predictor(job, {&weights, 1});
  const auto decoded = [&](const Samples& samples) {
    const Predictions predictions = predictor->predict(samples, 0, samples.count);
    return decode_outputs({predictions.outputs, member.model->outputs_per_target}, samples, member.preprocessing);
  };
  const int lags = series::window_of(preprocessing) ? series::window_of(preprocessing)->lags : 0;
  for (const bool labelled : {false, true}) {
    InputFile file({.files = sample("table.csv"), .labelled = labelled, .lags = lags}, preprocessing);
    const Part part = file.encode(preprocessing, fp64);
    const std::vector<double> outputs = decoded(*part.samples);
    if (!std::ranges::all_of(outputs, [](double value) { return std::isfinite(value); })) return;
    const std::vector<double> losses(labelled ? part.count() : 0);
    write_as_csv(file.results(part, outputs, model->outputs_per_target, losses, preprocessing));
    if (!labelled) continue;
    decoded_metrics(outputs, model->outputs_per_target, part, preprocessing);
    baseline_metrics(part, preprocessing);
  }
  if (!series::window_of(preprocessing)) return;
  InputFile file({.files = sample("table.csv"), .lags = lags}, preprocessing);
  try {
    write_as_csv(series::forecast_table(file, {{&preprocessing, decoded}}, model->outputs_per_target, 3, fp64));
  } catch (const RunError& error) {
    // Even a valid model file may hold weights whose forecast overflows.
    if (!std::string_view(error.what()).starts_with("The forecast grows without bound")) throw;
  }
}

const Run& single_run() {
  static const Run run(load_yaml(sample("single.yaml")));
  return run;
}

void start_from(const std::string& path) {
  Recipe recipe = single_run().recipe;
  recipe.config.find("train")->set("init_from", path);
  DataNeeds needs;
  add_starting_needs(recipe.config, needs);
  read_starting_weights(recipe, needs.inherited ? load_data(recipe.config.at("data"), needs).preprocessing
                                                : single_run().data.preprocessing);
}

void resume_single(const Checkpoint& checkpoint) {
  const auto& [config, data, recipe] = single_run();
  const Value about = checkpoint.about();
  Value checked = config;
  DataNeeds needs;
  keep_saved_choices(about, checked, needs);
  check_same_run(about, run_identity(config, recipe.config, data, registry(), cpu()), checkpoint.place());
  const std::vector<TrialState> states = checkpoint.states(recipe.job);
  check_lone_state(states.front(), recipe, data, checkpoint.place());
  announce_resume(about, recipe, states.front().progress);
  Trainer trainer(cpu(), {recipe}, data, states);
  while (trainer.advance(recipe.epochs, 1)) continue;
  if (trainer.progress(0).status == TrialStatus::diverged) trainer.explain_divergence();
  trainer.result(0);
}

void resume_sweep(const Checkpoint& checkpoint) {
  static Study study(registry(), load_yaml(sample("sweep.yaml")), automatic);
  static const Value identity = sweep_identity(study, registry(), cpu());
  SearchState state(study.settings());
  load_search(checkpoint, identity, study, state);
  state.fits_done(study.settings());
  TrialsTable table(put("trials.csv", ""), study);
  table.update(state.records);
  Search(study, cpu(), state, nullptr).run([](const auto&, std::int64_t) { return true; });
  table.update(state.records);
  const std::vector<KeptFit> members = choose_members(state.kept_fits, state.records, study.settings());
  if (!members.empty()) model_file_of(cpu(), members);
}

/// Corrects the checksum, which would otherwise make the reader refuse every mutated file.
std::string with_valid_checksum(std::string bytes) {
  constexpr std::string_view key = R"("checksum":")";
  constexpr std::size_t digits = 16;
  const std::size_t at = bytes.find(key);
  if (at == std::string::npos || at + key.size() + digits > bytes.size()) return bytes;
  const std::uint64_t sum = checksum(std::string_view(bytes).substr(at + key.size() + digits));
  return bytes.replace(at + key.size(), digits, fmt::format("{:016x}", sum));
}

}  // namespace

/// A comment `#set KEY=VALUE` stands for a --set.
void try_config(std::string_view bytes) {
  std::vector<std::string> settings;
  std::istringstream lines{std::string(bytes)};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("#set ")) settings.push_back(line.substr(5));
  }
  Value given = with_settings(load_yaml(put("config.yaml", bytes)), settings);
  if (!confine(given)) return;
  if (const Value* sweep = given.find("sweep"); sweep != nullptr && !sweep->is_null()) given = trial_of(given);

  const Run run(given);
  const std::string written = to_yaml(run.recipe.config);
  require(accepts([&] { require(parse_yaml(written, "written") == run.recipe.config, "this is kept: " + written); }),
          "this reads: " + written);
  if (cpu().explain(run.recipe.job, *run.data.train.samples, nullptr).bytes > small_job_bytes) return;
  if (run.config.at("pretrain").is_null()) Trainer(cpu(), {run.recipe}, run.data).advance(1, 0);
}

void try_model(std::string_view bytes) {
  const std::string path = put("model.safetensors", bytes);
  accepts([&] { start_from(path); });
  const ModelFile file = load_model(path, registry());
  accepts([&] { to_onnx(export_graph(file)); });
  for (const TrainedModel& member : file.members) {
    if (!audio::settings_of(member.preprocessing)) predict(member, file.fp64);
  }
}

void try_checkpoint(std::string_view bytes) {
  const Checkpoint checkpoint(put("checkpoint.safetensors", with_valid_checksum(std::string(bytes))));
  checkpoint.about().find("search") != nullptr ? resume_sweep(checkpoint) : resume_single(checkpoint);
}

}  // namespace lamina::fuzz
