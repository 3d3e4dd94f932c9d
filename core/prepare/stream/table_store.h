#pragma once

#include "prepare/encode.h"
#include "prepare/part_store.h"
#include "prepare/stream/stored_split.h"

namespace lamina::tables {

/// Some rows of a stored table, which are preprocessed each time that they are read.
class TableStore : public PartStore {
 public:
  TableStore(std::shared_ptr<const InterpretedTable> table, RowList rows, Preprocessing preprocessing, bool fp64);

  SampleReader open() const override;
  Part read(RowRange samples) const override { return read_part({&samples, 1}); }

  /// A few samples from all over.
  Part excerpt() const;

 private:
  Part read_sparsely(std::span<const RowRange> single_rows) const;

  /// Calls `visit(piece, all, file_rows)` for the samples, a few at a time, once they are written to `to`.
  template <class Visit>
  void encode(RowReader& reader, std::span<const RowRange> samples, const SampleBuffers& to, Visit visit) const;
  Part read_part(std::span<const RowRange> samples) const;

  std::shared_ptr<const InterpretedTable> table_;
  RowList rows_;
  Preprocessing preprocessing_;
  RowEncoder encoder_;
};

}  // namespace lamina::tables
