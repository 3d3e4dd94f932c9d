#pragma once

// `data.target_statistics`: further inputs for columns of many categories, and for pairs of such columns. They say how
// often a row's category occurs in training, and how the target there differs from its mean.

#include <algorithm>
#include <span>
#include <vector>

#include "prepare/preprocessing.h"
#include "table/table.h"

namespace lamina {

/// Works on a row whose features have been encoded, with categories as indices. Its own inputs follow theirs.
struct TargetStatistics {
  /// A feature of many categories.
  struct Source {
    int feature = 0;
    /// Maps each category's index to the one that the model gets. All rare categories get 0, and so share one
    /// embedding.
    std::vector<std::int32_t> kept = {};
  };

  /// The table of statistics for one source, or for a pair of them. `key_of` gives a row's key.
  struct Lookup {
    int first = 0;
    /// -1 where there is no pair.
    int second = -1;
    std::vector<std::int64_t> keys = {};
    /// [1 + key][channel], in thousandths. The first row is for a key that training did not have.
    std::vector<std::int64_t> values = {};
  };

  static constexpr double unit = 1e-3;

  std::vector<Source> sources;
  std::vector<Lookup> lookups;
  /// The number of inputs that each lookup fills: the count, and a mean for each of the first few targets or most
  /// frequent classes.
  int channels = 0;
  /// The input of each source, and the first of those that the lookups fill. `locate` sets them.
  std::vector<int> inputs = {};
  int first_input = 0;

  int width() const { return static_cast<int>(lookups.size()) * channels; }
  void locate(const std::vector<Feature>& features);

  /// `index_of` gives the index of a source.
  std::int64_t key_of(const Lookup& lookup, const auto& index_of) const {
    const std::int64_t first = index_of(lookup.first);
    return lookup.second < 0 ? first : first * std::ssize(sources[lookup.second].kept) + index_of(lookup.second);
  }

  /// Writes the statistics after the features of an encoded row, and replaces each source's index by its `kept` one.
  template <class T> void complete(T* row) const {
    const auto index_of = [&](std::size_t source) { return static_cast<std::int64_t>(row[inputs[source]]); };
    T* next = row + first_input;
    for (const Lookup& lookup : lookups) {
      const std::int64_t key = key_of(lookup, index_of);
      const auto found = std::ranges::lower_bound(lookup.keys, key);
      const std::int64_t place = found != lookup.keys.end() && *found == key ? 1 + (found - lookup.keys.begin()) : 0;
      for (int i = 0; i < channels; ++i)
        *next++ = static_cast<T>(unit * static_cast<double>(lookup.values[place * channels + i]));
    }
    for (std::size_t i = 0; i < sources.size(); ++i) row[inputs[i]] = static_cast<T>(sources[i].kept[index_of(i)]);
  }
};

Value to_value(const TargetStatistics& statistics);
/// `features` are those of the same stored preprocessing.
TargetStatistics target_statistics_from_value(const Value& stored, const std::vector<Feature>& features);

namespace tables {

/// Chooses the sources and the pairs by these rows, without a look at the targets. Null where no column has enough
/// categories.
std::shared_ptr<const TargetStatistics> choose_statistics(const Table& table, const Rows& rows,
                                                          const Preprocessing& fitted);

/// Fills the lookups of `fitted.statistics` from the training rows. Returns [row][input] for those rows themselves. A
/// row must not see its own target, so these means are computed out of fold, in ten folds.
std::vector<float> fit_statistics(const Table& table, const Rows& rows, Preprocessing& fitted);

/// `samples` with the last inputs of each replaced by `own`, the result of `fit_statistics`.
Samples with_own_statistics(Samples samples, std::span<const float> own);

}  // namespace tables
}  // namespace lamina
