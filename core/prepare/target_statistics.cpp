#include "prepare/target_statistics.h"

#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <functional>
#include <numeric>

#include "base/parallel.h"
#include "metrics/summary.h"
#include "prepare/column_types.h"

namespace lamina {
namespace {

using Lookup = TargetStatistics::Lookup;

/// With fewer categories than this, each has enough rows for an embedding to learn all that a mean could tell.
constexpr std::size_t least_categories = 21;
constexpr std::int64_t least_embedded_rows = 20;
constexpr std::size_t most_paired_sources = 10;
/// Pairs may have a key for every row, and they all go into the model file.
constexpr std::int64_t most_paired_keys = 1'500'000;
constexpr std::size_t most_means = 3;
constexpr std::size_t folds = 10;
/// A mean is drawn toward that of all rows as if the category had so many more rows of that value.
constexpr double prior_rows = 3;

/// The numbers are stored as one string, since a JSON list of them would take far more memory to read.
std::string text_of(const auto& numbers) { return fmt::format("{}", fmt::join(numbers, " ")); }

template <class T> std::vector<T> numbers_of(const Value& stored) {
  std::vector<T> numbers;
  const char* end = stored.text().data() + stored.text().size();
  for (const char* next = stored.text().data(); next < end; ++next) {
    const auto [after, error] = std::from_chars(next, end, numbers.emplace_back());
    require_valid(error == std::errc(), stored, "a table of target statistics");
    next = after;
  }
  return numbers;
}

std::vector<std::int32_t> indices_of(const tables::Table& table, const tables::Rows& rows, const Feature& feature) {
  const tables::Words& words = *table.columns[feature.column].words;
  const std::vector<std::int32_t> places = tables::places_among(words.distinct, feature.categories);
  std::vector<std::int32_t> indices;
  indices.reserve(rows.size());
  for (const std::int64_t row : rows) indices.push_back(words.codes[row] < 0 ? 0 : places[words.codes[row]] + 1);
  return indices;
}

std::size_t mean_count(const Preprocessing& fitted) {
  return std::min(most_means, fitted.task == Task::classification ? fitted.classes.size() - 1 : fitted.targets.size());
}

/// The values whose means the lookups hold, as [channel][row], each less its mean over all rows.
std::vector<std::vector<double>> centred_targets(const tables::Table& table, const tables::Rows& rows,
                                                 const Preprocessing& fitted) {
  std::vector<std::int32_t> by_rows(fitted.classes.size());
  std::iota(by_rows.begin(), by_rows.end(), 0);
  std::ranges::stable_sort(by_rows, std::greater(), [&](std::int32_t label) { return fitted.class_counts[label]; });
  std::vector<std::vector<double>> targets(mean_count(fitted));
  for (std::size_t i = 0; i < targets.size(); ++i) {
    std::vector<double>& values = targets[i];
    if (fitted.task == Task::classification) {
      const Feature labels{.column = fitted.target_columns.front(), .categories = fitted.classes};
      for (const std::int32_t index : indices_of(table, rows, labels))
        values.push_back(index == by_rows[i] + 1 ? 1 : 0);
    } else {
      table.columns[fitted.target_columns[i]].for_each(
          rows, [&](std::int64_t, double value) { values.push_back(fitted.targets[i].scaler.apply(value)); });
    }
    const double mean = mean_of(values);
    for (double& value : values) value -= mean;
  }
  return targets;
}

/// One channel of a lookup, before it is scaled.
struct Channel {
  std::vector<double> by_row;
  std::vector<double> by_key = {0};
};

/// `order` has the rows, sorted by their `keys`.
std::vector<Channel> channels_of(std::span<const std::int64_t> keys, std::span<const std::size_t> order,
                                 const std::vector<std::vector<double>>& targets) {
  std::vector<Channel> channels(1 + targets.size(), {std::vector<double>(keys.size())});
  while (!order.empty()) {
    const auto same = order.first(
        std::ranges::find_if(order, [&](std::size_t row) { return keys[row] != keys[order[0]]; }) - order.begin());
    order = order.subspan(same.size());
    const auto count = static_cast<double>(same.size());
    std::array<double, folds> counts{};
    for (const std::size_t row : same) {
      ++counts[row % folds];
      channels[0].by_row[row] = std::log(count);
    }
    channels[0].by_key.push_back(std::log1p(count));
    for (std::size_t i = 0; i < targets.size(); ++i) {
      std::array<double, folds> sums{};
      for (const std::size_t row : same) sums[row % folds] += targets[i][row];
      const double sum = std::reduce(sums.begin(), sums.end());
      for (const std::size_t row : same)
        channels[1 + i].by_row[row] = (sum - sums[row % folds]) / (count - counts[row % folds] + prior_rows);
      channels[1 + i].by_key.push_back(sum / (count + prior_rows));
    }
  }
  return channels;
}

Scaler scaler_of(const std::vector<double>& values) {
  const Summary summary = Summary::of(values);
  const double deviation = std::sqrt(summary.squares / static_cast<double>(summary.count));
  return {.offset = summary.mean, .divisor = deviation > 1e-9 ? deviation : 1, .curve = Scaler::Curve::smooth_clip};
}

}  // namespace

void TargetStatistics::locate(const std::vector<Feature>& features) {
  const std::vector<int> starts = input_starts(features);
  inputs.clear();
  for (const Source& source : sources) inputs.push_back(starts[source.feature]);
  first_input = starts.back();
}

Value to_value(const TargetStatistics& statistics) {
  Value sources = Value::list();
  for (const TargetStatistics::Source& source : statistics.sources)
    sources.push_back(Value::map({{"feature", source.feature}, {"kept", text_of(source.kept)}}));
  Value lookups = Value::list();
  for (const Lookup& lookup : statistics.lookups) {
    lookups.push_back(Value::map({{"first", lookup.first},
                                  {"second", lookup.second},
                                  {"keys", text_of(lookup.keys)},
                                  {"values", text_of(lookup.values)}}));
  }
  return Value::map({{"channels", statistics.channels}, {"sources", sources}, {"lookups", lookups}});
}

TargetStatistics target_statistics_from_value(const Value& stored, const std::vector<Feature>& features) {
  const auto whole = [](const Value& number, std::int64_t least, std::int64_t end) {
    require_valid(number.integer() >= least && number.integer() < end, number, "a number of the target statistics");
    return static_cast<int>(number.integer());
  };
  TargetStatistics statistics{{}, {}, whole(stored.at("channels"), 1, 2 + most_means)};
  for (const Value& item : stored.at("sources").items()) {
    const int least = statistics.sources.empty() ? 0 : statistics.sources.back().feature + 1;
    const auto& [feature, kept] = statistics.sources.emplace_back(TargetStatistics::Source{
        whole(item.at("feature"), least, std::ssize(features)), numbers_of<std::int32_t>(item.at("kept"))});
    require_valid(features[feature].as_index && kept.size() == features[feature].categories.size() + 1 &&
                      std::ranges::min(kept) >= 0 && std::ranges::max(kept) < std::ssize(kept),
                  item, "a column of the target statistics");
  }
  for (const Value& item : stored.at("lookups").items()) {
    const std::int64_t sources = std::ssize(statistics.sources);
    const Lookup& lookup = statistics.lookups.emplace_back(
        Lookup{whole(item.at("first"), 0, sources), whole(item.at("second"), -1, sources),
               numbers_of<std::int64_t>(item.at("keys")), numbers_of<std::int64_t>(item.at("values"))});
    require_valid(
        std::ranges::is_sorted(lookup.keys) && lookup.values.size() == (lookup.keys.size() + 1) * statistics.channels,
        item, "a table of target statistics");
  }
  statistics.locate(features);
  return statistics;
}

namespace tables {

std::shared_ptr<const TargetStatistics> choose_statistics(const Table& table, const Rows& rows,
                                                          const Preprocessing& fitted) {
  TargetStatistics statistics{{}, {}, 1 + static_cast<int>(mean_count(fitted))};
  for (int i = 0; i < std::ssize(fitted.features); ++i) {
    const Feature& feature = fitted.features[i];
    if (feature.categories.size() < least_categories) continue;
    std::vector<std::int64_t> counts(feature.categories.size() + 1);
    for (const std::int32_t index : indices_of(table, rows, feature)) ++counts[index];
    statistics.lookups.push_back({static_cast<int>(statistics.sources.size())});
    std::vector<std::int32_t>& kept = statistics.sources.emplace_back(TargetStatistics::Source{i, {0}}).kept;
    for (std::int32_t last = 0; kept.size() < counts.size();)
      kept.push_back(counts[kept.size()] >= least_embedded_rows ? ++last : 0);
  }
  if (statistics.sources.empty()) return nullptr;
  const auto paired = static_cast<int>(std::min(statistics.sources.size(), most_paired_sources));
  for (int second = 1; second < paired && second * (second + 1) / 2 * std::ssize(rows) <= most_paired_keys; ++second) {
    for (int first = 0; first < second; ++first) statistics.lookups.push_back({first, second});
  }
  return std::make_shared<const TargetStatistics>(std::move(statistics));
}

std::vector<float> fit_statistics(const Table& table, const Rows& rows, Preprocessing& fitted) {
  TargetStatistics statistics = *fitted.statistics;
  statistics.channels = 1 + static_cast<int>(mean_count(fitted));
  statistics.locate(fitted.features);
  std::vector<std::vector<std::int32_t>> indices;
  for (const TargetStatistics::Source& source : statistics.sources)
    indices.push_back(indices_of(table, rows, fitted.features[source.feature]));
  const std::vector<std::vector<double>> targets = centred_targets(table, rows, fitted);
  std::vector<float> own(rows.size() * statistics.width());
  parallel_for(std::ssize(statistics.lookups), [&](std::int64_t number) {
    Lookup& lookup = statistics.lookups[number];
    std::vector<std::int64_t> keys(rows.size());
    for (std::size_t row = 0; row < rows.size(); ++row)
      keys[row] = statistics.key_of(lookup, [&](int source) { return indices[source][row]; });
    std::vector<std::size_t> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t row) { return keys[row]; });
    lookup.keys.clear();
    for (const std::size_t row : order) {
      if (lookup.keys.empty() || lookup.keys.back() != keys[row]) lookup.keys.push_back(keys[row]);
    }
    const std::vector<Channel> channels = channels_of(keys, order, targets);
    lookup.values.resize((lookup.keys.size() + 1) * channels.size());
    for (std::size_t i = 0; i < channels.size(); ++i) {
      const Scaler scaler = scaler_of(channels[i].by_row);
      for (std::size_t key = 0; key <= lookup.keys.size(); ++key)
        lookup.values[key * channels.size() + i] =
            std::llround(scaler.apply(channels[i].by_key[key]) / statistics.unit);
      for (std::size_t row = 0; row < rows.size(); ++row)
        own[row * statistics.width() + number * channels.size() + i] =
            static_cast<float>(scaler.apply(channels[i].by_row[row]));
    }
  });
  fitted.statistics = std::make_shared<const TargetStatistics>(std::move(statistics));
  return own;
}

Samples with_own_statistics(Samples samples, std::span<const float> own) {
  Segment& inputs = samples.inputs.front();
  const std::int64_t width = std::ssize(own) / samples.count;
  const auto replaced = [&](auto numbers) {
    for (std::int64_t row = 0; row < samples.count; ++row)
      std::ranges::copy(own.subspan(row * width, width), numbers.begin() + (row + 1) * inputs.width - width);
    return std::make_shared<const Numbers>(std::move(numbers));
  };
  const auto* floats = std::get_if<std::vector<float>>(inputs.numbers.get());
  inputs.numbers = floats != nullptr ? replaced(*floats) : replaced(std::get<std::vector<double>>(*inputs.numbers));
  return samples;
}

}  // namespace tables
}  // namespace lamina
