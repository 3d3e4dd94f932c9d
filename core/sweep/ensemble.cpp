#include "sweep/ensemble.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/ensemble_mean.h"
#include "base/new_file.h"
#include "base/parallel.h"
#include "prepare/large_part.h"
#include "prepare/part_store.h"
#include "prepare/prediction.h"
#include "prepare/scoring.h"
#include "series/scores.h"
#include "table/csv/writer.h"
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

bool have_same_rows(std::span<const Part* const> parts) {
  return std::ranges::all_of(parts, [&](const Part* part) { return part->rows == parts[0]->rows; });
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
void add_truth(std::vector<OutputColumn>& columns, const Part& part, RowRange rows,
               const Preprocessing& preprocessing) {
  const std::vector<Target>& targets = preprocessing.targets;
  const auto truth = std::span(part.truth).subspan(rows.first * targets.size(), rows.count * targets.size());
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const bool is_named = targets.size() > 1 || preprocessing.task == Task::several;
    OutputColumn& column = columns.emplace_back();
    column = {is_named ? "actual_" + targets[i].name : "actual", {}, column_of(truth, i, targets.size())};
    if (preprocessing.task_of(i) != Task::classification) continue;
    for (const double label : std::exchange(column.numbers, {}))
      column.texts.push_back(std::isnan(label) ? "" : preprocessing.classes_of(i)[static_cast<std::size_t>(label)]);
  }
  if (preprocessing.classes.empty()) return;
  columns.push_back({"actual"});
  for (const std::int32_t label : std::span(part.samples->labels).subspan(rows.first, rows.count))
    columns.back().texts.push_back(preprocessing.classes[label]);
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
  return with_loss(loss.finish().front(), tally.metrics());
}

}  // namespace

Blend blend(Device& device, std::span<const KeptFit> members, const std::string& name) {
  std::vector<const Part*> parts;
  for (const KeptFit& member : members) parts.push_back(&part_named(*member.fit->data, name).scored());
  const bool are_alike = have_same_rows(parts);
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
  result.metrics =
      with_loss(loss.finish().front(), decoded_metrics(result.decoded, best.recipe.model().outputs_per_target,
                                                       result.part, members.front().preprocessing()));
  if (store_of(part_named(*best.data, name)) != nullptr) result.metrics = metrics_of_all_rows(device, members, name);
  return result;
}

BlendInPieces::BlendInPieces(Device& device, std::span<const KeptFit> members, const std::string& name) {
  std::vector<const Part*> parts;
  for (const KeptFit& member : members) parts.push_back(&part_named(*member.fit->data, name));
  const Preprocessing& preprocessing = members.front().fit->data->preprocessing;
  // If the rows are sorted, any range of the combined rows is also one range of each member's own rows.
  const auto is_in_order = [](const Part* part) { return !part->excerpt && std::ranges::is_sorted(part->rows); };
  if (!preprocessing.classes.empty() && std::ranges::all_of(parts, is_in_order))
    whole_.part = have_same_rows(parts) ? *parts[0] : union_of(parts);
  if (!has_many_scores(part(), preprocessing)) {
    whole_ = blend(device, members, name);
    return;
  }
  members_.reserve(members.size());
  for (std::size_t i = 0; i < members.size(); ++i) {
    members_.push_back({members[i], *parts[i], members[i].preprocessing(),
                        Evaluator(device, members[i].fit->recipe.job, {&members[i].weights(), 1}),
                        std::vector<double>(parts[i]->count())});
  }
}

std::vector<double> BlendInPieces::predict(RowRange rows) {
  const auto wanted = std::span(part().rows).subspan(rows.first, rows.count);
  EnsembleMean mean(rows.count);
  for (Member& member : members_) {
    const std::vector<std::int64_t>& own = member.part.rows;
    const auto first = std::ranges::lower_bound(own, wanted.front());
    const auto end = std::ranges::upper_bound(own, wanted.back());
    if (first == end) continue;
    std::vector<std::size_t> places;
    for (auto row = first; row != end; ++row) places.push_back(std::ranges::lower_bound(wanted, *row) - wanted.begin());
    mean.add(member.evaluator.decoded_rows(0, *member.part.samples, {first - own.begin(), end - first},
                                           member.preprocessing, member.losses),
             member.kept.ensemble_weight, places);
  }
  return std::move(mean.finish());
}

void BlendInPieces::for_each(const std::function<void(RowRange, std::span<const double>)>& visit) {
  if (members_.empty()) return visit({0, part().count()}, whole_.decoded);
  for_each_range(part().count(), rows_to_score_at_once(members_.front().preprocessing),
                 [&](RowRange rows) { visit(rows, predict(rows)); });
}

Blend BlendInPieces::scored() && {
  if (members_.empty()) return std::move(whole_);
  const Value metrics =
      metrics_in_pieces(part(), {}, members_.front().preprocessing, [&](RowRange rows) { return predict(rows); });
  EnsembleMean loss(1);
  for (const Member& member : members_) {
    loss.add(std::array{mean_loss(member.kept.fit->recipe.model(), *member.part.samples, member.losses)},
             member.kept.ensemble_weight * static_cast<double>(member.part.count()));
  }
  return {std::move(whole_.part), {}, with_loss(loss.finish().front(), metrics)};
}

Blend blend_for_metrics(Device& device, std::span<const KeptFit> members, const std::string& name) {
  return BlendInPieces(device, members, name).scored();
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

void write_out_of_fold(const std::filesystem::path& path, Device& device, std::span<const KeptFit> fits, int folds) {
  BlendInPieces held_out(device, fits, "validation");
  const Part& part = held_out.part();
  std::vector<std::int64_t> fold_of(part.rows.size());
  for (const KeptFit& kept : fits) {
    for (const std::size_t place : places_among(part.rows, kept.fit->data->validation))
      fold_of[place] = kept.fit->index % folds;
  }
  const Preprocessing preprocessing = fits.front().preprocessing();
  NewFile file(path);
  CsvWriter csv(false);
  held_out.for_each([&](RowRange rows, std::span<const double> decoded) {
    OutputColumn row_column{"row"}, fold_column{"fold"};
    for (std::int64_t i = rows.first; i < rows.first + rows.count; ++i) {
      row_column.texts.push_back(std::to_string(part.rows[i]));
      fold_column.texts.push_back(std::to_string(fold_of[i]));
    }
    std::vector<std::int64_t> in_order(rows.count);
    std::iota(in_order.begin(), in_order.end(), 0);
    std::vector<OutputColumn> columns = prediction_columns(
        in_order, rows.count, decoded, fits.front().fit->recipe.model().outputs_per_target, preprocessing);
    columns.insert(columns.begin(), {row_column, fold_column});
    add_truth(columns, part, rows, preprocessing);
    if (rows.first == 0) write_header(csv, columns);
    write_rows(csv, columns);
    file.append(csv.take());
  });
  file.append(std::move(csv).finish());
  file.commit();
}

}  // namespace lamina
