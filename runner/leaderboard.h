#pragma once

#include <string>

#include "sweep/search.h"
#include "text.h"

namespace lamina {

/// "256 trials x 3 seeds by random search, ranked by validation.rmse".
std::string sweep_text(const Study& study);

/// A swept value, cut to a width that suits a table or an axis.
std::string swept_value_text(const Value& value);

/// A row for each of the `most` best trials: its number, its score and its swept values.
TextTable standings_table(const SweepSettings& settings, const SearchState& state, std::size_t most);

/// Shows a sweep's progress on standard error, and on a terminal the best trials below it.
class Leaderboard {
 public:
  Leaderboard(const SweepSettings& settings, const SearchState& state);

  void update(const std::map<std::int64_t, LiveFit>& live);

 private:
  std::string running_table(const std::map<std::int64_t, LiveFit>& live) const;

  const SweepSettings& settings_;
  const SearchState& state_;
};

}  // namespace lamina
