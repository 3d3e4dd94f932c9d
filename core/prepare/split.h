#pragma once

#include <cstdint>
#include <optional>

#include "prepare/schema.h"
#include "table/table.h"

namespace lamina::tables {

/// Rows of the train file, each list in rising order.
struct Split {
  Rows train;
  Rows validation;
  Rows test;
};

/// A row in the queue from which held-out rows are taken. Rows of equal rank and key stay together.
struct Place {
  double rank;
  std::uint64_t key;
  std::int64_t row;

  auto operator<=>(const Place&) const = default;
};

using Queue = std::span<const Place>;

/// The stretches of the sorted queue that make each part.
struct Cuts {
  std::vector<Queue> train, validation, test;
};

struct Fold {
  int index = 0;
  int count = 0;
};

/// The place in the queue of a table's `row`, which is `file_row` in its file. If the split `is_stratified`, the rank
/// is only the class. The caller must then sort the queue, replace each rank by its `stratified_rank`, and sort again.
Place place_of(const Table& table, const Schema& schema, std::int64_t row, std::int64_t file_row, std::uint64_t seed);
bool is_stratified(const Schema& schema);
/// For the `index`-th of a class's `count` rows. It spreads the class evenly, so that any stretch is stratified.
double stratified_rank(std::int64_t index, std::int64_t count);

/// Cuts the sorted queue into the parts. It reads only a few entries, so the queue may be a file that is mapped to
/// memory.
Cuts cut_queue(Queue queue, const std::string& file, const Schema& schema, const DataSettings& settings,
               std::optional<Fold> fold);

/// Splits `rows` by time, or else by group, or else at random, within each class if there are classes.
/// The test rows depend on neither the validation rows nor the fold.
Split split_rows(const Table& table, const Schema& schema, const Rows& rows, const DataSettings& settings,
                 std::optional<Fold> fold);

}  // namespace lamina::tables
