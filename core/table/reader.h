#pragma once

// Every table is read through this interface. A file of any format, standard input and a caller's memory each give a
// TableReader.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/value.h"
#include "table/limits.h"
#include "table/memory_tables.h"
#include "table/table.h"

namespace lamina::tables {

/// What 8-bit images are divided by, unless the user says otherwise.
inline constexpr double pixel_scale = 255;

/// The user's overrides of each guess, and what the caller knows or needs.
struct ReadOptions {
  std::string format = "auto";
  std::string encoding = {};
  /// A space stands for any run of spaces and tabs.
  std::optional<char> delimiter = {};
  std::optional<char> decimal = {};
  std::optional<bool> header = {};
  std::optional<std::int64_t> skip_rows = {};
  std::vector<std::string> missing = {};

  /// Names that a header would hold.
  std::vector<std::string> known_names = {};
  /// False where a table of nothing but words more likely has no header.
  bool expects_header = true;
  /// Columns to keep as they were written, even if they hold numbers.
  std::vector<Value> text_columns = {};
  /// A large text table holds floats, except in these columns and those whose values a float would merge.
  std::vector<Value> exact_columns = {};
  bool all_exact = false;
  /// Columns that may hold labels. They are kept as text if a double would merge some of their numbers.
  std::vector<Value> label_columns = {};
  /// A large LIBSVM file gives columns of Nonzeros, and only those that it mentions.
  bool keeps_sparse = false;
  /// Keeps rows whose cells are all empty, so that predictions line up with the rows of the input.
  bool keeps_empty_rows = false;
  MemoryTables memory = {};

  bool takes_as(std::string_view wanted, bool looks_so) const {
    return format == wanted || (format == "auto" && looks_so);
  }
};

/// A batch ends at whichever limit comes first, but has at least one row. The default is all that is left.
struct BatchLimit {
  std::int64_t rows = max_rows + 1;
  /// Roughly how many bytes of the source a batch may cover.
  std::size_t bytes = SIZE_MAX;

  /// The rows in a batch of a source whose rows each take so many bytes.
  std::int64_t rows_of(std::int64_t row_bytes) const;
};

/// The usual size of a batch. It keeps the threads busy, and is small compared with a memory budget.
inline constexpr std::size_t batch_bytes = 2 << 20;

/// Yields a table from its first row to its last, in batches of typed columns. The batches have the same columns, but
/// one may hold as words what another holds as numbers. A batch stays valid after its reader is gone.
class TableReader {
 public:
  TableReader(std::string name, ReadOptions options) : name_(std::move(name)), options_(std::move(options)) {}
  virtual ~TableReader() = default;
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;

  /// The next batch. A source without any rows is an error.
  Table read(BatchLimit limit = {});

  virtual bool is_done() const = 0;
  /// The share of the source that has been read, from 0 to 1, from which its whole size is estimated.
  virtual double share_read() const = 0;

  /// Why the source cannot be streamed, in words that follow its name in a message. The first batch then loads all of
  /// it. Null where a batch takes memory only for its own rows.
  virtual const char* obstacle() const { return nullptr; }

  /// Whether floats would keep apart the values of a column that is read as doubles, judging by its first rows.
  virtual bool suits_float(int /*column*/) const { return false; }

  /// Adds a column to `ReadOptions::text_columns` for the batches to come.
  void keep_as_text(int column) { options_.text_columns.emplace_back(column); }

  const std::string& name() const { return name_; }

 protected:
  const ReadOptions& options() const { return options_; }

 private:
  /// It is not called once the reader is done.
  virtual Table next(BatchLimit limit) = 0;

  std::string name_;
  ReadOptions options_;
  bool has_rows_ = false;
};

/// A table in a caller's memory. It can be read any number of times, also by several threads at once.
class TableSource {
 public:
  virtual ~TableSource() = default;
  virtual std::unique_ptr<TableReader> open(const ReadOptions& options) const = 0;
};

/// A reader for a format that can only be parsed whole, which `load` does when the first batch is asked for.
std::unique_ptr<TableReader> whole_table_reader(std::string name, const char* obstacle, std::function<Table()> load);

/// For each column of `table`, whether `named` has its name or its position.
std::vector<bool> named_among(const Table& table, const std::vector<Value>& named);

}  // namespace lamina::tables
