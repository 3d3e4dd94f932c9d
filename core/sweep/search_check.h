#pragma once

#include "sweep/search.h"

namespace lamina {

/// Refuses counters and a ledger that no search can have reached. `place` is the file that they were read from.
void check_ledger(const SearchState& state, const SweepSettings& settings, const Location& place);

/// Refuses a shelf that does not go with the ledger, which has been checked.
void check_shelf(const SearchState& state, Study& study, const Location& place);

}  // namespace lamina
