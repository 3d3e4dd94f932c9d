#include "explain/mixer.h"

#include <algorithm>
#include <unordered_map>

#include "base/ensemble_mean.h"
#include "base/parallel.h"
#include "engine/common.h"
#include "prepare/part_store.h"
#include "prepare/target_statistics.h"

namespace lamina {
namespace {

constexpr std::int64_t inputs_in_batch = 1 << 22;
constexpr std::int64_t rows_in_task = 1024;

/// For each feature, the model's inputs that depend on it.
std::vector<std::vector<int>> inputs_of_features(const Preprocessing& preprocessing, Mixer::Statistics statistics) {
  std::vector<std::vector<int>> places;
  int next = 0;
  for (const Feature& feature : preprocessing.features) {
    places.emplace_back();
    for (int i = 0; i < feature.width(); ++i) places.back().push_back(next++);
  }
  if (!preprocessing.statistics || statistics == Mixer::Statistics::to_come) return places;
  const TargetStatistics& further = *preprocessing.statistics;
  for (const TargetStatistics::Lookup& lookup : further.lookups) {
    for (int channel = 0; channel < further.channels; ++channel, ++next) {
      for (const int source : {lookup.first, lookup.second}) {
        if (source >= 0) places[further.sources[source].feature].push_back(next);
      }
    }
  }
  return places;
}

}  // namespace

Mixer::Mixer(std::vector<Member> members, Statistics statistics, bool fp64) : statistics_(statistics), fp64_(fp64) {
  std::unordered_map<std::string, std::size_t> known;
  for (Member& member : members) {
    const Preprocessing& preprocessing = *member.preprocessing;
    Encoded& own =
        members_.emplace_back(Encoded{std::move(member), static_cast<int>(preprocessing.shape().inputs.size())});
    std::vector<std::vector<int>> places = inputs_of_features(preprocessing, statistics);
    for (std::size_t i = 0; i < places.size(); ++i) {
      const auto [entry, is_new] =
          known.try_emplace(preprocessing.columns[preprocessing.features[i].column], known.size());
      if (is_new) columns_.push_back(entry->first);
      own.places.resize(columns_.size());
      own.places[entry->second] = std::move(places[i]);
    }
  }
  for (Encoded& own : members_) own.places.resize(columns_.size());
}

std::int64_t Mixer::rows() const { return std::ssize(members_.front().inputs) / members_.front().width; }

void Mixer::add_rows(std::size_t member, const Samples& samples, std::span<const std::int64_t> picks) {
  Encoded& own = members_[member];
  const std::size_t start = own.inputs.size();
  own.inputs.resize(start + picks.size() * own.width);
  for (std::size_t i = 0; i < picks.size(); ++i) read_inputs(samples, picks[i], &own.inputs[start + i * own.width]);
}

template <class T> Samples Mixer::mix(const Encoded& own, std::span<const Mixture> mixtures) const {
  const TargetStatistics* statistics =
      statistics_ == Statistics::to_come ? own.member.preprocessing->statistics.get() : nullptr;
  const std::int64_t count = std::ssize(mixtures);
  std::vector<T> inputs(count * own.width);
  parallel_for((count + rows_in_task - 1) / rows_in_task, [&](std::int64_t task) {
    for (std::int64_t i = task * rows_in_task; i < std::min(count, (task + 1) * rows_in_task); ++i) {
      T* row = &inputs[i * own.width];
      const double* donor = &own.inputs[mixtures[i].donor * own.width];
      std::copy_n(&own.inputs[mixtures[i].row * own.width], own.width, row);
      for (const int column : mixtures[i].columns) {
        for (const int place : own.places[column]) row[place] = static_cast<T>(donor[place]);
      }
      if (statistics != nullptr) statistics->complete(row);
    }
  });
  return {count, {{std::make_shared<const Numbers>(std::move(inputs)), own.width}}};
}

std::vector<double> Mixer::predict(std::int64_t count, const std::function<Mixture(std::int64_t)>& mixture) const {
  const int width = std::ranges::max_element(members_, {}, &Encoded::width)->width;
  std::vector<double> outputs;
  for_each_range(count, std::max<std::int64_t>(inputs_in_batch / (width + 8), 1), [&](RowRange batch) {
    std::vector<Mixture> mixtures;
    for (std::int64_t i = 0; i < batch.count; ++i) mixtures.push_back(mixture(batch.first + i));
    EnsembleMean mean(batch.count);
    for (const Encoded& own : members_) {
      mean.add(own.member.predict(fp64_ ? mix<double>(own, mixtures) : mix<float>(own, mixtures)),
               own.member.ensemble_weight);
    }
    const std::vector<double>& means = mean.finish();
    outputs.insert(outputs.end(), means.begin(), means.end());
  });
  return outputs;
}

std::vector<std::int64_t> spread_picks(std::int64_t count, std::int64_t most) {
  std::vector<std::int64_t> picks(std::min(count, most));
  for (std::int64_t i = 0; i < std::ssize(picks); ++i) picks[i] = (2 * i + 1) * count / (2 * std::ssize(picks));
  return picks;
}

}  // namespace lamina
