#pragma once

// The samples of a sparse table. They are held as their cells that are not 0, and made dense a chunk at a time.

#include "base/sample_store.h"
#include "prepare/dataset.h"
#include "prepare/settings.h"

namespace lamina::tables {

/// Sets `chunk_rows` unless it is above 0, and tells the user.
void choose_sparse_chunks(DataSettings& settings, const SampleForm& form);

/// What `encode_rows` gives, as a streamed Part. The rows must rise.
Part sparse_part(const Table& table, Rows rows, const Preprocessing& preprocessing, bool fp64,
                 const DataSettings& settings);

}  // namespace lamina::tables
