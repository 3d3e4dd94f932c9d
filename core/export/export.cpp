#include "export/export.h"

#include "audio/sound_kind.h"
#include "export/forecast.h"
#include "export/raw_inputs.h"
#include "export/scaling.h"
#include "prepare/scoring.h"
#include "prepare/target_groups.h"
#include "series/windows.h"

namespace lamina {
namespace {

/// The graph's form of `decode_row`, for one task whose outputs are `width` columns.
int decode(Graph& graph, int outputs, int width, std::span<const Units> units, const Preprocessing& preprocessing) {
  if (preprocessing.task == Task::classification) {
    if (width == 1) outputs = graph.side_by_side({graph.op("Sub", {graph.vector({1}), outputs}), outputs});
    const Calibration& calibration = preprocessing.calibration;
    if (calibration.is_identity()) return outputs;
    int powers = graph.op("Pow", {outputs, graph.vector({1 / calibration.temperature})});
    if (!calibration.factors.empty()) powers = graph.op("Mul", {powers, graph.vector(calibration.factors)});
    return graph.op("Div", {powers, graph.op("ReduceSum", {powers, graph.vector({1}, Graph::Type::int64)})});
  }
  std::vector<Scaler> scalers;
  for (const Target& target : preprocessing.targets) {
    for (std::size_t i = 0; i < width / preprocessing.targets.size(); ++i)
      scalers.push_back(in_units(target.scaler, units.empty() ? Units::value : units[i]));
  }
  return trace_unscaling(graph, outputs, scalers);
}

/// For each group of targets, or for the one task of a model that has none.
std::vector<int> decode(Graph& graph, int outputs, const TrainedModel& member) {
  const Preprocessing& whole = member.preprocessing;
  if (whole.groups.empty())
    return {decode(graph, outputs, member.model->output_width(), member.model->output_units, whole)};
  std::vector<int> each;
  double first = 0;
  for (const TargetGroup& group : whole.groups) {
    std::vector<double> columns(group.outputs());
    for (double& column : columns) column = first++;
    each.push_back(decode(graph, graph.columns(outputs, columns), group.outputs(), group.units, alone(whole, group)));
  }
  return each;
}

/// As `EnsembleMean` does.
int ensemble_mean(Graph& graph, std::vector<int> predictions, const ModelFile& file) {
  if (predictions.size() == 1) return predictions.front();
  if (!file.is_weighted()) return graph.op("Mean", predictions);
  double total = 0;
  for (const TrainedModel& member : file.members) total += member.ensemble_weight;
  for (std::size_t i = 0; i < predictions.size(); ++i)
    predictions[i] = graph.op("Mul", {predictions[i], graph.vector({file.members[i].ensemble_weight / total})});
  return graph.op("Sum", predictions);
}

/// As `DecisionRule::choose` does: the positive class's probability is moved above or below all others.
int decide(Graph& graph, int probabilities, const Preprocessing& preprocessing) {
  const std::size_t positive = preprocessing.positive_class().value();
  const int own = graph.columns(probabilities, {static_cast<double>(positive)});
  const int is_reached = graph.op("GreaterOrEqual", {own, graph.vector({preprocessing.decision.threshold.value()})});
  std::vector<double> places(preprocessing.classes.size());
  places[positive] = 2;
  const int sign = graph.op("Where", {is_reached, graph.vector({1}), graph.vector({-1})});
  const int moved = graph.op("Add", {probabilities, graph.op("Mul", {sign, graph.vector(places)})});
  return graph.name_of(graph.node("ArgMax", {moved}, {{"axis", 1}}), preprocessing.classes);
}

std::vector<std::string> column_names(const Preprocessing& preprocessing, std::span<const std::string> per_target) {
  std::vector<std::string> names = preprocessing.classes;
  for (const Target& target : preprocessing.targets) {
    if (per_target.empty()) names.push_back(target.name);
    for (const std::string& suffix : per_target)
      names.push_back(suffix.empty() ? target.name : target.name + "_" + suffix);
  }
  return names;
}

std::string output_name(Task task) { return task == Task::regression ? "values" : "probabilities"; }

}  // namespace

Graph export_graph(const ModelFile& file) {
  const TrainedModel& first = file.members.front();
  if (audio::settings_of(first.preprocessing) != nullptr) {
    throw InputError(
        "This model cannot be exported. An exported graph goes from raw rows to a prediction, and enhancing sound "
        "needs spectra and their resynthesis. Use runner predict, or load the weights from model.safetensors.");
  }
  Graph graph;
  RawInputs inputs(graph, file.members);
  if (const std::vector<std::string>& names = first.model->hidden_names; !names.empty()) {
    if (series::window_of(first.preprocessing) != nullptr)
      throw InputError("The graph of a time series gives a forecast, and cannot end at a hidden layer.");
    graph.output(trace_model(*first.model, first.weights, graph, inputs.encode(first.preprocessing)), "values", names);
    return graph;
  }
  if (series::window_of(first.preprocessing) != nullptr) {
    std::vector<int> predictions;
    ForecastTracer tracer(graph, inputs, file);
    for (const TrainedModel& member : file.members) predictions.push_back(tracer.trace(member));
    graph.output(ensemble_mean(graph, predictions, file), "values",
                 column_names(series::single_step(first.preprocessing), first.model->outputs_per_target), "horizon");
    return graph;
  }
  const Preprocessing& preprocessing = first.preprocessing;
  // [group][member].
  std::vector<std::vector<int>> predictions(std::max<std::size_t>(preprocessing.groups.size(), 1));
  for (const TrainedModel& member : file.members) {
    const int outputs = trace_model(*member.model, member.weights, graph, inputs.encode(member.preprocessing));
    const std::vector<int> each = decode(graph, outputs, member);
    for (std::size_t i = 0; i < each.size(); ++i) predictions.at(i).push_back(each[i]);
  }
  for (std::size_t i = 0; i < preprocessing.groups.size(); ++i) {
    const TargetGroup& group = preprocessing.groups[i];
    graph.output(ensemble_mean(graph, predictions[i], file),
                 output_name(group.task) + "_" + preprocessing.targets[group.first].name,
                 column_names(alone(preprocessing, group), group.per_target));
  }
  if (!preprocessing.groups.empty()) return graph;
  const int mean = ensemble_mean(graph, predictions.front(), file);
  graph.output(mean, output_name(preprocessing.task), column_names(preprocessing, first.model->outputs_per_target));
  if (preprocessing.decision.threshold) {
    graph.output(decide(graph, mean, preprocessing), "prediction",
                 {preprocessing.columns[preprocessing.target_columns[0]]}, "rows", Graph::Type::text);
  }
  return graph;
}

}  // namespace lamina
