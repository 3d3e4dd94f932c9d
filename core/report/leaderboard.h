#pragma once

#include <string>

#include "base/context.h"
#include "report/text.h"
#include "sweep/search.h"

namespace lamina {

/// "256 trials x 3 seeds by random search, ranked by validation.rmse".
std::string sweep_text(const Study& study);

/// A swept value, cut to a width that suits a table or an axis.
std::string swept_value_text(const Value& value);

/// A row for each of the `most` best trials: its number, its score and its swept values.
TextTable standings_table(const SweepSettings& settings, const SearchState& state, std::size_t most);

/// How far the sweep has come. The details are tables of the best trials, and of the best fits that are training.
Progress sweep_progress(const SweepSettings& settings, const SearchState& state,
                        const std::map<std::int64_t, LiveFit>& live);

}  // namespace lamina
