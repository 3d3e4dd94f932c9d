#include "prepare/stream/stored_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "prepare/stream/cache.h"
#include "table/files/pair.h"
#include "table/files/shards.h"
#include "table/limits.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr std::int64_t cells_at_once = 1 << 18;
constexpr std::int64_t most_rows_at_once = 1 << 14;
/// Reading through a gap this small costs less than another system call.
constexpr std::int64_t most_gap_bytes = 8 << 10;
constexpr std::int64_t most_call_bytes = 256 << 10;

std::optional<ArrayLayout> array_at(const Value& path, const ReadOptions& options) {
  if (!is_file_name(path.text())) return std::nullopt;
  return find_array(FileBytes(path.text(), path.location), options);
}

StoredTable open_arrays(const std::vector<Value>& paths, const ReadOptions& options) {
  StoredTable table{.name = paths.front().text(), .matrices = {{}}, .is_array = true};
  std::vector<Shard>& shards = table.matrices.front().shards;
  for (const Value& path : paths) {
    const auto layout = array_at(path, options);
    if (!layout || (!shards.empty() && layout->columns != shards.front().layout.columns)) {
      throw InputError({path.text()}, fmt::format("It is not an array of {}, as the shard {} is.",
                                                  counted(shards.front().layout.columns, "column"), table.name));
    }
    shards.push_back({path.text(), std::make_shared<const DiskFile>(path.text(), path.location), *layout, table.rows});
    table.rows += layout->rows;
  }
  for (int i = 0; i < shards.front().layout.columns; ++i) table.columns.push_back({std::to_string(i), 0, i});
  return table;
}

StoredTable open_shards(const Value& named, const ReadOptions& options, const Value& reading,
                        const Streaming& streaming) {
  const std::vector<Value> paths = shard_paths(named);
  StoredTable table = array_at(paths.front(), options) ? open_arrays(paths, options)
                                                       : open_converted(paths, options, reading, streaming);
  if (paths.size() > 1) table.name += fmt::format(" and {}", counted(std::ssize(paths) - 1, "more shard"));
  if (table.rows == 0 || table.columns.empty()) throw InputError({table.name}, "The file has no rows of data.");
  check_size(table.name, static_cast<double>(table.rows), static_cast<double>(table.columns.size()), 0);
  return table;
}

/// Equal totals could hide shards that are paired wrongly.
void require_like_shards(const std::vector<Shard>& inputs, const std::vector<Shard>& targets) {
  for (std::size_t i = 0; i < inputs.size() && inputs.size() == targets.size(); ++i)
    require_equal_rows({inputs[i].name, inputs[i].layout.rows}, {targets[i].name, targets[i].layout.rows});
}

Numbers numbers_for(const Matrix& matrix, bool keeps_bytes) {
  const auto all = [&](auto holds) { return std::ranges::all_of(matrix.shards, holds, &Shard::layout); };
  if (keeps_bytes && all([](const ArrayLayout& layout) { return layout.type == "u1"; })) return Bytes{{}, pixel_scale};
  if (all([](const ArrayLayout& layout) { return !layout.needs_double; })) return std::vector<float>();
  return std::vector<double>();
}

template <class Visit> void with_vector(Numbers& numbers, Visit visit) {
  if (auto* floats = std::get_if<std::vector<float>>(&numbers)) return visit(*floats);
  if (auto* doubles = std::get_if<std::vector<double>>(&numbers)) return visit(*doubles);
  visit(std::get<Bytes>(numbers).values);
}

}  // namespace

const Shard& Matrix::shard_of(std::int64_t row) const {
  return *std::prev(std::ranges::upper_bound(shards, row, {}, &Shard::first_row));
}

std::string StoredTable::origin(std::int64_t row) const {
  if (row < 0 || row >= rows) return name + ": Column";
  const Shard& shard = matrices.front().shard_of(row);
  double line = 0;
  if (matrices.front().is_converted)
    shard.file->read(shard.layout.offset_of(row - shard.first_row), sizeof line, &line);
  return line > 0 ? text_origin(shard.name, std::llround(line)) : array_origin(shard.name, row - shard.first_row);
}

Table StoredTable::outline() const {
  Table table{.file = name, .has_header = has_header, .appended_targets = appended_targets};
  for (const StoredColumn& column : columns) table.columns.push_back({column.name});
  return table;
}

StoredTable open_stored(const Value& files, const ReadOptions& options, const Value& reading,
                        const Streaming& streaming) {
  if (!files.is_map()) return open_shards(files, options, reading, streaming);
  check_pair(files);
  StoredTable table = open_shards(files.at("inputs"), options, reading, streaming);
  StoredTable targets = open_shards(files.at("targets"), options_for_targets(options), reading, streaming);
  require_like_shards(table.matrices.front().shards, targets.matrices.front().shards);
  require_equal_rows({table.name, table.rows}, {targets.name, targets.rows});
  Table named = table.outline();
  append_targets(named, targets.outline());
  for (StoredColumn& column : targets.columns) {
    column.name = named.columns[table.columns.size()].name;
    column.matrix += static_cast<int>(table.matrices.size());
    table.columns.push_back(std::move(column));
  }
  table.appended_targets = named.appended_targets;
  table.matrices.insert(table.matrices.end(), targets.matrices.begin(), targets.matrices.end());
  return table;
}

CellReader::CellReader(const StoredTable& stored, const std::vector<int>& columns, const CellRules* rules)
    : stored_(stored), columns_(columns), rules_(rules), cells_(stored.matrices.size()) {
  table_ = {.file = stored.name,
            .has_header = stored.has_header,
            .is_array = stored.is_array,
            .appended_targets = stored.appended_targets};
  table_.origin = [&stored, rows = rows_](std::int64_t row) {
    return stored.origin(row < std::ssize(*rows) ? (*rows)[row] : -1);
  };
  table_.columns.resize(columns.size());
  std::int64_t width = 1;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i] < 0) continue;
    const StoredColumn& column = stored.columns[columns[i]];
    const Matrix& matrix = stored.matrices[column.matrix];
    std::shared_ptr<Numbers>& cells = cells_[column.matrix];
    if (!cells) {
      cells = std::make_shared<Numbers>(numbers_for(matrix, rules == nullptr));
      width += matrix.columns();
    }
    table_.columns[i] = {.name = column.name,
                         .numbers = cells,
                         .offset = column.place,
                         .stride = matrix.columns(),
                         .decimal = column.decimal,
                         .holds_days = column.holds_days,
                         .is_categorical = column.is_categorical};
  }
  rows_at_once_ = std::clamp<std::int64_t>(cells_at_once / width, 1, most_rows_at_once);
}

const Table& CellReader::read(std::span<const std::int64_t> rows) {
  rows_->assign(rows.begin(), rows.end());
  table_.rows = std::ssize(rows);
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    if (cells_[i]) with_vector(*cells_[i], [&](auto& cells) { read_matrix(stored_.matrices[i], rows, cells); });
  }
  check_places();
  return table_;
}

/// These numbers serve as indices, so the checksum that a cache passed when it was opened is not enough.
void CellReader::check_places() const {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i] < 0 || !stored_.columns[columns_[i]].dictionary) continue;
    const StoredColumn& column = stored_.columns[columns_[i]];
    const auto words = static_cast<double>(column.dictionary->words.size());
    bool are_inside = true;
    table_.columns[i].for_each(table_.rows,
                               [&](std::int64_t, double place) { are_inside &= place >= 0 && place < words; });
    if (are_inside) continue;
    throw InputError({stored_.matrices[column.matrix].shards.front().file->name()},
                     "This cache is damaged. Delete it, and it is made again.");
  }
}

template <class T>
void CellReader::read_matrix(const Matrix& matrix, std::span<const std::int64_t> rows, std::vector<T>& cells) {
  const std::int64_t width = matrix.columns();
  // Each column points into the first row, even where there is none.
  cells.reserve(width);
  cells.resize(rows.size() * width);
  for (std::size_t first = 0, end = 0; first < rows.size(); first = end) {
    const Shard& shard = matrix.shard_of(rows[first]);
    const ArrayLayout& layout = shard.layout;
    const std::int64_t row_bytes = width * layout.size;
    const std::int64_t limit = std::min(shard.first_row + layout.rows, rows[first] + most_call_bytes / row_bytes);
    const auto joins = [&](std::size_t i) {
      return rows[i] > rows[i - 1] && rows[i] < limit && (rows[i] - rows[i - 1] - 1) * row_bytes <= most_gap_bytes;
    };
    for (end = first + 1; end < rows.size() && joins(end);) ++end;
    const std::int64_t covered = rows[end - 1] - rows[first] + 1;
    const std::int64_t offset = layout.offset_of(rows[first] - shard.first_row);
    const bool is_as_held = layout.is_stored_as<T>();
    if (is_as_held && covered == static_cast<std::int64_t>(end - first)) {
      shard.file->read(offset, covered * row_bytes, &cells[first * width]);
    } else {
      raw_.resize(std::max<std::size_t>(raw_.size(), covered * row_bytes));
      shard.file->read(offset, covered * row_bytes, raw_.data());
      for (std::size_t i = first; i < end; ++i) {
        const char* row = raw_.data() + (rows[i] - rows[first]) * row_bytes;
        if (is_as_held) {
          std::memcpy(&cells[i * width], row, row_bytes);
        } else if constexpr (std::is_floating_point_v<T>) {
          decode_cells(layout, row, std::span(cells).subspan(i * width, width));
        }
      }
    }
    if (end == rows.size() || &matrix.shard_of(rows[end]) != &shard) shard.file->require_unchanged();
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (rules_ == nullptr || rules_->missing_numbers.empty() || matrix.is_converted) return;
    std::ranges::replace_if(
        cells, [&](double cell) { return rules_->means_missing(cell); }, T(NAN));
  }
}

}  // namespace lamina::tables
