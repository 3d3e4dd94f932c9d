#include "table/array/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "table/half.h"
#include "table/limits.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

/// What the header of an IDX or .npy file declares.
struct ArrayHeader {
  /// As NumPy names it, without the byte order: "f4".
  std::string type;
  bool big_endian = false;
  bool fortran_order = false;
  /// The lengths are doubles, so that no product of a damaged header overflows.
  std::vector<double> shape = {};
  std::size_t data_offset = 0;
};

template <class Stored, class Held> void decode(const char* bytes, bool swap, std::span<Held> cells) {
  for (std::size_t i = 0; i < cells.size(); ++i) {
    char item[sizeof(Stored)];
    std::memcpy(item, bytes + i * sizeof item, sizeof item);
    if (swap) std::ranges::reverse(item);
    if constexpr (std::is_same_v<Stored, Half>) {
      cells[i] = static_cast<Held>(static_cast<double>(std::bit_cast<Half>(item)));
    } else {
      cells[i] = static_cast<Held>(std::bit_cast<Stored>(item));
    }
  }
}

struct ElementType {
  std::string_view name;
  int size;
  bool needs_double;
  void (*to_floats)(const char*, bool, std::span<float>);
  void (*to_doubles)(const char*, bool, std::span<double>);
};

template <class Stored> constexpr ElementType element(std::string_view name) {
  return {name, sizeof(Stored), sizeof(Stored) >= 4 && !std::is_same_v<Stored, float>, decode<Stored, float>,
          decode<Stored, double>};
}

constexpr ElementType element_types[] = {
    element<std::uint8_t>("u1"),  element<std::uint8_t>("b1"),  element<std::int8_t>("i1"),
    element<std::uint16_t>("u2"), element<std::int16_t>("i2"),  element<std::uint32_t>("u4"),
    element<std::int32_t>("i4"),  element<std::uint64_t>("u8"), element<std::int64_t>("i8"),
    element<Half>("f2"),          element<float>("f4"),         element<double>("f8"),
    element<long double>("f16"),
};

const ElementType& element_type(const std::string& file, const std::string& name) {
  const auto* found = std::ranges::find(element_types, name, &ElementType::name);
  if (found != std::end(element_types)) return *found;
  std::string what = "values of type " + in_quotes(name);
  if (name.starts_with('O')) what = "pickled Python objects, which could run code when read";
  if (name.starts_with('c')) what = "complex numbers";
  if (name.starts_with('U') || name.starts_with('S')) what = "text";
  if (name.starts_with('V')) what = "structured records";
  if (name.starts_with('M') || name.starts_with('m')) what = "dates or durations";
  throw InputError({file}, fmt::format("The array holds {}. Save it as an array of real numbers, or as CSV.", what));
}

/// Where a row's `column`-th value, counted in C order, stands among the columns of a Fortran array.
std::int64_t fortran_column(std::int64_t column, const std::vector<double>& shape) {
  std::int64_t place = 0;
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    const auto length = static_cast<std::int64_t>(shape[axis]);
    place = place * length + column % length;
    column /= length;
  }
  return place;
}

/// The first axis counts the rows, and the others are flattened.
ArrayLayout layout_of(const FileBytes& file, const ArrayHeader& header) {
  const ElementType& type = element_type(file.name(), header.type);
  const double rows = header.shape.empty() ? 1 : header.shape[0];
  double columns = 1;
  for (std::size_t axis = 1; axis < header.shape.size(); ++axis) columns *= header.shape[axis];
  const std::size_t held = file.size() - header.data_offset;
  if (rows * columns * type.size != static_cast<double>(held)) {
    throw InputError({file.name()},
                     fmt::format("Its header declares {:.0f} rows of {:.0f} values, or {:.0f} bytes, but "
                                 "{} follow. The file is damaged or cut short.",
                                 rows, columns, rows * columns * type.size, held));
  }
  check_size(file.name(), rows, columns, 0);
  return {header.type,
          type.size,
          type.needs_double,
          header.big_endian != (std::endian::native == std::endian::big),
          header.fortran_order && rows > 1 && columns > 1,
          static_cast<std::int64_t>(rows),
          static_cast<std::int64_t>(columns),
          static_cast<std::int64_t>(header.data_offset)};
}

/// Decodes a piece at a time, so that the file's bytes never lie in memory beside the cells.
template <class Held>
Numbers decode_all(const FileBytes& file, const ArrayLayout& layout, std::int64_t first_row, std::int64_t rows) {
  constexpr std::size_t cells_at_once = 1 << 17;
  std::vector<Held> cells(rows * layout.columns);
  for (std::size_t done = 0; done < cells.size(); done += cells_at_once) {
    const std::span some = std::span(cells).subspan(done, std::min(cells_at_once, cells.size() - done));
    const BytePiece piece = file.read(layout.offset_of(first_row) + done * layout.size, some.size() * layout.size);
    decode_cells(layout, piece.bytes.data(), some);
  }
  return cells;
}

Numbers numbers_of(const FileBytes& file, const ArrayLayout& layout, std::int64_t first_row, std::int64_t rows) {
  if (layout.type != "u1")
    return (layout.needs_double ? decode_all<double> : decode_all<float>)(file, layout, first_row, rows);
  const BytePiece piece = file.read(layout.offset_of(first_row), rows * layout.columns);
  return Bytes{{piece.bytes.begin(), piece.bytes.end()}, pixel_scale};
}

Table by_rows(const std::string& file, std::int64_t rows, std::int64_t columns, Numbers cells) {
  Table table{.file = file, .rows = rows, .is_array = true};
  const auto numbers = std::make_shared<const Numbers>(std::move(cells));
  for (std::int64_t i = 0; i < columns; ++i) table.columns.push_back({std::to_string(i), numbers, i, columns});
  return table;
}

Table to_table(FileBytes file, const ArrayHeader& header) {
  const ArrayLayout layout = layout_of(file, header);
  const std::string name = file.name();
  check_size(name, static_cast<double>(layout.rows), static_cast<double>(layout.columns), layout.size);
  // Images that keep this usual scale reach the model without a copy.
  Table table = by_rows(name, layout.rows, layout.columns,
                        layout.type == "u1" ? Bytes{std::move(file).take(header.data_offset), pixel_scale}
                                            : numbers_of(file, layout, 0, layout.rows));
  if (!header.fortran_order) return table;
  for (Column& column : table.columns) {
    column.offset = fortran_column(column.offset, header.shape) * table.rows;
    column.stride = 1;
  }
  return table;
}

std::size_t read_unsigned(std::string_view bytes, bool big_endian) {
  std::size_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 | static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

std::string_view idx_type(char code) {
  constexpr std::string_view types[] = {"u1", "i1", "", "i2", "i4", "f4", "f8"};
  return code >= 8 && code <= 14 ? types[code - 8] : "";
}

[[noreturn]] void refuse_header(const FileBytes& file, std::string_view format) {
  throw InputError({file.name()}, fmt::format("Its {} header is damaged or cut short.", format));
}

/// The text after `'key':` in the Python dictionary of a .npy header.
std::string_view npy_entry(const FileBytes& file, std::string_view dictionary, std::string_view key) {
  const std::size_t colon = dictionary.find(':', dictionary.find(key));
  const std::string_view rest = colon == std::string_view::npos ? "" : trim(dictionary.substr(colon + 1));
  if (rest.size() < 2) refuse_header(file, ".npy");
  return rest;
}

std::vector<double> npy_shape(const FileBytes& file, std::string_view tuple) {
  if (!tuple.starts_with('(')) refuse_header(file, ".npy");
  std::vector<double> shape;
  for (tuple.remove_prefix(1); !tuple.starts_with(')');) {
    std::uint64_t length = 0;
    const auto [end, status] = std::from_chars(tuple.data(), tuple.data() + tuple.size(), length);
    if (status != std::errc()) refuse_header(file, ".npy");
    shape.push_back(static_cast<double>(length));
    tuple.remove_prefix(std::min(tuple.find_first_not_of("L, ", end - tuple.data()), tuple.size()));
  }
  return shape;
}

bool looks_like_idx(std::string_view bytes) {
  return bytes.size() >= 4 && bytes[0] == 0 && bytes[1] == 0 && !idx_type(bytes[2]).empty() && bytes[3] > 0;
}

bool looks_like_npy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }

ArrayHeader idx_header(const FileBytes& file, std::string_view bytes) {
  if (!looks_like_idx(bytes)) refuse_header(file, "IDX");
  ArrayHeader header{.type = std::string(idx_type(bytes[2])), .big_endian = true};
  header.data_offset = 4 + 4 * static_cast<std::size_t>(bytes[3]);
  if (bytes.size() < header.data_offset) refuse_header(file, "IDX");
  for (std::size_t at = 4; at < header.data_offset; at += 4) {
    header.shape.push_back(static_cast<double>(read_unsigned(bytes.substr(at, 4), true)));
  }
  return header;
}

ArrayHeader npy_header(const FileBytes& file, std::string_view bytes) {
  if (bytes.size() < 12 || !looks_like_npy(bytes) || bytes[6] < 1 || bytes[6] > 3) refuse_header(file, ".npy");
  const std::size_t start = bytes[6] == 1 ? 10 : 12;
  const std::size_t length = read_unsigned(bytes.substr(8, start - 8), false);
  if (length > max_array_header_bytes) {
    throw InputError({file.name()},
                     fmt::format("Its header declares {} bytes, and the limit is {}.", length, max_array_header_bytes));
  }
  if (start + length > bytes.size()) refuse_header(file, ".npy");
  const std::string_view dictionary = bytes.substr(start, length);
  const std::string_view descr = npy_entry(file, dictionary, "descr");
  // A list of fields is what NumPy calls type V.
  std::string_view type = descr.starts_with('[') ? "V" : descr.substr(1, descr.find(descr[0], 1) - 1);
  const bool big_endian = type.starts_with('>');
  type.remove_prefix(std::min(type.find_first_not_of("<>|="), type.size()));
  return {std::string(type), big_endian, npy_entry(file, dictionary, "fortran_order").starts_with("True"),
          npy_shape(file, npy_entry(file, dictionary, "shape")), start + length};
}

std::optional<ArrayHeader> find_header(const FileBytes& file, const ReadOptions& options) {
  const BytePiece start = file.read(0, 2 * max_array_header_bytes);
  if (options.takes_as("npy", looks_like_npy(start.bytes))) return npy_header(file, start.bytes);
  if (options.takes_as("idx", looks_like_idx(start.bytes))) return idx_header(file, start.bytes);
  return std::nullopt;
}

class ArrayReader : public TableReader {
 public:
  ArrayReader(FileBytes file, ArrayHeader header, ArrayLayout layout)
      : TableReader(file.name(), {}), file_(std::move(file)), header_(std::move(header)), layout_(std::move(layout)) {}

  bool is_done() const override { return next_row_ == layout_.rows; }
  double share_read() const override { return static_cast<double>(next_row_) / static_cast<double>(layout_.rows); }

 private:
  Table next(BatchLimit limit) override {
    const std::int64_t row_bytes = layout_.columns * layout_.size;
    const std::int64_t first = next_row_, rows = std::min(limit.rows_of(row_bytes), layout_.rows - first);
    next_row_ += rows;
    if (rows == layout_.rows) return to_table(std::move(file_), header_);
    Table table = by_rows(name(), rows, layout_.columns, numbers_of(file_, layout_, first, rows));
    table.origin = array_origins(name(), first);
    return table;
  }

  FileBytes file_;
  ArrayHeader header_;
  ArrayLayout layout_;
  std::int64_t next_row_ = 0;
};

}  // namespace

std::optional<ArrayLayout> find_array(const FileBytes& file, const ReadOptions& options) {
  const std::optional<ArrayHeader> header = find_header(file, options);
  return header ? std::optional(layout_of(file, *header)) : std::nullopt;
}

std::unique_ptr<TableReader> open_array(FileBytes file, const ReadOptions& options) {
  const ArrayHeader header = find_header(file, options).value();
  const ArrayLayout layout = layout_of(file, header);
  if (!layout.is_by_columns) return std::make_unique<ArrayReader>(std::move(file), header, layout);
  return whole_table_reader(file.name(), "is in Fortran order. Save it in C order",
                            [file, header] { return to_table(file, header); });
}

ArrayLayout native_layout(bool doubles, std::int64_t rows, std::int64_t columns, std::int64_t data_offset) {
  return {doubles ? "f8" : "f4", doubles ? 8 : 4, doubles, false, false, rows, columns, data_offset};
}

void decode_cells(const ArrayLayout& layout, const char* bytes, std::span<float> cells) {
  element_type({}, layout.type).to_floats(bytes, layout.is_swapped, cells);
}

void decode_cells(const ArrayLayout& layout, const char* bytes, std::span<double> cells) {
  element_type({}, layout.type).to_doubles(bytes, layout.is_swapped, cells);
}

}  // namespace lamina::tables
