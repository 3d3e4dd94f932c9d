#pragma once

#include "sweep/search.h"

namespace lamina {

/// Refuses counters and records that no search can have reached. `place` is the file that they were read from.
void check_records(const SearchState& state, const SweepSettings& settings, const Location& place);

/// Refuses kept fits that do not go with the records, which have been checked.
void check_kept_fits(const SearchState& state, Study& study, const Location& place);

}  // namespace lamina
