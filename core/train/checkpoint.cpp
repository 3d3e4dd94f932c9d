#include "train/checkpoint.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace lamina {
namespace {

constexpr const char* format_name = "lamina-checkpoint";
constexpr int format_version = 1;

// In the order of their enums.
constexpr std::array<std::string_view, 3> weight_slot_names = {"weights", "best_weights", "average"};
constexpr std::array<std::string_view, 4> status_names = {"running", "finished", "stopped_early", "diverged"};

constexpr std::int64_t history_columns = 3;

std::string key_of(std::size_t trial, std::string_view part) { return fmt::format("trials.{}.{}", trial, part); }

std::string name_of(Slot slot, const Trial& trial) {
  const std::size_t index = static_cast<int>(slot);
  return slot < Slot::first_state ? std::string(weight_slot_names[index])
                                  : trial.optimizer->state_names.at(index - weight_slot_names.size());
}

Slot slot_named(const Value& name, const Trial& trial) {
  std::vector<Slot> slots = training_slots(trial);
  slots.push_back(Slot::best_weights);
  const auto found = std::ranges::find(slots, name.text(), [&](Slot slot) { return name_of(slot, trial); });
  if (found != slots.end()) return *found;
  throw InputError(name.location,
                   fmt::format("The file is damaged: it holds '{}', the state of another optimizer.", name.text()));
}

template <class Enum> Enum named(std::span<const std::string_view> names, const Value& name) {
  const auto found = std::ranges::find(names, name.text());
  if (found == names.end())
    throw InputError(name.location, fmt::format("The file is damaged: '{}' is unknown.", name.text()));
  return static_cast<Enum>(found - names.begin());
}

bool is_monitored(const TrialProgress& progress) {
  return std::ranges::any_of(progress.history, [](const EpochRecord& epoch) { return !std::isnan(epoch.monitored); });
}

Value record_of(const TrialState& state, const Trial& trial) {
  Value slots = Value::list();
  for (const auto& [slot, values] : state.slots) slots.push_back(name_of(slot, trial));
  const TrialProgress& progress = state.progress;
  return Value::map({{"status", std::string(status_names[static_cast<int>(progress.status)])},
                     {"steps", progress.steps},
                     {"epochs", progress.epochs()},
                     {"best_epoch", progress.best_epoch},
                     {"slots", slots},
                     {"is_monitored", is_monitored(progress)}});
}

TrialProgress read_progress(const TensorFile& file, std::size_t trial, const Value& record) {
  TrialProgress progress{named<TrialStatus>(status_names, record.at("status")), record.at("steps").integer(),
                         record.at("best_epoch").integer(), file.values(key_of(trial, "loss_sum"), {1}).front()};
  const std::vector<double> table =
      file.values(key_of(trial, "history"), {record.at("epochs").integer(), history_columns});
  for (std::size_t i = 0; i < table.size(); i += history_columns)
    progress.history.push_back({table[i], table[i + 1], table[i + 2]});
  if (const Value* monitors = record.find("is_monitored"); monitors != nullptr && monitors->boolean()) {
    const std::vector<double> values = file.values(key_of(trial, "monitored"), {progress.epochs()});
    for (std::size_t i = 0; i < values.size(); ++i) progress.history[i].monitored = values[i];
  }
  if (progress.steps < progress.epochs() || progress.best_epoch < 0 || progress.best_epoch > progress.epochs()) {
    throw InputError(file.place(), "The file is damaged: its steps and epochs do not agree.");
  }
  return progress;
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const Value& about, const Job& job,
                     std::span<const TrialState* const> states, std::span<const double> table) {
  TensorWriter writer;
  Value records = Value::list();
  std::vector<std::vector<double>> histories(states.size()), monitored(states.size());
  for (std::size_t trial = 0; trial < states.size(); ++trial) {
    const TrialProgress& progress = states[trial]->progress;
    records.push_back(record_of(*states[trial], job.trials[trial]));
    for (const EpochRecord& epoch : progress.history) {
      histories[trial].insert(histories[trial].end(), {epoch.train_loss, epoch.validation_loss, epoch.lr});
      monitored[trial].push_back(epoch.monitored);
    }
    if (is_monitored(progress)) writer.add(key_of(trial, "monitored"), {progress.epochs()}, monitored[trial], true);
    writer.add(key_of(trial, "history"), {progress.epochs(), history_columns}, histories[trial], true);
    writer.add(key_of(trial, "loss_sum"), {1}, std::span(&progress.loss_sum, 1), true);
    const std::vector<TensorInfo>& tensors = job.trials[trial].model->tensors;
    for (const auto& [slot, values] : states[trial]->slots) {
      for (std::size_t t = 0; t < tensors.size(); ++t) {
        writer.add(key_of(trial, name_of(slot, job.trials[trial]) + "." + tensors[t].name), tensors[t].shape, values[t],
                   job.precision == Precision::fp64);
      }
    }
  }
  if (!table.empty()) writer.add("table", {std::ssize(table)}, table, true);
  writer.set_metadata("format", format_name);
  writer.set_metadata("format_version", std::to_string(format_version));
  writer.set_metadata("about", to_json(about));
  writer.set_metadata("trials", to_json(records));
  writer.save(path, true);
}

Checkpoint::Checkpoint(TensorFile file) : file_(std::move(file)) {
  // The version comes first, since a later format may compute its checksum differently.
  file_.require_format(format_name, format_version);
  file_.require_checksum();
}

std::vector<TrialState> Checkpoint::states(const Job& job) const {
  const Value records = file_.json("trials");
  if (records.items().size() != job.trials.size()) {
    throw InputError(place(), fmt::format("The checkpoint holds {} trials, and the run has {}.", records.items().size(),
                                          job.trials.size()));
  }
  std::vector<TrialState> states(job.trials.size());
  for (std::size_t trial = 0; trial < states.size(); ++trial) {
    const Value& record = records.items()[trial];
    states[trial].progress = read_progress(file_, trial, record);
    for (const Value& name : record.at("slots").items()) {
      const Slot slot = slot_named(name, job.trials[trial]);
      Weights& values = states[trial].slots[slot];
      for (const TensorInfo& tensor : job.trials[trial].model->tensors) {
        values.push_back(file_.values(key_of(trial, name.text() + "." + tensor.name), tensor.shape));
      }
    }
  }
  return states;
}

}  // namespace lamina
