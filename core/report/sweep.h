#pragma once

#include <string>

#include "report/sweep_summary.h"

namespace lamina {

/// The page of a sweep.
std::string sweep_report(const SweepResults& sweep, const Study& study, const SearchState& state);

}  // namespace lamina
