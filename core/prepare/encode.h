#pragma once

#include "base/sample_store.h"
#include "prepare/dataset.h"
#include "table/table.h"

namespace lamina::tables {

// A table here has been interpreted, and has its columns where the training table had them.

/// The type of a target column that is not one of class labels.
inline ColumnType target_type(Task task) { return task == Task::regression ? ColumnType::number : ColumnType::boolean; }

/// Finds the rows that have every target of some loss, in a table that may come in pieces.
class TargetGaps {
 public:
  Rows labelled_rows(const Table& table, const Preprocessing& preprocessing);
  /// Tells the user of the other rows, and refuses a table that has only those.
  void report() const;

 private:
  std::string first_gap_;
  bool has_groups_ = false;
  std::int64_t rows_ = 0;
  std::int64_t labelled_ = 0;
};

/// The same for a whole table.
Rows labelled_rows(const Table& table, const Preprocessing& preprocessing);

/// Writes rows as a model takes them, on the calling thread. It serves any table whose columns lie as those of
/// `layout` do, and have the codes of its words.
class RowEncoder {
 public:
  using RowSpan = std::span<const std::int64_t>;

  /// `preprocessing` must outlive it.
  RowEncoder(const Table& layout, const Preprocessing& preprocessing, bool fp64);

  /// It has weights if the table has their column.
  const SampleForm& form() const { return form_; }

  void write_inputs(const Table& table, RowSpan rows, std::byte* inputs) const;
  /// Writes the dense targets or the labels, and the weights.
  void write_targets(const Table& table, RowSpan rows, const SampleBuffers& to) const;
  /// As `Part::truth`.
  void append_truth(const Table& table, RowSpan rows, std::vector<double>& truth) const;

 private:
  template <class T> void write_block(const Table& table, RowSpan rows, T* out) const;
  /// The dense targets, which are scaled or in their own units.
  template <class T> void write_dense(const Table& table, RowSpan rows, bool is_scaled, T* out) const;

  const Preprocessing& preprocessing_;
  SampleForm form_;
  /// For each feature of categories, and for each target of labels: each code's place among the known ones.
  std::vector<std::vector<std::int32_t>> places_;
  std::vector<std::vector<std::int32_t>> label_places_;
  /// For each feature: the length of the run, starting at it, of neighbouring float columns that only need scaling. The
  /// three vectors below hold each feature's scaling, laid out for vector instructions.
  std::vector<int> plain_run_;
  std::vector<double> fills_, offsets_, divisors_;
};

/// Refuses a label that the model does not know, and a weight that is missing or below 0.
void check_targets(const Table& table, RowEncoder::RowSpan rows, const Preprocessing& preprocessing);
[[noreturn]] void refuse_zero_weights(const Table& table, int column);

/// These rows as a model takes them: with targets and weights, if the table has those columns. Unless they are only
/// a piece, some row must have a weight above 0.
Part encode_rows(const Table& table, Rows rows, const Preprocessing& preprocessing, bool fp64, bool is_piece = false);

}  // namespace lamina::tables
