#include "series/scores.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "prepare/table_scorer.h"
#include "series/autoregression.h"

namespace lamina::series {
namespace {

struct NamedBaseline {
  Baseline baseline;
  const char* key;
  const char* description;
};

constexpr NamedBaseline baselines[] = {{Baseline::last_value, "last_value", "repeating the last value"},
                                       {Baseline::linear, "linear", "a linear autoregression"},
                                       {Baseline::seasonal, "seasonal", "repeating the last season"}};

std::vector<double> baseline_forecasts(Baseline which, const TargetRows& rows, const Window& window,
                                       std::span<const std::int64_t> places) {
  const std::size_t targets = window.linear.size();
  std::vector<double> forecasts(places.size() * targets);
  for (std::size_t column = 0; column < rows.columns; ++column) {
    const std::vector<double> values = rows.column(column);
    parallel_for(std::ssize(places), [&](std::int64_t sample) {
      const std::int64_t place = places[sample];
      for (int step = 0; step < window.horizon; ++step) {
        const std::size_t target = step * rows.columns + column;
        forecasts[sample * targets + target] =
            which == Baseline::linear
                ? apply_autoregression(window.linear[target], values, place)
                : seasonal_naive(rows, which == Baseline::seasonal ? window.season : 1, place, step, column);
      }
    });
  }
  return forecasts;
}

/// MASE is a mean over the series, so that each counts alike, however large or long it is.
class ForecastScorer : public Scorer {
 public:
  ForecastScorer(const Preprocessing& preprocessing, std::span<const std::string> per_target)
      : preprocessing_(preprocessing),
        of_table_(score_targets(preprocessing, per_target, false)),
        each_(outputs_for_each(per_target)),
        central_(central_output(per_target)),
        sums_(preprocessing.targets.size()),
        series_(sums_) {}

  void add(std::span<const double> decoded, const Part& part) override {
    of_table_->add(decoded, part);
    add_errors(part, [&](std::size_t i) { return decoded[i * each_ + central_]; });
  }

  void add_baseline(const Part& part) override {
    of_table_->add_baseline(part);
    add_errors(part, [&](std::size_t i) { return preprocessing_.targets[i % sums_.size()].mean; });
  }

  Value metrics() const override {
    Value metrics = of_table_->metrics();
    std::vector<double> all;
    for (std::size_t target = 0; target < sums_.size(); ++target) {
      all.push_back(series_[target] > 0 ? sums_[target] / series_[target] : NAN);
      if (Value* each = metrics.find("targets"))
        each->find(preprocessing_.targets[target].name)->set("mase", number_or_null(all.back()));
    }
    metrics.set("mase", number_or_null(mean_of_defined(all)));
    return metrics;
  }

 private:
  template <class Guess> void add_errors(const Part& part, const Guess& guess) {
    const SeriesPart& details = *details_of(part);
    const std::size_t targets = sums_.size(), columns = details.rows->targets.columns;
    std::vector<std::size_t> series;
    std::vector<double> windows(details.rows->ends.size());
    for (const std::int64_t place : details.places) ++windows[series.emplace_back(details.rows->series_at(place))];
    for (std::size_t sample = 0; sample < series.size(); ++sample) {
      const double share = 1 / windows[series[sample]];
      for (std::size_t column = 0; column < columns; ++column) {
        const double scale = (*details.scales)[series[sample] * columns + column];
        for (std::size_t target = column; scale > 0 && target < targets; target += columns) {
          const std::size_t i = sample * targets + target;
          sums_[target] += share / scale * std::abs(guess(i) - part.truth[i]);
          series_[target] += share;
        }
      }
    }
  }

  const Preprocessing& preprocessing_;
  std::unique_ptr<Scorer> of_table_;
  std::size_t each_, central_;
  /// For each target, the sum of the series' MASE, and their number.
  std::vector<double> sums_, series_;
};

}  // namespace

const SeriesPart* details_of(const Part& part) { return dynamic_cast<const SeriesPart*>(part.details.get()); }

std::vector<double> mase_scales(const EncodedRows& rows, int season, const std::vector<bool>& is_inside) {
  const TargetRows& targets = rows.targets;
  std::vector<double> scales;
  for (std::int64_t begin = 0; const std::int64_t end : rows.ends) {
    const std::int64_t first = std::find(is_inside.begin() + begin, is_inside.begin() + end, true) - is_inside.begin();
    for (std::size_t column = 0; column < targets.columns; ++column) {
      double sum = 0, count = 0;
      for (std::int64_t place = begin; place < end && (place != first || count == 0); ++place) {
        if (targets.history[place] < season || (place >= first && !is_inside[place])) continue;
        sum += std::abs(targets.at(place, column) - targets.at(place - season, column));
        ++count;
      }
      scales.push_back(count > 0 ? sum / count : 0);
    }
    begin = end;
  }
  return scales;
}

std::shared_ptr<const SeriesPart> series_details(std::shared_ptr<const EncodedRows> rows,
                                                 const Preprocessing& preprocessing, std::vector<std::int64_t> places,
                                                 std::shared_ptr<const std::vector<double>> scales) {
  auto part = std::make_shared<SeriesPart>();
  // The kind owns the window, and keeps it alive.
  part->baseline = [rows, places, kind = preprocessing.kind, window = window_of(preprocessing)](Baseline which) {
    return baseline_forecasts(which, rows->targets, *window, places);
  };
  part->rows = std::move(rows);
  part->places = std::move(places);
  part->scales = std::move(scales);
  return part;
}

std::shared_ptr<const SeriesPart> united_details(std::span<const Part* const> parts,
                                                 std::span<const std::int64_t> rows) {
  auto all = std::make_shared<SeriesPart>(*details_of(*parts.front()));
  all->places.assign(rows.size(), 0);
  std::vector<std::pair<SeriesPart, std::vector<std::size_t>>> members;
  for (const Part* part : parts) {
    auto& [own, positions] = members.emplace_back(*details_of(*part), 0);
    for (const std::int64_t row : part->rows) {
      const std::size_t position = std::ranges::lower_bound(rows, row) - rows.begin();
      all->places[position] = own.places[positions.size()];
      positions.push_back(position);
    }
  }
  all->baseline = [members = std::move(members), count = rows.size()](Baseline which) {
    std::vector<double> forecasts;
    for (const auto& [own, positions] : members) {
      const std::vector<double> some = own.baseline(which);
      const std::size_t width = some.size() / positions.size();
      forecasts.resize(count * width);
      for (std::size_t i = 0; i < some.size(); ++i) forecasts[positions[i / width] * width + i % width] = some[i];
    }
    return forecasts;
  };
  return all;
}

double seasonal_naive(const TargetRows& rows, int season, std::int64_t place, std::int64_t step, std::size_t column) {
  return rows.at(rows.history[place] < season ? place - 1 : place - season + step % season, column);
}

std::unique_ptr<Scorer> score_forecasts(const Preprocessing& preprocessing, std::span<const std::string> per_target) {
  if (window_of(preprocessing)->is_first_version) return score_targets(preprocessing, per_target, false);
  return std::make_unique<ForecastScorer>(preprocessing, per_target);
}

void add_series_baselines(Value& metrics, const Part& part, const Preprocessing& preprocessing) {
  for (const auto& [baseline, key, description] : baselines) {
    if (baseline == Baseline::seasonal && window_of(preprocessing)->is_first_version) continue;
    metrics.set(key, decoded_metrics(details_of(part)->baseline(baseline), {}, part, preprocessing));
  }
}

std::string lost_to_baseline(const Value& metrics, const Value& baseline_metrics, const std::string& what) {
  const bool has_mase = metrics.find("mase") != nullptr && metrics.at("mase").is_number();
  const char* name = has_mase ? "mase" : "mae";
  if (!metrics.at(name).is_number()) return "";
  const double own = metrics.at(name).number();
  // A tie, up to rounding, is no loss.
  double best = own * 0.999 - 1e-6;
  const char* winner = nullptr;
  const auto compare = [&](const Value* other, const char* description) {
    if (other == nullptr || !other->at(name).is_number() || other->at(name).number() >= best) return;
    best = other->at(name).number();
    winner = description;
  };
  for (const NamedBaseline& baseline : baselines) compare(baseline_metrics.find(baseline.key), baseline.description);
  compare(&baseline_metrics, "the training rows' mean");
  if (winner == nullptr) return "";
  return fmt::format("The model loses to a baseline on {}: its {} is {:.3g}, and {} gives {:.3g}.", what,
                     has_mase ? "MASE" : "MAE", own, winner, best);
}

}  // namespace lamina::series
