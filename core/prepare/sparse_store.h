#pragma once

// The samples of a sparse table. They are held as their cells that are not 0.

#include "base/sample_store.h"
#include "prepare/dataset.h"
#include "prepare/settings.h"

namespace lamina::tables {

/// Sets `chunk_rows` unless it is above 0, and tells the user.
void choose_sparse_chunks(DataSettings& settings, const SampleForm& form);

/// Whether most of the features come from sparse columns, and nothing needs a dense row.
bool suits_sparse_rows(const Table& table, const Preprocessing& preprocessing);

/// As `encode_rows`, but the samples have `SparseInputs`. The rows must be sorted.
Part sparse_rows(const Table& table, Rows rows, const Preprocessing& preprocessing, bool fp64, bool is_piece = false);

/// The same as a streamed Part, which any device can train on.
Part sparse_part(const Table& table, Rows rows, const Preprocessing& preprocessing, bool fp64,
                 const DataSettings& settings);

}  // namespace lamina::tables
