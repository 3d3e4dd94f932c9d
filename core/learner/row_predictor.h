#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "cpu/cpu_row.h"
#include "model/model_file.h"
#include "prepare/raw_row_encoder.h"

namespace lamina {

/// A raw column that a model reads.
struct RawInput {
  std::string name;
  ColumnType type;
  /// The range of the training rows, or infinite.
  double low, high;
  /// The scaler of the first member that reads the column.
  const Scaler* scaler;
};

/// The columns that any member reads: first those of the first member, in its order, then those that the next adds.
std::vector<RawInput> raw_inputs(const ModelFile& file);

/// Predicts single raw rows on the CPU, as `predict_table` would, up to rounding. Any number of threads may share it.
class RowPredictor {
 public:
  /// Refuses a model that needs more than one row. It works in fp64 if asked to, or if the model is stored so.
  explicit RowPredictor(std::shared_ptr<const ModelFile> file, bool fp64 = false);

  /// `row` has a cell for each of `raw_inputs`, and `decoded` a place for each of `output_names`. It works on the
  /// calling thread alone, which allocates only in its first call.
  void predict(std::span<const RawCell> row, std::span<double> decoded) const;

 private:
  struct Member {
    const TrainedModel& trained;
    RawRowEncoder encoder;
    /// Where each of the encoder's cells stands in a row.
    std::vector<std::size_t> places;
    std::unique_ptr<const CpuRowModel> model;
  };

  std::shared_ptr<const ModelFile> file_;
  std::vector<Member> members_;
  /// With one thread and no observer, it has no state that callers could race for.
  mutable Context alone_{nullptr, 1};
};

}  // namespace lamina
