#include "learner/explanation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/options.h"
#include "explain/shapley.h"
#include "prepare/column_types.h"
#include "prepare/encode.h"
#include "report/text.h"
#include "table/text.h"

namespace lamina {
namespace {

constexpr std::size_t most_columns = 4096;
constexpr int shuffles = 5;
/// Importance is computed on evenly spread rows, as many as keep it within this number of predictions.
constexpr std::int64_t importance_predictions = 2'000'000;
constexpr std::int64_t least_importance_rows = 500;
constexpr std::int64_t most_background_rows = 100'000;
/// Fewer rows than these say little about the usual case.
constexpr std::int64_t few_rows = 20;

Mixer mixer_of(LoadedModel& model) {
  if (model.preprocessing().kind != plain_table_kind())
    throw InputError(
        "Only a model of a plain table can be explained, and this is one of a series, of sound or of a "
        "reconstruction.");
  std::vector<Mixer::Member> members;
  for (const TrainedModel& member : model.file().members) {
    members.push_back(
        {&member.preprocessing,
         [&model, i = members.size()](const Samples& samples) { return model.predict(i, samples).outputs; },
         member.ensemble_weight});
  }
  Mixer mixer(std::move(members), model.file().fp64);
  if (mixer.columns().size() <= most_columns) return mixer;
  throw InputError(fmt::format("The model reads {} columns, and at most {} can be explained.", mixer.columns().size(),
                               most_columns));
}

/// Adds at most `most` of the file's rows, and returns them as encoded for the last member.
Part add_rows(Mixer& mixer, const LoadedModel& model, InputFile& file, std::int64_t most) {
  Part part;
  for (std::size_t member = 0; member < model.file().members.size(); ++member) {
    Preprocessing own = model.file().members[member].preprocessing;
    own.statistics = nullptr;
    const tables::Table table = file.aligned(own);
    tables::Rows rows = spread_picks(std::ssize(file.layout().rows()), most);
    for (std::int64_t& row : rows) row = file.layout().rows()[row];
    part = tables::encode_rows(table, std::move(rows), own, model.file().fp64, true);
    if (part.count() > 0) mixer.add_rows(member, *part.samples, spread_picks(part.count(), most));
  }
  return part;
}

[[noreturn]] void refuse_infinite(const std::string& input) {
  throw RunError(
      fmt::format("A prediction from the cells of {} is not finite. Look for a value far out of range.", input));
}

/// The decoded output of the class or target that is to be explained. Nothing stands for each row's predicted class.
std::optional<std::size_t> output_to_explain(const LoadedModel& model, const std::string& of) {
  const Preprocessing& preprocessing = model.preprocessing();
  std::vector<std::string> names = preprocessing.classes;
  for (const Target& target : preprocessing.targets) names.push_back(target.name);
  // The outputs of several losses are known by their columns in `predict`, since two targets may have one class.
  if (preprocessing.task == Task::several) names = output_names(preprocessing, {});
  std::optional<std::size_t> place = preprocessing.classes.empty() ? 0 : preprocessing.positive_class();
  if (!of.empty()) {
    const std::int32_t found = tables::CategoryIndex(names).find(of);
    if (found < 0) {
      throw InputError(fmt::format("{} is {}, which the model does not predict.{} It predicts {}.", option_name("of"),
                                   tables::in_quotes(of), suggestion(of, names), tables::some_of(names, 20)));
    }
    place = found;
  }
  const std::span<const std::string> per_target = model.model().outputs_per_target;
  if (place && !per_target.empty()) place = *place * per_target.size() + central_output(per_target);
  notice(place ? fmt::format("The values add up to {}.",
                             tables::in_quotes(output_names(preprocessing, per_target)[*place]))
               : "The values add up to the probability of each row's predicted class.");
  return place;
}

void check_background(std::int64_t rows, const TableRequest& request, const ShapleyRequest& shapley) {
  if (!shapley.background.empty() || rows >= few_rows) return;
  const std::string text = fmt::format(
      "A row is explained by how it differs from the usual rows, and {} has only {}. Name some, such as the training "
      "file's, with {}.",
      request.input.starts_with(tables::memory_prefix) ? "the input" : request.input, counted_text(rows, "row"),
      option_name("background"));
  if (rows < 2) throw InputError(text);
  warn(text);
}

}  // namespace

Importance explain_columns(LoadedModel& model, const TableRequest& request) {
  if (model.preprocessing().task == Task::several) {
    throw InputError(
        fmt::format("Importance needs a model with one loss. To explain one output of this model, add {} and {}.",
                    option_name("rows"), option_name("of")));
  }
  Mixer mixer = mixer_of(model);
  InputFile file = open_table(model, request, Reading::labelled_whole);
  const std::int64_t affordable = importance_predictions / (shuffles * std::ssize(mixer.columns()));
  const Part part = add_rows(mixer, model, file, std::max(affordable, least_importance_rows));
  if (part.count() < 2) throw InputError({request.input}, "Importance needs at least two rows with a target.");
  Importance importance =
      permutation_importance(mixer, part, spread_picks(part.count(), part.count()), model.preprocessing().task,
                             model.model().outputs_per_target, shuffles);
  if (!std::isfinite(importance.error)) refuse_infinite(request.input);
  return importance;
}

Value to_value(const Importance& importance) {
  std::vector<Value::Entry> means, spreads;
  for (const Importance::Column& column : importance.columns) {
    means.push_back({column.name, column.mean});
    spreads.push_back({column.name, column.spread});
  }
  return Value::map({{"metric", importance.metric},
                     {"error", importance.error},
                     {"rows", importance.rows},
                     {"importance", Value::map(std::move(means))},
                     {"spread", Value::map(std::move(spreads))}});
}

std::vector<OutputColumn> explain_rows(LoadedModel& model, const TableRequest& request, const ShapleyRequest& shapley) {
  if (shapley.orders < 0 || shapley.orders > most_orders) {
    throw InputError(fmt::format("{} must be a whole number from 1 to {}, but is {}.", option_name("orders"),
                                 most_orders, shapley.orders));
  }
  Mixer mixer = mixer_of(model);
  const std::optional<std::size_t> output = output_to_explain(model, shapley.of);
  InputFile file = open_table(model, request, Reading::unlabelled_whole);
  const std::int64_t rows = add_rows(mixer, model, file, file.rows()).count();
  check_background(rows, request, shapley);
  if (!shapley.background.empty()) {
    InputFile usual =
        open_table(model, {shapley.background, "", request.tables, request.settings}, Reading::unlabelled_whole);
    add_rows(mixer, model, usual, most_background_rows);
  }
  const std::vector<double> predictions =
      mixer.predict(mixer.rows(), [](std::int64_t row) { return Mixer::Mixture{row}; });
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!std::ranges::all_of(predictions, is_finite)) refuse_infinite(request.input);
  const std::size_t width = predictions.size() / mixer.rows();
  std::vector<std::size_t> outputs;
  for (std::int64_t row = 0; row < rows; ++row)
    outputs.push_back(
        output ? *output : model.preprocessing().decision.choose(std::span(predictions).subspan(row * width, width)));

  ShapleyValues values = shapley_values(mixer, predictions, outputs, shapley.orders);
  if (!std::ranges::all_of(values.values, is_finite)) refuse_infinite(request.input);
  notice(
      fmt::format("Each row was explained against {}, {}.", counted_text(values.background_rows, "background row"),
                  values.orders == 0 ? "exactly" : "by " + counted_text(values.orders, "order") + " of the columns"));
  std::vector<OutputColumn> columns = {{"base", {}, std::move(values.bases)}};
  const std::vector<std::string>& names = mixer.columns();
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::string name = names[i];
    while (name == "base" || (name != names[i] && std::ranges::count(names, name) > 0)) name.insert(0, "input_");
    columns.push_back({name, {}, column_of(values.values, i, names.size())});
  }
  return file.with_kept(std::move(columns));
}

}  // namespace lamina
