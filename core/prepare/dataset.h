#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/samples.h"
#include "base/value.h"
#include "prepare/loss_needs.h"
#include "prepare/preprocessing.h"
#include "table/memory_tables.h"

namespace lamina {

/// What a run asks of its data.
struct DataNeeds {
  /// A config has either one loss, or a list of them.
  TargetNeeds target = {};
  std::vector<ListedLoss> losses = {};
  /// An embedding takes categorical columns as indices, and not as one-hot rows.
  bool category_indices = false;
  /// Samples hold doubles.
  bool fp64 = false;
  /// The config's top-level seed: the default of `data.split_seed`.
  std::int64_t seed = 0;
  /// The preprocessing that the starting weights were trained with. It is kept where the columns are the same.
  std::shared_ptr<const Preprocessing> inherited = {};
  /// For starting weights from another program, the input widths of their matrices. Constant columns are kept if the
  /// inputs have one of these widths only with them.
  std::vector<std::int64_t> input_widths = {};
  /// The tables that the `data` section may name as `memory:NAME`.
  tables::MemoryTables tables = {};
  /// The config lists no `model`, so the scaling is Lamina's to choose too.
  bool is_automatic_model = false;
  /// A run that release 1.0.0 began is being resumed, so the data must be read, cut and scored as it was then.
  bool is_begun_by_1_0 = false;
  /// Only the first rows of each file are read, for `load_first_rows`.
  bool is_preview = false;
};

/// What a Part of a time series or of sound holds besides its samples.
struct PartDetails {
  virtual ~PartDetails() = default;
};

/// The training, validation or test rows.
struct Part {
  /// Null where the config asks for no such rows.
  std::shared_ptr<const Samples> samples;
  /// [row][target]: dense targets in their own units. Empty where the targets are labels.
  std::vector<double> truth = {};
  /// Each sample's row in its file, from 0.
  std::vector<std::int64_t> rows = {};
  /// Null for a plain table.
  std::shared_ptr<const PartDetails> details = {};
  /// For a Part that is too large to score or plot whole, a sample of its rows that stands for it. Otherwise null.
  std::shared_ptr<const Part> excerpt = {};
  /// Below 1 only where just the first rows of the file were read.
  double share_read = 1;

  std::int64_t count() const { return samples ? samples->count : 0; }
  /// The rows that it has, or would likely have if all of the file had been read.
  std::int64_t expected_count() const { return std::llround(static_cast<double>(count()) / share_read); }
  const Part& scored() const { return excerpt ? *excerpt : *this; }
};

/// A report explains at most so many rows of a part, by `spread_picks`.
inline constexpr std::int64_t explained_rows = 2000;

/// Rows split and preprocessed, ready for a model.
struct Dataset {
  Part train;
  Part validation;
  Part test;
  /// With target statistics: the `explained_rows` of the last part that has rows, encoded without the statistics.
  std::shared_ptr<const Samples> before_statistics;
  DataShape shape;
  Preprocessing preprocessing;
  /// The `data` section with every default and automatic choice filled in.
  Value config;
  /// A list with `{name, type, role, missing, detail}` for each column of the training file.
  Value columns;
  /// Changes with the values that were read, and not with the path or the way in which the file was saved.
  std::string fingerprint;
};

/// Files that have been read once, and can be split and fitted many times. Each kind of data has its own.
class DataSource {
 public:
  virtual ~DataSource() = default;

  /// Splits as the `data` section says.
  virtual Dataset prepare() const = 0;

  /// Keeps the same test rows, and validates on the `fold`-th of `folds` parts of the train file's other rows.
  virtual Dataset prepare_fold(int fold, int folds) const = 0;
};

/// The rows, the task and `Dataset::columns` as lines of text. Long runs of like columns share a line.
std::string describe(const Dataset& dataset);

}  // namespace lamina
