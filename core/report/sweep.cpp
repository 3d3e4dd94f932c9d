#include "report/sweep.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "config/yaml.h"
#include "report/chart.h"
#include "report/leaderboard.h"
#include "report/report.h"

namespace lamina {
namespace {

constexpr std::size_t listed_trials = 10;
constexpr std::size_t drawn_curves = 5;
constexpr std::size_t listed_choices = 30;

/// Plots the scores of all trials against their numbers, or against a swept key.
class ScoreCharts {
 public:
  ScoreCharts(const SweepSettings& settings, const TrialRecords& records, std::span<const Standing> ranking)
      : records_(records), ranking_(ranking), scores_{settings.metrics[settings.goal].key(), true} {}

  Html against_trial() const {
    std::vector<Series> series = dots([](std::int64_t trial) { return static_cast<double>(trial); });
    std::vector<Point> finished = series[1].points;
    std::ranges::sort(finished, {}, &Point::x);
    Series best{"best so far", Series::Mark::line, 1};
    for (const Point& point : finished) {
      if (!best.points.empty()) best.points.push_back({point.x, best.points.back().y});
      if (best.points.empty() || records_.badness(point.y) < records_.badness(best.points.back().y)) {
        best.points.push_back(point);
      }
    }
    series.push_back(std::move(best));
    return chart({"trial", false, true}, scores_, std::move(series));
  }

  Html against_key(const Dimension& dimension, std::size_t d) const {
    const auto number = [&](std::int64_t trial) { return dimension.value_at(records_.point(trial)[d]).number(); };
    if (std::ranges::all_of(dimension.choices, &Value::is_number)) {
      const bool prefers_log = dimension.is_choice() || dimension.kind == Dimension::Kind::log_uniform;
      return chart({dimension.key, prefers_log}, scores_, dots(number));
    }
    const auto place = [&](std::int64_t trial) { return records_.point(trial)[d] + 1; };
    return Html::element("div", chart({dimension.key + ", choice", false, true}, scores_, dots(place)) +
                                    table(choice_table(dimension, d)));
  }

 private:
  /// The pruned trials, the finished ones and the best.
  std::vector<Series> dots(const std::function<double(std::int64_t)>& x_of) const {
    Series pruned{"pruned", Series::Mark::dots, Series::grey};
    Series finished{"finished", Series::Mark::dots, 0};
    for (const Standing& standing : ranking_) {
      if (std::isnan(standing.score)) continue;
      (standing.pruned > 0 ? pruned : finished).points.push_back({x_of(standing.trial), standing.score});
    }
    return {pruned, finished, {"best", Series::Mark::ring, 2, {finished.points.front()}}};
  }

  TextTable choice_table(const Dimension& dimension, std::size_t d) const {
    TextTable rows = {{"choice", dimension.key, "best"}};
    for (std::size_t i = 0; i < std::min(dimension.choices.size(), listed_choices); ++i) {
      const auto best = std::ranges::find(ranking_, static_cast<double>(i),
                                          [&](const Standing& standing) { return records_.point(standing.trial)[d]; });
      const bool has_score = best != ranking_.end() && !std::isnan(best->score);
      rows.push_back({std::to_string(i + 1), swept_value_text(dimension.choices[i]),
                      number_text(has_score ? Value(best->score) : Value())});
    }
    return rows;
  }

  const TrialRecords& records_;
  std::span<const Standing> ranking_;
  Axis scores_;
};

Html trials_section(const Study& study, const SearchState& state) {
  const SweepSettings& settings = study.settings();
  std::string remark = fmt::format("The sweep tried {}.", sweep_text(study));
  if (settings.fits_per_trial() > 1) remark += " A trial's score is the mean over its models.";
  remark += " The best of many scores flatters its trial. The test rows had no part in the choice.";
  return section("Best trials", table(standings_table(settings, state, listed_trials)) + note(remark) +
                                    listing("config.yaml", to_yaml(study.config())));
}

Html scores_section(const SweepSettings& settings, const TrialRecords& records, std::span<const Standing> ranking) {
  if (settings.trials == 1) return {};
  const ScoreCharts scores(settings, records, ranking);
  Html charts = scores.against_trial();
  for (std::size_t d = 0; d < settings.space.size(); ++d) charts += scores.against_key(settings.space[d], d);
  return section("Score against each key",
                 figures(charts) + note("Each dot is a trial. Those that failed are only in trials.csv."));
}

/// The best fit of each of the best trials, or the fits of the only trial.
std::vector<KeptFit> fits_to_draw(const SweepSettings& settings, const SearchState& state) {
  std::vector<KeptFit> fits;
  for (const Standing& standing : leaders(state.kept_fits, state.records, settings)) {
    const std::vector<KeptFit> own = fits_of_trial(state.kept_fits, state.records, settings, standing.trial);
    fits.insert(fits.end(), own.begin(), settings.trials == 1 ? own.end() : own.begin() + 1);
  }
  fits.resize(std::min(fits.size(), drawn_curves));
  return fits;
}

Html best_curves_section(const SweepSettings& settings, const SearchState& state) {
  std::vector<Series> train;
  std::vector<Series> validation;
  for (const KeptFit& kept : fits_to_draw(settings, state)) {
    const std::int64_t index = kept.fit->index;
    std::string name = settings.trials > 1 ? fmt::format("trial {}", settings.trial_of(index))
                                           : fmt::format("seed {}", kept.fit->recipe.config.at("seed").integer());
    if (settings.trials == 1 && settings.folds > 1) name += fmt::format(" fold {}", index % settings.folds);
    const Series empty{name, Series::Mark::line, static_cast<int>(train.size())};
    train.push_back(empty);
    validation.push_back(empty);
    double epoch = 0;
    for (const EpochRecord& record : kept.state->progress.history) {
      train.back().points.push_back({++epoch, record.train_loss});
      validation.back().points.push_back({epoch, record.validation_loss});
    }
  }
  const Axis epochs{"epoch", false, true};
  Html charts = chart(epochs, {"training loss", true}, std::move(train));
  if (std::ranges::count(settings.metrics, "validation", &Metric::part) > 0) {
    charts += chart(epochs, {"validation loss", true}, std::move(validation));
  }
  return section("Learning curves of the best", figures(charts));
}

}  // namespace

std::string sweep_report(const SweepResults& sweep, const Study& study, const SearchState& state) {
  const Value& summary = sweep.results.summary;
  const Preprocessing& fitted = sweep.data.preprocessing;
  const SweepSettings& settings = study.settings();
  return page(report_title(sweep.data), sweep_outcome_text(summary),
              headline_cards(summary, sweep.data) + results_section(summary, fitted) + trials_section(study, state) +
                  scores_section(settings, state.records, sweep.ranking) + best_curves_section(settings, state) +
                  predictions_section(sweep.results, sweep.recipe().model(), sweep.data) +
                  probabilities_section(sweep.results, sweep.data) + importance_section(sweep.results) +
                  model_section(sweep.recipe(), "best.yaml") + data_section(sweep.data) + timing_section(summary));
}

}  // namespace lamina
