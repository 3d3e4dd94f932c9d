#include "sweep/settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/options.h"
#include "prepare/scoring.h"
#include "series/series_kind.h"

namespace lamina {
namespace {

constexpr std::int64_t default_trials = 64;
constexpr double max_fits = 1e7;

// A round's models are on the host all at once. These bound its memory, and depend on no device.
constexpr std::int64_t round_fits = 512;
constexpr std::int64_t round_parameters = 1 << 27;
/// The most trials in a round where a range over a `data` key gives each trial a data set of its own.
constexpr std::int64_t round_data_sets = 32;

/// A greedy ensemble chooses among the best trials, which all keep their weights until then.
constexpr std::int64_t greedy_trials = 32;
constexpr std::int64_t greedy_fits = 512;

constexpr std::int64_t tpe_rounds = 12;
constexpr std::int64_t smallest_tpe_round = 4;
constexpr std::int64_t largest_tpe_round = 64;
/// Halving cuts a round to a third twice, so this is the size at which one trial is left.
constexpr std::int64_t smallest_halving_round = 9;

double grid_size(const Space& space, const Value& trials) {
  if (!trials.is_null()) throw InputError(trials.location, "A grid tries every combination, so leave out 'trials'.");
  double size = 1;
  for (const Dimension& dimension : space) {
    if (dimension.size() == 0) {
      throw InputError(dimension.place, fmt::format("A grid cannot try every number of the range of '{}'. List its "
                                                    "values, or set sweep.method to random or tpe.",
                                                    dimension.key));
    }
    size *= dimension.size();
  }
  return size;
}

double drawn_trials(const Space& space, Value& section) {
  if (section.at("trials").is_null()) section.set("trials", space.empty() ? 1 : default_trials);
  const Value& trials = section.at("trials");
  if (space.empty() && trials.integer() > 1) {
    throw InputError(trials.location, "Without a 'space' all trials are the same. To repeat one, set sweep.seeds.");
  }
  return trials.number();
}

void read_ensemble(const Value& given, SweepSettings& settings) {
  settings.is_greedy = given.is_text() && same_name(given.text(), "greedy");
  if (settings.is_greedy) {
    const std::int64_t trials = std::clamp<std::int64_t>(greedy_fits / settings.fits_per_trial(), 1, greedy_trials);
    settings.ensemble = static_cast<int>(trials * settings.fits_per_trial());
    return;
  }
  if (given.kind() != Value::Kind::integer || given.integer() < 1) {
    throw InputError(
        given.location,
        fmt::format("'ensemble' must be a whole number of at least 1, or greedy, but is {}.", given.describe()));
  }
  if (given.integer() > settings.fits()) {
    throw InputError(given.location, fmt::format("The ensemble is to have {} models, and the sweep trains only {}.",
                                                 given.integer(), settings.fits()));
  }
  settings.ensemble = static_cast<int>(given.integer());
}

std::string default_metric(const SweepSettings& settings, const Dataset& data, bool knows_only_loss) {
  std::string name = data.preprocessing.task == Task::regression ? "rmse" : "log_loss";
  // Among series of their own scales, the RMSE would be that of the largest alone.
  const Window* window = series::window_of(data.preprocessing);
  if (window != nullptr && window->scale != Window::Scale::global) name = "mase";
  if (knows_only_loss) name = "loss";
  if (data.validation.count() > 0 || settings.trials > 1) return "validation." + name;
  notice(fmt::format("There are no validation rows, so the seeds are ranked by train.{}.", name));
  return "train." + name;
}

}  // namespace

SweepSettings read_settings(Value& section, std::int64_t seed) {
  using Method = SweepSettings::Method;
  SweepSettings settings;
  settings.space = read_space(section);
  settings.seed = static_cast<std::uint64_t>(seed);
  if (section.at("method").is_null()) {
    const bool is_grid = section.at("trials").is_null() && std::ranges::all_of(settings.space, &Dimension::is_choice);
    section.set("method", is_grid ? "grid" : "random");
  }
  const std::string method = section.at("method").text();
  settings.method = method == "grid" ? Method::grid : method == "tpe" ? Method::tpe : Method::random;
  settings.seeds = static_cast<int>(section.at("seeds").integer());
  settings.folds = static_cast<int>(section.at("folds").integer());
  if (!section.at("max_seconds").is_null()) settings.max_seconds = section.at("max_seconds").number();
  settings.halving = section.at("prune").text() == "halving";

  const double trials = settings.method == Method::grid ? grid_size(settings.space, section.at("trials"))
                                                        : drawn_trials(settings.space, section);
  if (const double fits = trials * static_cast<double>(settings.fits_per_trial()); fits > max_fits) {
    throw InputError(section.location,
                     fmt::format("The sweep has {:.3g} models to train, and the limit is {:.0f}.", fits, max_fits));
  }
  settings.trials = static_cast<std::int64_t>(trials);
  read_ensemble(section.at("ensemble"), settings);
  if (const Value& metric = section.at("metric"); metric.is_text() && metric.text().starts_with("test.")) {
    throw InputError(metric.location,
                     "The test rows must not choose the winner, or they would no longer say how good it is. Use a "
                     "validation metric.");
  }
  return settings;
}

void choose_metrics(SweepSettings& settings, Value& section, const Dataset& data,
                    std::span<const std::string> per_target, bool is_begun_by_1_0) {
  const bool knows_only_loss =
      (has_unknown_outputs(per_target) && !is_begun_by_1_0) || data.preprocessing.task == Task::several;
  if (settings.is_greedy && data.preprocessing.task == Task::several)
    throw InputError(section.at("ensemble").location, "A greedy ensemble needs one loss. Give a number of models.");
  if (section.at("metric").is_null())
    section.set("metric", default_metric(settings, data, knows_only_loss)).location = section.location;
  const Value& goal = section.at("metric");
  if ((goal.text().starts_with("validation.") || settings.is_greedy) && data.validation.count() == 0) {
    throw InputError(goal.location,
                     "The sweep needs validation rows to compare its trials. Set data.validation or "
                     "sweep.folds.");
  }
  const auto add_part = [&](const char* part) {
    settings.metrics.push_back({part, "loss"});
    for (const MetricSpec& spec : metric_specs(data.preprocessing)) {
      if (is_begun_by_1_0 && ClassificationMetrics::is_later_metric(spec.name)) continue;
      settings.metrics.push_back({part, spec.name, spec.higher_is_better});
    }
  };
  // Scoring the training rows costs as much as all the others several times over, so it is done only on request.
  if (goal.text().starts_with("train.") || data.validation.count() == 0) add_part("train");
  if (data.validation.count() > 0) add_part("validation");
  std::vector<std::string> keys;
  for (const Metric& metric : settings.metrics) keys.push_back(metric.key());
  if (data.test.count() > 0) add_part("test");

  settings.goal = std::ranges::find(keys, goal.text()) - keys.begin();
  if (settings.goal == keys.size()) {
    throw InputError(goal.location, fmt::format("There is no metric '{}'.{} This task has {}.", goal.text(),
                                                suggestion(goal.text(), keys), join(keys)));
  }
  const bool scale_varies = touches(settings.space, "loss") || touches(settings.space, "data.normalize_target");
  if (settings.metrics[settings.goal].name == "loss" && scale_varies) {
    warn(fmt::format("The trials' losses are not on one scale, so {} may rank them wrongly.", goal.text()));
  }
}

void choose_round_size(SweepSettings& settings, Value& section, std::int64_t parameters) {
  if (section.at("round_size").is_null()) {
    std::int64_t size = std::min(round_fits, round_parameters / std::max<std::int64_t>(parameters, 1));
    size /= settings.fits_per_trial();
    for (const Dimension& dimension : settings.space) {
      if (!dimension.is_choice() && dimension.key.starts_with("data.")) size = std::min(size, round_data_sets);
    }
    // Both TPE and a limit on the time act only between rounds.
    if (settings.method == SweepSettings::Method::tpe || std::isfinite(settings.max_seconds)) {
      size = std::min(size, std::clamp(settings.trials / tpe_rounds, smallest_tpe_round, largest_tpe_round));
    }
    size = std::max<std::int64_t>(size, settings.halving ? smallest_halving_round : 1);
    const std::int64_t rounds = (settings.trials + size - 1) / size;
    section.set("round_size", (settings.trials + rounds - 1) / rounds);
  }
  settings.round_size = section.at("round_size").integer();
}

}  // namespace lamina
