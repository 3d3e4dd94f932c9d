#pragma once

// Arrow's record batches as a TableReader, whether they come from a caller or from a file.

#include <functional>
#include <memory>
#include <string>

#include "table/memory/arrow_abi.h"
#include "table/reader.h"

namespace lamina::tables {

struct ArrowBatches {
  std::shared_ptr<const ArrowSchema> schema;
  /// The rows of all batches together.
  std::int64_t rows = 0;
  /// Gives the next batch, or null after the last. The reader would like one of so many rows.
  std::function<std::shared_ptr<const ArrowArray>(std::int64_t rows)> next;
};

std::unique_ptr<TableReader> open_arrow(std::string name, ArrowBatches batches, const ReadOptions& options);

/// Moves one of Arrow's structs as its interface prescribes, into an owner that releases it.
template <class Struct> std::shared_ptr<Struct> take_ownership(Struct& given) {
  Struct* moved = new Struct(given);
  given.release = nullptr;
  return std::shared_ptr<Struct>(moved, [](Struct* own) {
    if (own->release != nullptr) own->release(own);
    delete own;
  });
}

}  // namespace lamina::tables
