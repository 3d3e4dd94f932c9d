#include "prepare/reconstruction.h"

#include <fmt/core.h>

namespace lamina {
namespace {

class ReconstructionKind : public DataKind {
 public:
  Value stored(Value of_table) const override {
    of_table.set("source", reconstruction_source);
    return of_table;
  }
};

}  // namespace

std::shared_ptr<const DataKind> reconstruction_kind() {
  static const auto kind = std::make_shared<const ReconstructionKind>();
  return kind;
}

void name_input_targets(Preprocessing& fitted) {
  fitted.targets.clear();
  for (const Feature& feature : fitted.features) {
    const auto add = [&](const std::string& suffix) {
      fitted.targets.push_back({fitted.columns[feature.column] + suffix});
    };
    if (feature.type != ColumnType::category) add("");
    for (const double period : feature.periods) {
      add(fmt::format("_sin{:g}", period));
      add(fmt::format("_cos{:g}", period));
    }
    for (const std::string& category : feature.categories) add("=" + category);
    if (feature.flags_missing) add("_missing");
  }
}

void set_target_means(Preprocessing& fitted, const Part& train) {
  const auto rows = static_cast<double>(train.count());
  for (std::size_t i = 0; i < train.truth.size(); ++i)
    fitted.targets[i % fitted.targets.size()].mean += train.truth[i] / rows;
}

std::vector<double> target_inputs(Samples& samples) {
  samples.labels.clear();
  samples.targets = samples.inputs.front();
  const Numbers& numbers = *samples.targets.numbers;
  if (const auto* floats = std::get_if<std::vector<float>>(&numbers)) return {floats->begin(), floats->end()};
  return std::get<std::vector<double>>(numbers);
}

}  // namespace lamina
