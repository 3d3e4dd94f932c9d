#include "export/raw_inputs.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "export/scaling.h"
#include "prepare/column_types.h"
#include "prepare/target_statistics.h"

namespace lamina {
namespace {

using Type = Graph::Type;

/// `first`, `first + 1` and so on.
std::vector<double> counting(int first, std::size_t count) {
  std::vector<double> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// Empty unless each category is a number that float32 tells from the others.
std::vector<float> numeric_keys(const Feature& feature) {
  std::vector<float> keys;
  for (const std::string& category : feature.categories) {
    float key = 0;
    const char* end = category.data() + category.size();
    if (std::from_chars(category.data(), end, key).ptr != end || !(std::abs(key) < 0x1p24F)) return {};
    keys.push_back(key);
  }
  return std::set(keys.begin(), keys.end()).size() == keys.size() ? keys : std::vector<float>();
}

/// A graph compares texts exactly, so it knows the usual spellings of a missing value, and not each variant of them.
std::vector<std::string> missing_spellings(const Preprocessing& preprocessing) {
  const tables::CellRules rules(preprocessing.reading);
  std::set<std::string> words = {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null"};
  words.insert(rules.missing_words.begin(), rules.missing_words.end());
  return {words.begin(), words.end()};
}

std::vector<std::int64_t> whole(const std::vector<double>& numbers) { return {numbers.begin(), numbers.end()}; }

/// As `TargetStatistics::complete` does.
int with_statistics(Graph& graph, int inputs, const TargetStatistics& statistics) {
  std::vector<int> parts = {inputs};
  std::vector<double> order = counting(0, statistics.first_input);
  std::vector<int> indices;
  for (std::size_t i = 0; i < statistics.sources.size(); ++i) {
    const std::vector<std::int32_t>& kept = statistics.sources[i].kept;
    indices.push_back(graph.cast(graph.columns(inputs, counting(statistics.inputs[i], 1)), Type::int64));
    parts.push_back(graph.op("Gather", {graph.vector({kept.begin(), kept.end()}), indices.back()}));
    order[statistics.inputs[i]] = static_cast<double>(statistics.first_input + i);
  }
  for (const TargetStatistics::Lookup& lookup : statistics.lookups) {
    int key = indices[lookup.first];
    if (lookup.second >= 0) {
      const int count = graph.vector({static_cast<double>(statistics.sources[lookup.second].kept.size())}, Type::int64);
      key = graph.op("Add", {graph.op("Mul", {key, count}), indices[lookup.second]});
    }
    const int place = graph.look_up(key, lookup.keys, whole(counting(1, lookup.keys.size())));
    for (int channel = 0; channel < statistics.channels; ++channel) {
      std::vector<double> values;
      for (std::size_t i = channel; i < lookup.values.size(); i += statistics.channels)
        values.push_back(statistics.unit * static_cast<double>(lookup.values[i]));
      order.push_back(static_cast<double>(statistics.first_input + parts.size() - 1));
      parts.push_back(graph.op("Gather", {graph.vector(values), place}));
    }
  }
  return graph.columns(graph.side_by_side(parts), order);
}

}  // namespace

RawInputs::RawInputs(Graph& graph, std::span<const TrainedModel> members) : graph_(graph) {
  for (const TrainedModel& member : members) {
    for (const int column : member.preprocessing.constant_columns) places_.emplace(column, Place{Port::features});
    for (const Feature& feature : member.preprocessing.features) {
      Port port = feature.type == ColumnType::date ? Port::dates : Port::features;
      if (feature.type == ColumnType::category && numeric_keys(feature).empty()) port = Port::categories;
      Place& place = places_.emplace(feature.column, Place{port}).first->second;
      place.port = std::max(place.port, port);
    }
  }
  const auto declare = [&](Port port, const char* name, Type type) {
    std::vector<std::string> names;
    for (auto& [column, place] : places_) {
      if (place.port != port) continue;
      place.index = static_cast<int>(names.size());
      names.push_back(members.front().preprocessing.columns.at(column));
    }
    if (!names.empty()) ports_[port] = graph.input(name, type, std::move(names));
  };
  declare(Port::features, "features", Type::float32);
  declare(Port::categories, "categories", Type::text);
  declare(Port::dates, "dates", Type::float64);
}

int RawInputs::column(const Feature& feature) {
  const Place& place = places_.at(feature.column);
  return graph_.columns(ports_.at(place.port), counting(place.index, 1));
}

int RawInputs::is_missing(int numbers, const Preprocessing& preprocessing) {
  int missing = graph_.op("IsNaN", {numbers});
  for (const double stand_in : tables::CellRules(preprocessing.reading).missing_numbers) {
    missing = graph_.op("Or", {missing, graph_.op("Equal", {numbers, graph_.vector({stand_in})})});
  }
  return missing;
}

/// Numbers and booleans go through the graph together, as one matrix.
void RawInputs::encode_numbers(const Preprocessing& preprocessing, std::vector<Block>& blocks) {
  std::vector<double> sources, fills, flagged;
  std::vector<Scaler> scalers;
  std::vector<int> value_places, flag_places;
  int place = 0;
  for (const Feature& feature : preprocessing.features) {
    if (feature.type == ColumnType::number || feature.type == ColumnType::boolean) {
      if (feature.flags_missing) {
        flagged.push_back(static_cast<double>(sources.size()));
        flag_places.push_back(place + 1);
      }
      sources.push_back(places_.at(feature.column).index);
      fills.push_back(feature.scaler.apply(feature.fill));
      scalers.push_back(feature.scaler);
      value_places.push_back(place);
    }
    place += feature.width();
  }
  if (sources.empty()) return;
  const int raw = graph_.columns(ports_.at(Port::features), sources);
  const int missing = is_missing(raw, preprocessing);
  blocks.push_back(
      {graph_.op("Where", {missing, graph_.vector(fills), trace_scaling(graph_, raw, scalers)}), value_places});
  if (!flagged.empty()) blocks.push_back({graph_.columns(graph_.cast(missing, Type::float32), flagged), flag_places});
}

int RawInputs::encode_date(const Feature& feature) {
  const auto with = [&](const char* op, int value, double operand) {
    return graph_.op(op, {value, graph_.vector({operand}, Type::float64)});
  };
  const int raw = column(feature);
  const int missing = graph_.op("Not", {graph_.op("Equal", {raw, raw})});
  const int days = graph_.op("Where", {missing, graph_.vector({feature.fill}, Type::float64), raw});
  std::vector<int> parts = {with("Div", with("Sub", days, feature.scaler.offset), feature.scaler.divisor)};
  for (const double period : feature.periods) {
    // Runtimes have the sine in float64, but not all of them the cosine.
    const int angle = with("Mul", days, 2 * std::numbers::pi / period);
    parts.push_back(graph_.op("Sin", {angle}));
    parts.push_back(graph_.op("Sin", {with("Add", angle, std::numbers::pi / 2)}));
  }
  if (feature.flags_missing) parts.push_back(graph_.cast(missing, Type::float64));
  return graph_.cast(graph_.side_by_side(parts), Type::float32);
}

int RawInputs::encode_category(const Feature& feature, const Preprocessing& preprocessing) {
  const int raw = column(feature);
  const bool is_text = places_.at(feature.column).port == Port::categories;
  const std::vector<double> codes = counting(1, feature.categories.size());
  const int code =
      graph_.look_up(raw, is_text ? Graph::Attribute(feature.categories) : numeric_keys(feature), whole(codes));
  const int encoded = graph_.cast(
      feature.as_index ? code : graph_.op("Equal", {code, graph_.vector(codes, Type::int64)}), Type::float32);
  if (!feature.flags_missing) return encoded;
  const std::vector<std::string> spellings = missing_spellings(preprocessing);
  const int missing = is_text ? graph_.look_up(raw, spellings, std::vector<std::int64_t>(spellings.size(), 1))
                              : is_missing(raw, preprocessing);
  return graph_.side_by_side({encoded, graph_.cast(missing, Type::float32)});
}

int RawInputs::encode(const Preprocessing& preprocessing) {
  std::vector<Block> blocks;
  encode_numbers(preprocessing, blocks);
  int width = 0;
  for (const Feature& feature : preprocessing.features) {
    std::vector<int> places(feature.width());
    std::iota(places.begin(), places.end(), width);
    if (feature.type == ColumnType::date) blocks.push_back({encode_date(feature), places});
    if (feature.type == ColumnType::category) blocks.push_back({encode_category(feature, preprocessing), places});
    width += feature.width();
  }
  std::vector<int> matrices;
  std::vector<double> order(width);
  int source = 0;
  for (const Block& block : blocks) {
    matrices.push_back(block.matrix);
    for (const int place : block.places) order[place] = source++;
  }
  const int joined = graph_.side_by_side(matrices);
  const int inputs = std::ranges::is_sorted(order) ? joined : graph_.columns(joined, order);
  return preprocessing.statistics ? with_statistics(graph_, inputs, *preprocessing.statistics) : inputs;
}

}  // namespace lamina
