#include "train/intervals.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "engine/common.h"
#include "prepare/part_store.h"
#include "prepare/scoring.h"

namespace lamina {
namespace {

/// With more inputs or targets than these, the size of an error is estimated from the prediction alone. With more
/// targets, fewer quantiles are kept too.
constexpr int most_inputs = 256;
constexpr std::size_t few_targets = 16;
/// These keep the fit to a few hundredths of a second. Each limits the rows times the regressors of all targets.
constexpr std::int64_t most_numbers = 1 << 20;
constexpr std::int64_t most_fitted_numbers = 1 << 16;
constexpr std::int64_t least_rows = 400;
constexpr std::int64_t most_fitted_rows = 4000;

std::size_t outputs_of_target(const Model& model) { return outputs_for_each(model.outputs_per_target); }
std::size_t targets_of(const Model& model) { return model.output_width() / outputs_of_target(model); }

}  // namespace

bool Intervals::suit(const Dataset& data) {
  const Preprocessing& preprocessing = data.preprocessing;
  return preprocessing.task == Task::regression && preprocessing.kind == plain_table_kind() &&
         data.validation.count() > 1;
}

Intervals::Intervals(const Model& model, const Rows& held_out)
    : model_(model),
      inputs_(model.input_width() <= most_inputs && targets_of(model) <= few_targets ? model.input_width() : 0) {
  const std::size_t targets = targets_of(model);
  const auto numbers = static_cast<std::int64_t>((1 + inputs_) * targets);
  const std::vector<std::int64_t> picks =
      spread_picks(held_out.part.count(), std::max(most_numbers / numbers, least_rows));
  std::vector<double> regressors = regressors_of(held_out, picks);
  for (std::size_t target = 0; target < targets; ++target) {
    std::vector<double> truth;
    for (const std::int64_t row : picks) truth.push_back(held_out.part.truth[row * targets + target]);
    put_predictions(held_out, picks, target, regressors);
    bands_.emplace_back(regressors, truth, std::clamp(most_fitted_numbers / numbers, least_rows, most_fitted_rows),
                        targets <= few_targets ? 101 : 21);
  }
}

Intervals::Intervals(const Model& model, const Value& stored)
    : model_(model), inputs_(stored.at("uses_inputs").boolean() ? model.input_width() : 0) {
  for (const Value& band : stored.at("targets").items()) bands_.emplace_back(band, 1 + inputs_);
  if (bands_.size() != targets_of(model))
    throw InputError(stored.location, "The file is damaged: its 'intervals' are not those of its targets.");
}

Value Intervals::fit(const Model& model, const Rows& held_out) {
  if (!std::isfinite(std::reduce(held_out.decoded.begin(), held_out.decoded.end()))) return {};
  const Intervals fitted(model, held_out);
  Value bands = Value::list();
  for (const ConformalBand& band : fitted.bands_) bands.push_back(band.stored());
  return Value::map({{"uses_inputs", fitted.inputs_ > 0}, {"targets", std::move(bands)}});
}

std::vector<double> Intervals::regressors_of(const Rows& rows, std::span<const std::int64_t> picks) const {
  std::vector<double> regressors(picks.size() * (1 + inputs_));
  if (inputs_ == 0) return regressors;
  const auto place = [&](std::size_t pick) { return &regressors[pick * (1 + inputs_) + 1]; };
  if (!rows.part.samples->inputs.empty() || rows.part.samples->store) {
    for (std::size_t i = 0; i < picks.size(); ++i) read_inputs(*rows.part.samples, picks[i], place(i));
    return regressors;
  }
  std::unordered_map<std::int64_t, std::size_t> wanted;
  for (std::size_t i = 0; i < picks.size(); ++i) wanted.emplace(rows.part.rows[picks[i]], i);
  for (const Part* part : {&rows.data->train, &rows.data->validation}) {
    for (std::int64_t i = 0; i < part->count(); ++i) {
      if (const auto found = wanted.find(part->rows[i]); found != wanted.end())
        read_inputs(*part->samples, i, place(found->second));
    }
  }
  return regressors;
}

void Intervals::put_predictions(const Rows& rows, std::span<const std::int64_t> picks, std::size_t target,
                                std::span<double> regressors) const {
  const std::size_t output = target * outputs_of_target(model_) + central_output(model_.outputs_per_target);
  for (std::size_t i = 0; i < picks.size(); ++i)
    regressors[i * (1 + inputs_)] = rows.decoded[picks[i] * model_.output_width() + output];
}

std::vector<Interval> Intervals::of(const Rows& rows, double share) const {
  std::vector<Interval> intervals(rows.part.count() * bands_.size());
  const std::size_t width = 1 + inputs_;
  for_each_range(rows.part.count(), most_numbers / (1 + inputs_), [&](RowRange range) {
    std::vector<std::int64_t> picks(range.count);
    std::iota(picks.begin(), picks.end(), range.first);
    std::vector<double> regressors = regressors_of(rows, picks);
    for (std::size_t target = 0; target < bands_.size(); ++target) {
      put_predictions(rows, picks, target, regressors);
      for (std::size_t i = 0; i < picks.size(); ++i)
        intervals[picks[i] * bands_.size() + target] =
            bands_[target].interval(std::span(regressors).subspan(i * width, width), share);
    }
  });
  return intervals;
}

}  // namespace lamina
