#include "explain/mixer.h"

#include <algorithm>
#include <unordered_map>

#include "base/ensemble_mean.h"
#include "base/parallel_ranges.h"
#include "engine/common.h"
#include "prepare/part_store.h"
#include "prepare/target_statistics.h"

namespace lamina {
namespace {

constexpr std::int64_t inputs_in_batch = 1 << 22;
constexpr std::int64_t rows_in_task = 1024;

}  // namespace

Mixer::Mixer(std::vector<Member> members, bool fp64) : fp64_(fp64) {
  std::unordered_map<std::string, std::size_t> known;
  for (Member& member : members) {
    const Preprocessing& preprocessing = *member.preprocessing;
    Encoded& own =
        members_.emplace_back(Encoded{std::move(member), static_cast<int>(preprocessing.shape().inputs.size())});
    std::int64_t first = 0;
    for (const Feature& feature : preprocessing.features) {
      const auto [entry, is_new] = known.try_emplace(preprocessing.columns[feature.column], known.size());
      if (is_new) columns_.push_back(entry->first);
      own.places.resize(columns_.size());
      own.places[entry->second] = {first, feature.width()};
      first += feature.width();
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
  const TargetStatistics* statistics = own.member.preprocessing->statistics.get();
  const std::int64_t count = std::ssize(mixtures);
  std::vector<T> inputs(count * own.width);
  parallel_for_ranges(count, rows_in_task, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t i = first; i < end; ++i) {
      T* row = &inputs[i * own.width];
      const double* donor = &own.inputs[mixtures[i].donor * own.width];
      std::copy_n(&own.inputs[mixtures[i].row * own.width], own.width, row);
      for (const int column : mixtures[i].columns) {
        const RowRange place = own.places[column];
        std::copy_n(donor + place.first, place.count, row + place.first);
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

}  // namespace lamina
