#pragma once

#include <cstdint>
#include <optional>

#include "data/schema.h"
#include "data/table.h"

namespace lamina::tables {

/// Rows of the train file, each list in rising order.
struct Split {
  Rows train;
  Rows validation;
  Rows test;
};

struct Fold {
  int index = 0;
  int count = 0;
};

/// Whether `data.validation` or `data.test` names files, and not rows of the train file.
bool names_files(const Value& held_out);

/// Checks the form of `data.validation` and `data.test`, which needs no file.
void check_held_out(const Value& data);

/// Splits `rows` by time, or else by group, or else at random, within each class if there are classes.
/// The test rows depend on neither the validation rows nor the fold.
Split split_rows(const Table& table, const Schema& schema, const Rows& rows, const Value& data,
                 std::optional<Fold> fold);

}  // namespace lamina::tables
