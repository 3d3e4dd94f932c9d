#pragma once

#include <span>
#include <string>

#include "base/value.h"

namespace lamina {

/// What `runner compare --json` prints of these run or sweep folders. It warns where their figures are not of the same
/// rows.
Value compare_runs(std::span<const std::string> folders);

/// The same for a terminal, with a column for each run.
std::string comparison_text(const Value& comparison);

}  // namespace lamina
