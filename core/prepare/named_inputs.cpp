#include "prepare/named_inputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "prepare/target_statistics.h"
#include "table/table.h"
#include "table/text.h"

namespace lamina {
namespace {

/// The columns' names, without rows.
tables::Table header_of(const Preprocessing& preprocessing) {
  tables::Table table;
  table.file = "the data";
  table.has_header = true;
  for (const std::string& name : preprocessing.columns) table.columns.push_back({name});
  return table;
}

}  // namespace

std::vector<int> inputs_of_columns(const Preprocessing& preprocessing, std::span<const Value> names) {
  const std::vector<Feature>& features = preprocessing.features;
  std::vector<int> feature_of(preprocessing.columns.size(), -1);
  for (int i = 0; i < std::ssize(features); ++i) feature_of[features[i].column] = i;
  const std::vector<int> starts = input_starts(features);
  const tables::Table header = header_of(preprocessing);
  std::vector<int> inputs;
  std::vector<bool> is_chosen(features.size());
  for (const Value& name : names) {
    const int column = tables::require_column(header, name);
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
