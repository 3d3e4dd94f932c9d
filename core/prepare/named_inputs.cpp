#include "prepare/named_inputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/options.h"
#include "prepare/target_statistics.h"
#include "table/text.h"

namespace lamina {
namespace {

int column_named(const std::vector<std::string>& columns, const Value& name) {
  const auto count = std::ssize(columns);
  if (name.kind() == Value::Kind::integer) {
    if (name.integer() >= -count && name.integer() < count) return static_cast<int>((name.integer() + count) % count);
    throw InputError(name.location, fmt::format("There is no column {}: the data has {}.", name.integer(), count));
  }
  const auto found = std::ranges::find(columns, name.text());
  if (found != columns.end()) return static_cast<int>(found - columns.begin());
  throw InputError(name.location, fmt::format("The data has no column {}.{}", tables::in_quotes(name.text()),
                                              suggestion(name.text(), columns)));
}

}  // namespace

std::vector<int> inputs_of_columns(const Preprocessing& preprocessing, std::span<const Value> names) {
  const std::vector<Feature>& features = preprocessing.features;
  std::vector<int> feature_of(preprocessing.columns.size(), -1);
  for (int i = 0; i < std::ssize(features); ++i) feature_of[features[i].column] = i;
  const std::vector<int> starts = input_starts(features);
  std::vector<int> inputs;
  std::vector<bool> is_chosen(features.size());
  for (const Value& name : names) {
    const int column = column_named(preprocessing.columns, name);
    const std::string label = tables::in_quotes(preprocessing.columns[column]);
    const int feature = feature_of[column];
    if (feature < 0) {
      const bool is_target = std::ranges::count(preprocessing.target_columns, column) > 0;
      throw InputError(name.location,
                       fmt::format("Column {} is no input of the model, since it {}.", label,
                                   is_target ? "is a target" : "was left out. To keep it, list it in data.features"));
    }
    if (is_chosen[feature]) throw InputError(name.location, fmt::format("Column {} is named twice.", label));
    is_chosen[feature] = true;
    for (int input = starts[feature]; input < starts[feature + 1]; ++input) inputs.push_back(input);
  }
  if (!preprocessing.statistics) return inputs;
  const TargetStatistics& statistics = *preprocessing.statistics;
  const auto is_known = [&](int source) { return source < 0 || is_chosen[statistics.sources[source].feature]; };
  for (int i = 0; i < statistics.width(); ++i) {
    const TargetStatistics::Lookup& lookup = statistics.lookups[i / statistics.channels];
    if (is_known(lookup.first) && is_known(lookup.second)) inputs.push_back(statistics.first_input + i);
  }
  return inputs;
}

}  // namespace lamina
