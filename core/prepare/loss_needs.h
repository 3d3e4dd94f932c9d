#pragma once

#include <lamina/units.h>

#include <string>
#include <vector>

#include "base/value.h"

namespace lamina {

/// What one loss, with the layers before it, asks of its targets. It is known before the data is read.
struct TargetNeeds {
  /// A class loss, or a last layer that normalises a row.
  bool implies_classes = false;
  /// A loss of values, and no such last layer.
  bool implies_values = false;
  /// Dense targets must not be normalised: counts, or the 0 and 1 of multi-label rows.
  bool raw_targets = false;
  /// The loss is of independent probabilities, so several target columns mean multi-label classification.
  bool binary_targets = false;
};

/// The same for an entry of a list of losses, with its keys that are about the data.
struct ListedLoss {
  TargetNeeds needs;
  Location location;
  /// Each is null where the entry leaves it out.
  Value target, task, normalize_target;
  /// As `Model::outputs_per_target` and `Model::output_units`.
  std::vector<std::string> per_target = {};
  std::vector<Units> units = {};
};

}  // namespace lamina
