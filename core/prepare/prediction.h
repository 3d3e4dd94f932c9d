#pragma once

#include <span>
#include <string>
#include <vector>

#include "prepare/data_kind.h"
#include "table/reader.h"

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
  /// For a series: the most lags of any member of the model.
  int lags = 0;
  /// The most inputs and the most outputs of any member.
  int inputs = 0;
  int outputs = 0;
  /// The tables that `files` may name as `memory:NAME`.
  tables::MemoryTables tables = {};
  bool may_stream = true;
};

/// A column of results, with a cell for each row of the input: text, or else numbers with NaN for none.
struct OutputColumn {
  std::string name;
  std::vector<std::string> texts = {};
  std::vector<double> numbers = {};
  /// As in `Column`.
  std::string arrow_format = {};
};

/// A raw file that is read once, and then encoded for each member of an ensemble. A large one comes in pieces, and
/// every function but `next_piece` then refers to the current piece.
class InputFile {
 public:
  InputFile(InputRequest request, const Preprocessing& preprocessing);
  InputFile(InputFile&&) noexcept;
  ~InputFile();

  std::int64_t rows() const { return raw_.rows; }
  bool is_streamed() const { return is_streamed_; }
  /// The rows before this piece.
  std::int64_t first_row() const { return first_row_; }
  /// Returns false after the last piece, and then tells the user of the rows that were left out and of unseen
  /// categories.
  bool next_piece();

  /// The columns that the model takes, in their old places. For a whole file, the first call tells the user what
  /// `next_piece` would.
  tables::Table aligned(const Preprocessing& preprocessing);
  Part encode(const Preprocessing& preprocessing, bool fp64);

  /// These two are known once the file has been aligned.
  std::int64_t rows_left_out() const { return raw_.rows - usable_rows_; }
  const SampleLayout& layout() const { return *layout_; }

  /// The predictions and, for a labelled file, `losses`. `decoded` is for the rows of `part`.
  std::vector<OutputColumn> results(const Part& part, std::span<const double> decoded,
                                    std::span<const std::string> per_target, std::span<const double> losses,
                                    const Preprocessing& preprocessing) const;
  /// A column for each name. `values` has a row for each row of `part`.
  std::vector<OutputColumn> plain_results(const Part& part, std::span<const double> values,
                                          std::span<const std::string> names) const;
  /// With the kept columns in front.
  std::vector<OutputColumn> with_kept(std::vector<OutputColumn> columns) const;

 private:
  struct Progress;

  void read_batch();
  void report() const;

  InputRequest request_;
  /// Null once the last batch has been read.
  std::unique_ptr<tables::TableReader> reader_;
  tables::BatchLimit limit_;
  bool is_streamed_ = false;
  std::unique_ptr<Progress> progress_;
  std::int64_t first_row_ = 0;
  bool is_aligned_ = false;
  Value rules_;
  tables::Table raw_;
  std::vector<OutputColumn> kept_;
  std::int64_t usable_rows_ = 0;
  std::unique_ptr<const SampleLayout> layout_;
};

/// The name of each decoded output.
std::vector<std::string> output_names(const Preprocessing& preprocessing, std::span<const std::string> per_target);

/// The columns of `predict`, with `rows` cells each. `decoded` is for the cells `used`.
std::vector<OutputColumn> prediction_columns(const std::vector<std::int64_t>& used, std::int64_t rows,
                                             std::span<const double> decoded, std::span<const std::string> per_target,
                                             const Preprocessing& preprocessing);

class CsvWriter;
void write_header(CsvWriter& csv, std::span<const OutputColumn> columns);
void write_rows(CsvWriter& csv, std::span<const OutputColumn> columns);

/// A map from each column's name to the list of its cells.
Value to_value(std::span<const OutputColumn> columns);

}  // namespace lamina
