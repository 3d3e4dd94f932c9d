#include "learner/training.h"

#include <fmt/core.h>

#include <future>

#include "base/context.h"
#include "base/files.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "config/config.h"
#include "config/yaml.h"
#include "learner/run.h"
#include "table/file_bytes.h"
#include "train/resume.h"

namespace lamina {
namespace {

/// Rank 0 reads the checkpoint, and the other ranks of `group` have no `folder`. Null where nothing was saved.
std::unique_ptr<Checkpoint> open_checkpoint(const RunFolder* folder, const RankGroup& group) {
  Value name;
  if (folder != nullptr && std::filesystem::exists(folder->checkpoint())) {
    name = folder->checkpoint().string();
  } else if (folder != nullptr) {
    notice("Nothing was saved in '" + folder->path().string() + "' yet, so the run starts afresh.");
  }
  group.share_from_leader(name);
  if (name.is_null()) return nullptr;
  std::string bytes = group.leads() ? read_file(name.text()) : "";
  group.share_from_leader(bytes);
  return std::make_unique<Checkpoint>(TensorFile(Location{name.text()}, std::move(bytes)));
}

/// Adds the key of each path under `value` that leads nowhere, and that the error is about.
void find_absent_paths(const Value& value, const std::string& key, std::string_view error,
                       std::vector<std::string>& keys) {
  std::error_code absent;
  if (value.is_map()) {
    for (const Value::Entry& entry : value.entries())
      find_absent_paths(entry.value, key + "." + entry.key, error, keys);
  } else if (value.is_list()) {
    for (const Value& item : value.items()) find_absent_paths(item, key, error, keys);
  } else if (value.is_text() && value.text().starts_with('/') && error.find(value.text()) != std::string_view::npos &&
             !std::filesystem::exists(tables::file_behind(value.text()), absent)) {
    keys.push_back(key);
  }
}

/// A run's own config has absolute paths, which a move of the project breaks.
std::string advice_on_moved_files(const SetupRequest& setup, std::string_view error) {
  std::vector<std::string> keys;
  if (std::error_code absent; !std::filesystem::is_regular_file(setup.config_file, absent)) return "";
  const Value config = with_settings(load_yaml(setup.config_file), setup.settings);
  for (const char* section : {"data", "plugins"}) {
    if (const Value* value = config.find(section)) find_absent_paths(*value, section, error, keys);
  }
  if (keys.empty()) return "";
  return fmt::format(" If it has moved, the run goes on with {} {}=NEW_PATH.", option_name("set"), keys.front());
}

/// Takes a run from its files to its result, and times each stage.
class LifeCycle {
 public:
  explicit LifeCycle(const TrainingRequest& request) : request_(request), setup_(request.setup) {}

  std::optional<TrainingResult> run() {
    prepare();
    if (!setup_.group.leads()) {
      run_->follow();
      return std::nullopt;
    }
    train();
    return finish();
  }

 private:
  void prepare() {
    if (request_.out && setup_.group.leads()) folder_.emplace(*request_.out, request_.resume);
    std::unique_ptr<Checkpoint> checkpoint;
    // The other ranks of a sweep get each state along with their work.
    if (request_.resume)
      checkpoint = open_checkpoint(folder_ ? &*folder_ : nullptr, setup_.is_sweep() ? RankGroup() : setup_.group);
    const Value saved = checkpoint ? checkpoint->about() : Value();
    run_ = setup_.is_sweep() ? read_sweep_run(setup_, saved) : read_single_run(setup_, saved);
    end_stage("read");
    stop_if_cancelled();
    identity_ = run_->prepare(checkpoint.get());
    // A run that release 1.0.0 began reads its data as that release did, however often it is resumed.
    if (is_begun_by_1_0(saved)) identity_.set("window_version", 1);
    if (checkpoint) timing_.set("earlier", saved.at("seconds").number());
  }

  void train() {
    // A new folder is made only once all input has proved valid.
    if (!folder_ && request_.makes_folder) folder_.emplace(RunFolder::create_new(request_.setup.config_file), false);
    if (folder_) {
      folder_->write_config(run_->config());
      run_->open_logs(*folder_);
    }
    end_stage("prepare");
    current_context().observer().on_unsaved_work(folder_.has_value());
    if (run_->train([this] { save_checkpoint(); })) return end_stage("train");
    save_checkpoint();
    if (!folder_) throw Cancelled(fmt::format("Interrupted {}.", run_->position()));
    throw Cancelled(fmt::format("Interrupted {}, and saved. To go on: {} {} {}", run_->position(),
                                option_name("resume"), option_name("out"), folder_->path().string()));
  }

  TrainingResult finish() {
    ModelFile model = run_->finish();
    // Syncing takes as long as the metrics do, so the two run side by side.
    std::future<void> saving = std::async(std::launch::async, in_this_context([&] { save_results(model); }));
    Value& summary = run_->summarise();
    saving.get();
    end_stage("finish");

    const std::filesystem::path folder = folder_ ? folder_->path() : "";
    summary.set("timing", timing_);
    summary.set("seconds", seconds_so_far());
    summary.set("ranks", setup_.group.size());
    summary.set("folder", folder_ ? std::filesystem::absolute(folder).lexically_normal().string() : Value());
    auto [page, text] = run_->describe();
    if (folder_) {
      write_file(folder_->report(), page);
      write_file(folder_->summary(), to_json(summary, 2) + "\n");
    }
    return {std::move(model), std::move(summary), std::move(page), std::move(text), folder};
  }

  void save_checkpoint() {
    if (!folder_) return;
    Value about = identity_;
    about.set("seconds", seconds_so_far());
    run_->save_checkpoint(*folder_, std::move(about));
  }

  void save_results(const ModelFile& model) {
    if (!folder_) return;
    save_checkpoint();
    save_model(folder_->model(), model);
    run_->save_results(*folder_);
    current_context().observer().on_unsaved_work(false);
  }

  void end_stage(const char* name) { timing_.set(name, stage_clock_.lap()); }
  /// Counts the time of the processes that worked on this run before.
  double seconds_so_far() const { return timing_.at("earlier").number() + clock_.seconds(); }

  const TrainingRequest& request_;
  Setup setup_;
  Stopwatch clock_;
  Stopwatch stage_clock_;
  Value timing_ = Value::map({{"earlier", 0.0}});
  std::optional<RunFolder> folder_;
  std::unique_ptr<Run> run_;
  Value identity_;
};

}  // namespace

std::optional<TrainingResult> train(TrainingRequest request) {
  SetupRequest& setup = request.setup;
  if (request.resume && !request.out) {
    throw InputError(fmt::format("{} needs the run's folder: add {} DIR.", option_name("resume"), option_name("out")));
  }
  if (request.resume && !setup.config && setup.config_file.empty())
    setup.config_file = RunFolder::config_in(*request.out);
  try {
    return LifeCycle(request).run();
  } catch (const InputError& error) {
    if (!request.resume || setup.config || !setup.group.leads()) throw;
    throw InputError(error.what() + advice_on_moved_files(setup, error.what()));
  }
}

}  // namespace lamina
