#include "report/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/log.h"
#include "base/options.h"
#include "config/yaml.h"
#include "report/leaderboard.h"
#include "report/summary.h"
#include "report/tables.h"
#include "train/run_folder.h"

namespace lamina {
namespace {

/// A change in any of these changes which rows are held out, or what their metrics mean.
constexpr const char* scoring_keys[] = {"data.train",      "data.validation", "data.test",      "data.target",
                                        "data.split_seed", "data.group",      "data.time",      "data.positive",
                                        "data.task",       "data.missing",    "data.label_map", "data.window.horizon",
                                        "data.audio",      "sweep.folds"};

/// The keys of a summary that are shown beside the metrics.
constexpr const char* summary_keys[] = {"positive", "threshold", "parameters", "epochs", "seconds"};

struct StoredRun {
  Value summary, config;
};

StoredRun read_run(const std::filesystem::path& folder) {
  const std::filesystem::path file = RunFolder::summary_in(folder);
  if (std::error_code absent; !std::filesystem::is_regular_file(file, absent))
    throw InputError({folder.string()}, "This is not the folder of a run that has finished: it holds no summary.json.");
  Value summary = parse_json(read_file(file), file.string());
  if (const std::int64_t version = summary.at("format_version").integer(); version > summary_version) {
    throw InputError(
        {file.string()},
        fmt::format("It has format version {}, and this Lamina reads up to version {}. Use a newer Lamina.", version,
                    summary_version));
  }
  return {std::move(summary), load_yaml(RunFolder::config_in(folder))};
}

/// Adds the innermost keys at which the values are not all equal. A value is null where its run lacks the key.
void add_differences(const std::vector<Value>& values, const std::string& key, Value& found) {
  if (std::ranges::count(values, values.front()) == std::ssize(values)) return;
  const auto type_of = [](const Value& map) { return map.find("type") != nullptr ? map.at("type") : Value(); };
  const Value& first = *std::ranges::find_if_not(values, &Value::is_null);
  const auto is_alike = [&](const Value& value) {
    if (value.is_map()) return first.is_map() && type_of(value) == type_of(first);
    if (value.is_null()) return first.is_map() && type_of(first).is_null();
    return value.is_list() && first.is_list() && value.items().size() == first.items().size() &&
           first.items().front().is_map();
  };
  if ((first.is_list() && first.items().empty()) || !std::ranges::all_of(values, is_alike))
    return void(found.set(key, Value::list(values)));
  Value parts = Value::map();
  const auto add_part = [&](const std::string& name, std::size_t run, const Value& part) {
    if (parts.find(name) == nullptr) parts.set(name, Value::list(std::vector<Value>(values.size())));
    parts.find(name)->items()[run] = part;
  };
  for (std::size_t run = 0; run < values.size(); ++run) {
    for (std::size_t i = 0; values[run].is_list() && i < values[run].items().size(); ++i)
      add_part(std::to_string(i), run, values[run].items()[i]);
    if (!values[run].is_map()) continue;
    for (const Value::Entry& entry : values[run].entries()) add_part(entry.key, run, entry.value);
  }
  for (const Value::Entry& part : parts.entries())
    add_differences(part.value.items(), key.empty() ? part.key : key + "." + part.key, found);
}

void add_figures(const Value& metrics, const std::string& prefix, Value& figures) {
  for (const Value::Entry& metric : metrics.entries()) {
    if (metric.value.is_number() || metric.value.is_null()) figures.set(prefix + metric.key, metric.value);
  }
}

/// The test part if all runs have one, or else the validation part, or else the training part.
const char* common_part(std::span<const StoredRun> runs) {
  for (const char* part : {"test", "validation"}) {
    if (std::ranges::none_of(runs, [&](const StoredRun& run) { return run.summary.at(part).is_null(); })) return part;
  }
  return "train";
}

void warn_of_other_rows(const Value& differences, const std::string& part, bool has_own_file,
                        std::span<const StoredRun> runs) {
  std::vector<std::string> causes;
  const auto rows_of = [&](const StoredRun& run) { return run.summary.at("rows").at(part); };
  if (std::ranges::count(runs, rows_of(runs.front()), rows_of) < std::ssize(runs))
    causes.emplace_back("their number of rows");
  for (const std::string key : scoring_keys) {
    const bool moves_only_validation = key == "data.validation" || key == "sweep.folds";
    const bool is_of_train_file =
        key == "data.train" || key == "data.split_seed" || key == "data.group" || key == "data.time";
    if ((part == "test" && moves_only_validation) || (has_own_file && is_of_train_file)) continue;
    const auto is_under = [&](const Value::Entry& entry) { return lies_within(entry.key, key); };
    if (std::ranges::any_of(differences.entries(), is_under)) causes.push_back(key);
  }
  if (causes.empty()) return;
  warn(fmt::format("The runs differ in {}, so their figures may not be of the same {} rows and target.", join(causes),
                   part));
}

/// A value of a config, as the lines of a table's cell. Each layer or loss of a list gets a line of its own.
std::vector<std::string> cell_lines(const Value& value) {
  if (value.is_null()) return {"-"};
  const auto is_component = [](const Value& item) { return item.is_map() && item.find("type") != nullptr; };
  if (is_component(value)) return {component_text(value)};
  if (!value.is_list() || std::ranges::none_of(value.items(), is_component)) return {swept_value_text(value)};
  std::vector<std::string> lines;
  for (const Value& item : value.items())
    lines.push_back(is_component(item) ? component_text(item) : swept_value_text(item));
  return lines;
}

}  // namespace

Value compare_runs(std::span<const std::string> folders) {
  std::vector<StoredRun> runs;
  std::vector<Value> configs;
  for (const std::string& folder : folders) configs.push_back(runs.emplace_back(read_run(folder)).config);
  const std::string part = common_part(runs);
  Value records = Value::list();
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Value& summary = runs[i].summary;
    Value metrics = Value::map();
    add_figures(summary.at(part), "", metrics);
    // With several losses, the total alone would say little.
    if (const Value* targets = summary.at(part).find("targets");
        targets != nullptr && runs[i].config.at("loss").is_list()) {
      for (const Value::Entry& target : targets->entries())
        add_figures(target.value, "targets." + target.key + ".", metrics);
    }
    Value record = Value::map({{"folder", folders[i]}, {"rows", summary.at("rows").at(part)}, {"metrics", metrics}});
    for (const char* key : summary_keys) record.set(key, summary.find(key) != nullptr ? summary.at(key) : Value());
    records.push_back(std::move(record));
  }
  Value differences = Value::map();
  add_differences(configs, "", differences);
  const Value& held_out = configs.front().at("data").at(part);
  warn_of_other_rows(differences, part, part != "train" && (held_out.is_text() || held_out.is_list()), runs);
  return Value::map({{"part", part}, {"runs", std::move(records)}, {"differences", std::move(differences)}});
}

std::string comparison_text(const Value& comparison) {
  const std::vector<Value>& runs = comparison.at("runs").items();
  TextTable figures = {{comparison.at("part").text()}}, keys = {{"key"}};
  const auto put = [&](const std::string& name, std::size_t run, const std::string& cell) {
    auto row =
        std::ranges::find(figures.begin() + 1, figures.end(), name, [](const auto& cells) { return cells.front(); });
    if (row == figures.end()) (row = figures.insert(row, {name}))->resize(1 + runs.size());
    (*row)[1 + run] = cell;
  };
  for (std::size_t i = 0; i < runs.size(); ++i) {
    for (TextTable* table : {&figures, &keys}) table->front().push_back(runs[i].at("folder").text());
    put("rows", i, count_text(runs[i].at("rows").integer()));
    for (const Value::Entry& metric : runs[i].at("metrics").entries()) put(metric.key, i, number_text(metric.value));
  }
  for (const char* key : summary_keys) {
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const Value& value = runs[i].at(key);
      if (value.is_null()) continue;
      put(key, i,
          value.is_text()                        ? value.text()
          : value.kind() == Value::Kind::integer ? count_text(value.integer())
                                                 : number_text(value));
    }
  }
  for (const Value::Entry& difference : comparison.at("differences").entries()) {
    const std::size_t first_row = keys.size();
    for (std::size_t run = 0; run < runs.size(); ++run) {
      const std::vector<std::string> lines = cell_lines(difference.value.items()[run]);
      keys.resize(std::max(keys.size(), first_row + lines.size()), std::vector<std::string>(1 + runs.size()));
      for (std::size_t i = 0; i < lines.size(); ++i) keys[first_row + i][1 + run] = lines[i];
    }
    keys[first_row].front() = difference.key;
  }
  return table_text(figures) + "\n" + (keys.size() > 1 ? table_text(keys) : "The configs are the same.\n");
}

}  // namespace lamina
