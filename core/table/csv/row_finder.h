#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "table/csv/file_layout.h"

namespace lamina::tables {

/// Neighbouring rows that one task reads.
struct Block {
  std::size_t offset = 0;
  std::size_t bytes = 0;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
};

/// Where the rows of a batch lie in their file.
struct FoundRows {
  std::vector<Block> blocks;
  /// The line on which each row starts.
  std::vector<std::int32_t> lines;
};

/// The quick first pass over delimited text, after which the blocks can be read in parallel into their final places.
///
/// A line end may lie within quotes, so only the text before it shows whether a row starts there. The threads each scan
/// a stretch of lines on the guess that one does, and a stretch is scanned again only if that guess proves wrong.
class RowFinder {
 public:
  /// The file and the layout must outlive it.
  RowFinder(const FileBytes& file, const FileLayout& layout, EmptyRows kept)
      : file_(file), layout_(layout), kept_(kept), offset_(layout.body_begin), line_(layout.body_line) {}

  std::size_t bytes_left() const { return layout_.body_end - offset_; }
  FoundRows next(BatchLimit limit);

 private:
  struct Stretch;

  std::vector<Stretch> scan_ahead(std::size_t block_bytes) const;
  Stretch scan(std::size_t from, std::size_t to) const;
  bool adopt(const Stretch& stretch);
  bool add_block(std::string_view lines);
  bool is_full(std::int64_t rows, std::size_t offset) const;
  bool is_totals_row(const RecordReader& before) const;

  const FileBytes& file_;
  const FileLayout& layout_;
  EmptyRows kept_;
  /// The place in the file, and the line, of what is still to be read.
  std::size_t offset_;
  int line_;
  // These belong to the batch that is being found.
  BatchLimit limit_;
  std::size_t batch_start_ = 0;
  FoundRows found_;
};

}  // namespace lamina::tables
