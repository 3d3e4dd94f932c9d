#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/metrics.h"

namespace lamina {

/// A raw file that a trained model is to predict from or be evaluated on.
struct InputRequest {
  /// A path, or `{inputs, targets}`.
  Value files;
  /// Keys of the `data` section that say how to read the file, such as `delimiter`. May be null.
  Value reading = {};
  /// Columns to copy to the output: names, or positions as text.
  std::vector<std::string> keep = {};
  /// The targets must be there, and rows without them are left out.
  bool labelled = false;
  bool fp64 = false;
};

struct TextColumn {
  std::string name;
  std::vector<std::string> cells;
};

struct InputRows {
  Part part;
  /// Those of the file, with or without a target.
  std::int64_t file_rows = 0;
  /// With a cell for each row of the file.
  std::vector<TextColumn> kept;
};

InputRows read_input(const InputRequest& request, const Preprocessing& preprocessing);

/// A header, and a line for each row of the file: the kept columns, the predictions and, if given, `losses`.
/// Unless `verbatim`, text that a spreadsheet would run as a formula gets a leading apostrophe.
std::string predictions_csv(const InputRows& input, const Outputs& outputs, std::span<const double> losses,
                            const Preprocessing& preprocessing, bool verbatim);

}  // namespace lamina
