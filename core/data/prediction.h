#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/table.h"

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
};

/// A column of results, with a cell for each row of the input: text, or else numbers with NaN for none.
struct OutputColumn {
  std::string name;
  std::vector<std::string> texts = {};
  std::vector<double> numbers = {};
};

/// A raw file that is read once, and then encoded for each member of an ensemble.
class InputFile {
 public:
  InputFile(InputRequest request, const Preprocessing& preprocessing);

  std::int64_t rows() const { return raw_.rows; }

  /// The first call tells the user of rows that are left out, and of unseen categories.
  Part encode(const Preprocessing& preprocessing, bool fp64);

  /// The kept columns, the predictions and, unless they are empty, `losses`. `decoded` is for the rows of `part`.
  std::vector<OutputColumn> results(const Part& part, std::span<const double> decoded,
                                    std::span<const std::string> per_target, std::span<const double> losses,
                                    const Preprocessing& preprocessing) const;

 private:
  InputRequest request_;
  Value rules_;
  tables::Table raw_;
  std::vector<OutputColumn> kept_;
  /// Those that are used, once `encode` has chosen them.
  tables::Rows rows_;
};

/// The columns of `predict`, with `rows` cells each. `decoded` is for the cells `used`.
std::vector<OutputColumn> prediction_columns(const std::vector<std::int64_t>& used, std::int64_t rows,
                                             std::span<const double> decoded, std::span<const std::string> per_target,
                                             const Preprocessing& preprocessing);

/// A header, and a line for each row. `verbatim` is that of CsvWriter.
std::string to_csv(std::span<const OutputColumn> columns, bool verbatim);

/// A map from each column's name to the list of its cells.
Value to_value(std::span<const OutputColumn> columns);

}  // namespace lamina
