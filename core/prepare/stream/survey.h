#pragma once

// What is learnt of a stored table before training: from a sample of its rows, and from one pass over all.

#include "metrics/summary.h"
#include "prepare/stream/stored_split.h"

namespace lamina::tables {

/// How many rows of such a table make a sample.
std::int64_t sample_rows(const StoredTable& stored);

/// Raw rows from all over the table, and `also` these. Its Words have all of their column's words.
Table sample_of(const StoredTable& stored, Rows also = {});

struct Survey {
  /// For each column. Empty for those that are not needed.
  std::vector<Summary> columns;
  /// A checksum of the needed cells' values, which does not depend on how they are stored. Checkpoints hold it.
  std::uint32_t checksum = 0;

  void merge(const Survey& other);
};

/// Reads all of these rows, and refuses a cell that a table in memory would be refused for.
Survey survey_rows(const InterpretedTable& table, const RowList& rows, const Preprocessing& unfitted);

/// Tells the user of the cells that the training rows did not prepare the model for.
void report_novelties(const InterpretedTable& table, const RowList& rows, const Preprocessing& fitted);

}  // namespace lamina::tables
