#include "report/leaderboard.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/options.h"
#include "config/yaml.h"

namespace lamina {
namespace {

constexpr std::size_t shown_trials = 5;
constexpr std::size_t widest_value = 48;

/// "Linear(128) ReLU Linear" says more in a narrow cell than the start of its YAML does.
std::string brief(const Value& value) {
  if (value.is_text()) return value.text();
  if (value.kind() == Value::Kind::real) return fmt::format("{:.4g}", value.number());
  std::vector<std::string> parts;
  if (value.is_list()) {
    for (const Value& item : value.items()) parts.push_back(brief(item));
    return join(parts, " ");
  }
  if (!value.is_map()) return to_yaml_line(value);
  if (value.find("type") == nullptr) {
    for (const Value::Entry& entry : value.entries())
      parts.push_back(entry.key.substr(entry.key.rfind('.') + 1) + " " + brief(entry.value));
    return join(parts);
  }
  for (const Value::Entry& entry : value.entries()) {
    if (entry.key != "type" && entry.key != "name") parts.push_back(brief(entry.value));
  }
  return brief(value.at("type")) + (parts.empty() ? "" : "(" + join(parts) + ")");
}

std::vector<std::string> with_keys(std::vector<std::string> heading, const Space& space) {
  for (const Dimension& dimension : space) heading.push_back(dimension.key);
  return heading;
}

std::vector<std::string> with_values(std::vector<std::string> row, const Space& space, std::span<const double> point) {
  for (std::size_t d = 0; d < space.size(); ++d) row.push_back(swept_value_text(space[d].value_at(point[d])));
  return row;
}

std::string running_table(const SweepSettings& settings, const SearchState& state,
                          const std::map<std::int64_t, LiveFit>& live) {
  std::vector<std::pair<double, std::int64_t>> best;
  for (const auto& [index, fit] : live) {
    if (std::isfinite(fit.best_loss)) best.emplace_back(fit.best_loss, index);
  }
  if (best.empty()) return "";
  std::ranges::sort(best);
  best.resize(std::min(best.size(), shown_trials));
  TextTable rows = {with_keys({"training", "epoch", "validation.loss"}, settings.space)};
  for (const auto& [loss, index] : best) {
    const std::int64_t trial = settings.trial_of(index);
    rows.push_back(with_values({std::to_string(trial), count_text(live.at(index).epochs), number_text(loss)},
                               settings.space, state.records.point(trial)));
  }
  return table_text(rows);
}

}  // namespace

std::string sweep_text(const Study& study) {
  const SweepSettings& settings = study.settings();
  std::string text = counted_text(settings.trials, "trial");
  if (settings.seeds > 1) text += " x " + counted_text(settings.seeds, "seed");
  if (settings.folds > 1) text += " x " + counted_text(settings.folds, "fold");
  return fmt::format("{} by {} search{}, ranked by {}", text, study.config().at("sweep").at("method").text(),
                     settings.halving ? " with halving" : "", settings.metrics[settings.goal].key());
}

std::string swept_value_text(const Value& value) {
  std::string text = brief(value);
  if (text.size() <= widest_value) return text;
  // The cut must not fall inside a character.
  std::size_t end = widest_value - 3;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return text.substr(0, end) + "...";
}

TextTable standings_table(const SweepSettings& settings, const SearchState& state, std::size_t most) {
  TextTable rows = {with_keys({"trial", settings.metrics[settings.goal].key()}, settings.space)};
  for (const Standing& standing : leaders(state.kept_fits, state.records, settings)) {
    if (rows.size() > most) break;
    rows.push_back(with_values({std::to_string(standing.trial), number_text(standing.score)}, settings.space,
                               state.records.point(standing.trial)));
  }
  return rows;
}

Progress sweep_progress(const SweepSettings& settings, const SearchState& state,
                        const std::map<std::int64_t, LiveFit>& live) {
  const std::int64_t done = state.fits_done(settings);
  auto share = static_cast<double>(done);
  for (const auto& [index, fit] : live) share += fit.share_done;
  std::string line = fmt::format("{} of {} done", count_text(done), counted_text(settings.fits(), "model"));
  if (!live.empty()) line += fmt::format(", {} training", count_text(std::ssize(live)));

  const std::vector<Standing> best = leaders(state.kept_fits, state.records, settings);
  std::string tables;
  if (!best.empty()) {
    line += fmt::format(", best {} (trial {})", number_text(best.front().score), best.front().trial);
    tables = table_text(standings_table(settings, state, shown_trials));
  }
  return {share / static_cast<double>(settings.fits()), line, tables + running_table(settings, state, live)};
}

}  // namespace lamina
