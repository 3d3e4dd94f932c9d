#include "report/findings.h"

#include <algorithm>
#include <deque>

#include "report/tables.h"
#include "train/intervals.h"

namespace lamina {
namespace {

/// These keep the report's importance to a few percent of the training time. `runner explain` takes more rows and wider
/// tables.
constexpr std::int64_t most_columns = 100;
constexpr std::int64_t trained_rows_per_prediction = 20;
constexpr std::int64_t least_rows = 500;
constexpr int shuffles = 3;

Importance importance_of(Device& device, std::span<const TrainedMember> members, const Value& summary) {
  const TrainedMember& best = members.front();
  const std::string name = headline_part(summary);
  const Part& part = part_named(best.data, name).scored();
  const std::int64_t columns = std::ssize(best.preprocessing.features);
  if (best.preprocessing.kind != plain_table_kind() || best.preprocessing.task == Task::several || columns < 2 ||
      columns > most_columns || part.count() < 2)
    return {};
  const std::int64_t budget = summary.at("steps").integer() * best.job.batch_size / trained_rows_per_prediction;
  const std::vector<std::int64_t> offered = spread_picks(part.count(), explained_rows);
  const std::vector<std::int64_t> chosen =
      spread_picks(std::ssize(offered), std::max(budget / (columns * shuffles), least_rows));
  std::vector<std::int64_t> picks = chosen;
  for (std::int64_t& pick : picks) pick = offered[pick];

  std::deque<Evaluator> evaluators;
  std::vector<Mixer::Member> mixed;
  std::vector<std::pair<const Samples*, std::span<const std::int64_t>>> samples;
  for (const TrainedMember& member : members) {
    // The models of other folds have trained on these rows.
    const Part& own = part_named(member.data, name).scored();
    if (own.rows != part.rows) continue;
    Evaluator& evaluator = evaluators.emplace_back(device, member.job, std::span(&member.weights, 1));
    mixed.push_back({&member.preprocessing,
                     [&](const Samples& rows) { return evaluator.decoded(rows, member.preprocessing).outputs; },
                     member.ensemble_weight});
    if (!member.preprocessing.statistics) {
      samples.emplace_back(own.samples.get(), picks);
    } else if (member.data.before_statistics) {
      samples.emplace_back(member.data.before_statistics.get(), chosen);
    } else {
      return {};
    }
  }
  Mixer mixer(std::move(mixed), best.job.precision == Precision::fp64);
  for (std::size_t i = 0; i < samples.size(); ++i) mixer.add_rows(i, *samples[i].first, samples[i].second);
  return permutation_importance(mixer, part, picks, best.preprocessing.task, best.job.model().outputs_per_target,
                                shuffles);
}

}  // namespace

void add_findings(Results& results, Device& device, std::span<const TrainedMember> members, const Dataset& scored,
                  const Value& intervals) {
  results.importance = importance_of(device, members, results.summary);
  if (intervals.is_null()) return;
  const Intervals bands(members.front().job.model(), intervals);
  if (bands.largest_share() < reported_share) return;
  const Part& part = part_named(scored, headline_part(results.summary)).scored();
  results.band = bands.of({part, results.outputs, &members.front().data}, reported_share);
}

}  // namespace lamina
