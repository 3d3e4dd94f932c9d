#include "learner/row_predictor.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/ensemble_mean.h"
#include "learner/loaded_model.h"
#include "prepare/scoring.h"

namespace lamina {
namespace {

struct RowScratch {
  std::vector<RawCell> cells;
  std::vector<double> inputs;
  std::vector<double> outputs;
  EnsembleMean mean{1};
};

}  // namespace

std::vector<RawInput> raw_inputs(const ModelFile& file) {
  std::vector<RawInput> inputs;
  std::unordered_map<std::string, std::size_t> places;
  for (const TrainedModel& member : file.members) {
    for (const Feature& feature : member.preprocessing.features) {
      const std::string& name = member.preprocessing.columns[feature.column];
      const auto [place, is_new] = places.try_emplace(name, inputs.size());
      if (is_new) inputs.push_back({name, feature.type, feature.low, feature.high, &feature.scaler});
      RawInput& input = inputs[place->second];
      input.low = std::min(input.low, feature.low);
      input.high = std::max(input.high, feature.high);
    }
  }
  return inputs;
}

RowPredictor::RowPredictor(std::shared_ptr<const ModelFile> file, bool fp64) : file_(std::move(file)) {
  const ContextScope scope(alone_);
  std::unordered_map<std::string, std::size_t> place_of;
  for (const RawInput& input : raw_inputs(*file_)) place_of.emplace(input.name, place_of.size());
  for (const TrainedModel& trained : file_->members) {
    RawRowEncoder encoder(trained.preprocessing);
    std::vector<std::size_t> places;
    for (const std::string& name : encoder.columns()) places.push_back(place_of.at(name));
    members_.push_back({trained, std::move(encoder), std::move(places),
                        make_cpu_row_model(inference_job(trained, fp64 || file_->fp64), trained.weights)});
  }
}

void RowPredictor::predict(std::span<const RawCell> row, std::span<double> decoded) const {
  const ContextScope scope(alone_);
  thread_local RowScratch scratch;
  auto& [cells, inputs, outputs, mean] = scratch;
  mean.clear();
  for (const Member& member : members_) {
    const Model& model = *member.trained.model;
    cells.clear();
    for (const std::size_t place : member.places) cells.push_back(row[place]);
    inputs.resize(member.encoder.width());
    outputs.resize(model.output_width());
    member.encoder.encode(cells, inputs.data());
    member.model->predict(inputs, outputs);
    decode_row(outputs_of(model, outputs), member.trained.preprocessing, decoded);
    mean.add(decoded, member.trained.ensemble_weight);
  }
  std::ranges::copy(mean.finish(), decoded.begin());
  if (!std::ranges::all_of(decoded, [](double value) { return std::isfinite(value); }))
    throw RunError("The prediction for this row is not finite. Look for a value far out of range.");
}

}  // namespace lamina
