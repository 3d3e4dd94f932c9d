#include "sweep/ensemble.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/ensemble_mean.h"
#include "base/parallel.h"
#include "prepare/many_classes.h"
#include "prepare/part_store.h"
#include "prepare/prediction.h"
#include "prepare/scoring.h"
#include "series/scores.h"
#include "train/evaluation.h"
#include "train/intervals.h"

namespace lamina {
namespace {

/// Where each of a part's rows stands among `rows`, which are sorted.
std::vector<std::size_t> places_among(const std::vector<std::int64_t>& rows, const Part& part) {
  std::vector<std::size_t> places;
  for (const std::int64_t row : part.rows) places.push_back(std::ranges::lower_bound(rows, row) - rows.begin());
  return places;
}

template <class T>
void scatter(const std::vector<T>& values, std::span<const std::size_t> places, std::vector<T>& into) {
  const std::size_t width = values.size() / places.size();
  for (std::size_t i = 0; i < values.size(); ++i) into[places[i / width] * width + i % width] = values[i];
}

Part union_of(std::span<const Part* const> parts) {
  Part all;
  for (const Part* part : parts) all.rows.insert(all.rows.end(), part->rows.begin(), part->rows.end());
  std::ranges::sort(all.rows);
  all.rows.erase(std::unique(all.rows.begin(), all.rows.end()), all.rows.end());
  Samples samples{.count = std::ssize(all.rows)};
  samples.labels.resize(parts.front()->samples->labels.empty() ? 0 : all.rows.size());
  all.truth.resize(parts.front()->truth.size() / parts.front()->count() * all.rows.size());
  for (const Part* part : parts) {
    const std::vector<std::size_t> places = places_among(all.rows, *part);
    scatter(part->truth, places, all.truth);
    scatter(part->samples->labels, places, samples.labels);
  }
  if (series::details_of(*parts.front()) != nullptr) all.details = series::united_details(parts, all.rows);
  all.samples = std::make_shared<const Samples>(std::move(samples));
  return all;
}

/// The outputs come back decoded.
Evaluation evaluate(Device& device, const KeptFit& member, const Part& part) {
  const PlannedFit& fit = *member.fit;
  Evaluation evaluation = std::move(
      Evaluator(device, fit.recipe.job, std::span(&member.weights(), 1)).evaluate(part, fit.data->preprocessing)[0]);
  evaluation.outputs =
      decode_outputs(outputs_of(fit.recipe.model(), evaluation.outputs), *part.samples, member.preprocessing());
  return evaluation;
}

std::vector<Preprocessing> preprocessing_of(std::span<const KeptFit> members) {
  std::vector<Preprocessing> each;
  for (const KeptFit& member : members) each.push_back(member.preprocessing());
  return each;
}

/// The targets of these rows, as `actual` or `actual_TARGET`.
void add_truth(std::vector<OutputColumn>& columns, const Part& part, const Preprocessing& preprocessing) {
  const std::vector<Target>& targets = preprocessing.targets;
  for (std::size_t i = 0; i < targets.size(); ++i)
    columns.push_back(
        {targets.size() > 1 ? "actual_" + targets[i].name : "actual", {}, column_of(part.truth, i, targets.size())});
  if (preprocessing.classes.empty()) return;
  columns.push_back({"actual"});
  for (const std::int32_t label : part.samples->labels) columns.back().texts.push_back(preprocessing.classes[label]);
}

/// For members whose data is streamed, and so has the same rows.
Value metrics_of_all_rows(Device& device, std::span<const KeptFit> members, const std::string& name) {
  const PlannedFit& best = *members.front().fit;
  std::vector<Evaluator> evaluators;
  evaluators.reserve(members.size());
  std::int64_t inputs = 0;
  for (const KeptFit& member : members) {
    evaluators.emplace_back(device, member.fit->recipe.job, std::span(&member.weights(), 1));
    inputs = std::max(inputs, store_of(part_named(*member.fit->data, name))->stored_inputs());
  }
  const std::vector<Preprocessing> fitted = preprocessing_of(members);
  MetricTally tally(fitted.front(), best.recipe.model().outputs_per_target, true);
  std::vector<LossSum> losses(members.size());
  const std::int64_t step = rows_in_piece(inputs, best.recipe.model().output_width());
  for_each_range(part_named(*best.data, name).count(), step, [&](RowRange range) {
    EnsembleMean predictions(range.count);
    Part piece;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const PlannedFit& fit = *members[i].fit;
      if (i == 0 || fit.data != members[i - 1].fit->data) piece = store_of(part_named(*fit.data, name))->read(range);
      const Predictions own = evaluators[i].decoded(*piece.samples, fitted[i]);
      predictions.add(own.outputs, members[i].ensemble_weight);
      losses[i].add(fit.recipe.model(), *piece.samples, own.losses);
    }
    tally.add(predictions.finish(), piece);
  });
  EnsembleMean loss(1);
  for (std::size_t i = 0; i < members.size(); ++i) loss.add(std::array{losses[i].mean()}, members[i].ensemble_weight);
  std::vector<Value::Entry> metrics = tally.metrics().entries();
  metrics.insert(metrics.begin(), {"loss", loss.finish().front()});
  return Value::map(std::move(metrics));
}

}  // namespace

Blend blend(Device& device, std::span<const KeptFit> members, const std::string& name) {
  std::vector<const Part*> parts;
  for (const KeptFit& member : members) parts.push_back(&part_named(*member.fit->data, name).scored());
  const bool are_alike = std::ranges::all_of(parts, [&](const Part* part) { return part->rows == parts[0]->rows; });
  Blend result{are_alike ? *parts[0] : union_of(parts), {}, {}};

  EnsembleMean predictions(result.part.count());
  EnsembleMean loss(1);
  for (std::size_t first = 0; first < members.size(); first += thread_count()) {
    std::vector<Evaluation> batch(std::min<std::size_t>(thread_count(), members.size() - first));
    parallel_for(std::ssize(batch),
                 [&](std::int64_t i) { batch[i] = evaluate(device, members[first + i], *parts[first + i]); });
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Part& part = *parts[first + i];
      const double weight = members[first + i].ensemble_weight;
      predictions.add(batch[i].outputs, weight,
                      are_alike ? std::vector<std::size_t>() : places_among(result.part.rows, part));
      loss.add(std::array{batch[i].metrics.at("loss").number()}, weight * static_cast<double>(part.count()));
    }
  }
  result.decoded = std::move(predictions.finish());
  const PlannedFit& best = *members.front().fit;
  std::vector<Value::Entry> metrics = decoded_metrics(result.decoded, best.recipe.model().outputs_per_target,
                                                      result.part, members.front().preprocessing())
                                          .entries();
  metrics.insert(metrics.begin(), {"loss", loss.finish().front()});
  result.metrics = Value::map(std::move(metrics));
  if (store_of(part_named(*best.data, name)) != nullptr) result.metrics = metrics_of_all_rows(device, members, name);
  return result;
}

Blend blend_for_metrics(Device& device, std::span<const KeptFit> members, const std::string& name) {
  const Dataset& data = *members.front().fit->data;
  const Part& part = part_named(data, name);
  const auto part_of = [&](const KeptFit& member) -> const Part& { return part_named(*member.fit->data, name); };
  if (!has_many_scores(part, data.preprocessing) ||
      std::ranges::any_of(members, [&](const KeptFit& member) { return part_of(member).rows != part.rows; }))
    return blend(device, members, name);
  std::vector<Evaluator> evaluators;
  evaluators.reserve(members.size());
  for (const KeptFit& member : members)
    evaluators.emplace_back(device, member.fit->recipe.job, std::span(&member.weights(), 1));
  std::vector losses(members.size(), std::vector<double>(part.count()));
  const std::vector<Preprocessing> fitted = preprocessing_of(members);
  const Value metrics = metrics_in_pieces(part, fitted.front(), [&](RowRange rows) {
    EnsembleMean mean(rows.count);
    for (std::size_t i = 0; i < members.size(); ++i)
      mean.add(evaluators[i].probabilities(0, *part_of(members[i]).samples, rows, fitted[i], losses[i]),
               members[i].ensemble_weight);
    return std::move(mean.finish());
  });
  EnsembleMean loss(1);
  for (std::size_t i = 0; i < members.size(); ++i) {
    loss.add(std::array{mean_loss(members[i].fit->recipe.model(), *part_of(members[i]).samples, losses[i])},
             members[i].ensemble_weight);
  }
  return {part, {}, with_loss(loss.finish().front(), metrics)};
}

ModelFile model_file_of(Device& device, std::span<const KeptFit> members) {
  ModelFile file;
  for (const KeptFit& member : members) {
    const Job& job = member.fit->recipe.job;
    file.members.push_back(trained_model(device, job, member.weights(), *member.fit->data));
    file.members.back().ensemble_weight = member.ensemble_weight;
    file.members.back().preprocessing.calibration = member.calibration;
    file.members.back().preprocessing.decision.threshold = member.threshold;
    file.fp64 = file.fp64 || job.precision == Precision::fp64;
  }
  const PlannedFit& best = *members.front().fit;
  if (!Intervals::suit(*best.data)) return file;
  const Blend held_out = blend(device, members, "validation");
  file.intervals = Intervals::fit(best.recipe.model(), {held_out.part, held_out.decoded, best.data.get()});
  return file;
}

std::string out_of_fold_csv(Device& device, std::span<const KeptFit> fits, int folds) {
  Blend held_out = blend(device, fits, "validation");
  std::vector<std::int64_t>& rows = held_out.part.rows;
  OutputColumn row_column{"row"};
  OutputColumn fold_column{"fold", std::vector<std::string>(rows.size())};
  for (const std::int64_t row : rows) row_column.texts.push_back(std::to_string(row));
  for (const KeptFit& kept : fits) {
    for (const std::size_t place : places_among(rows, kept.fit->data->validation)) {
      fold_column.texts[place] = std::to_string(kept.fit->index % folds);
    }
  }
  std::vector<std::int64_t> in_order(rows.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  const PlannedFit& best = *fits.front().fit;
  std::vector<OutputColumn> columns =
      prediction_columns(in_order, std::ssize(rows), held_out.decoded, best.recipe.model().outputs_per_target,
                         fits.front().preprocessing());
  columns.insert(columns.begin(), {row_column, fold_column});
  add_truth(columns, held_out.part, best.data->preprocessing);
  return to_csv(columns, false);
}

}  // namespace lamina
