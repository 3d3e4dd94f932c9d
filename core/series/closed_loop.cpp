#include "series/closed_loop.h"

#include <algorithm>

#include "base/ensemble_mean.h"
#include "base/parallel.h"
#include "prepare/scoring.h"

namespace lamina::series {
namespace {

/// A batch holds only so many forecasts that their pasts fit in this many numbers.
constexpr std::size_t most_numbers = 1 << 24;

void run_batch(std::span<const Forecaster> members, std::span<const std::string> per_target,
               std::span<Forecast> forecasts) {
  const int horizon = window_of(*members.front().preprocessing)->horizon;
  const std::size_t columns = members.front().rows->targets.columns;
  const std::size_t each = outputs_for_each(per_target), central = central_output(per_target);
  std::vector<std::int64_t> places;
  for (const Forecast& forecast : forecasts) places.push_back(forecast.place);
  // [member][forecast][column].
  std::vector pasts(members.size(), std::vector<std::vector<Past>>(forecasts.size()));
  for (std::size_t m = 0; m < members.size(); ++m) {
    const auto keep = [&](std::size_t i, std::span<const Past> own) {
      pasts[m][i].assign(own.begin(), own.end());
      for (const Past& past : own) forecasts[i].units.push_back(past.unit());
      for (const Past& past : own.first(m == 0 ? columns : 0)) forecasts[i].floors.push_back(past.floor());
    };
    members[m].rows->targets.for_each_past(places, *window_of(*members[m].preprocessing), keep);
  }

  for (int done = 0;; done += horizon) {
    std::vector<std::size_t> active;
    places.clear();
    for (std::size_t i = 0; i < forecasts.size(); ++i) {
      if (forecasts[i].steps <= done) continue;
      active.push_back(i);
      places.push_back(forecasts[i].place + done);
    }
    if (active.empty()) return;
    EnsembleMean sum(active.size());
    for (std::size_t m = 0; m < members.size(); ++m) {
      std::vector<const std::vector<Past>*> own;
      for (const std::size_t i : active) own.push_back(&pasts[m][i]);
      const Forecaster& member = members[m];
      sum.add(member.predict(windows_after(*member.rows, *member.preprocessing, places, own)), member.ensemble_weight);
    }
    const std::vector<double>& mean = sum.finish();
    parallel_for(std::ssize(active), [&](std::int64_t sample) {
      Forecast& forecast = forecasts[active[sample]];
      const double* outputs = mean.data() + sample * horizon * columns * each;
      const std::size_t targets = std::min(horizon, forecast.steps - done) * columns;
      forecast.values.insert(forecast.values.end(), outputs, outputs + targets * each);
      for (std::size_t i = 0; forecast.steps > done + horizon && i < targets; ++i) {
        for (auto& of_member : pasts) of_member[active[sample]][i % columns].add(outputs[i * each + central]);
      }
    });
  }
}

}  // namespace

void run_closed_loop(std::span<const Forecaster> members, std::span<const std::string> per_target,
                     std::span<Forecast> forecasts) {
  std::size_t numbers = 0;
  for (const Forecaster& member : members) {
    const Window& window = *window_of(*member.preprocessing);
    const std::size_t smoothing = window.scale == Window::Scale::window ? smoother_count * (window.season + 3) : 0;
    numbers +=
        member.rows->targets.columns * (smoothing + std::size_t{8} * (window.lags + window.season + window.horizon));
  }
  const std::size_t batch = 1 + most_numbers / std::max<std::size_t>(numbers, 1);
  for (std::size_t first = 0; first < forecasts.size(); first += batch)
    run_batch(members, per_target, forecasts.subspan(first, std::min(batch, forecasts.size() - first)));
}

}  // namespace lamina::series
