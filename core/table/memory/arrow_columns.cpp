#include "table/memory/arrow_columns.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "table/column_builder.h"
#include "table/half.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

using Holds = ColumnBuilder::Holds;

/// Arrow advises aligned buffers, but does not require them.
template <class T> T load(const void* buffer, std::int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + index * std::int64_t{sizeof value}, sizeof value);
  return value;
}

template <class T> T element(const ArrowArray& array, std::int64_t index) {
  return load<T>(array.buffers[1], array.offset + index);
}

bool bit(const void* buffer, std::int64_t index) {
  return (load<std::uint8_t>(buffer, index / 8) >> index % 8 & 1) != 0;
}

/// How the elements of one Arrow type become cells.
struct Decoder {
  Holds holds;
  /// An array of the type has at least so many buffers.
  int buffers;
  /// It is called for elements that are not null.
  std::function<void(ColumnBuilder&, const ArrowArray&, std::int64_t)> add;
};

template <class T> Decoder integers() {
  return {Holds::numbers, 2,
          [](ColumnBuilder& to, const ArrowArray& array, std::int64_t i) { to.add_integer(element<T>(array, i)); }};
}

template <class T> Decoder reals() {
  return {Holds::numbers, 2, [](ColumnBuilder& to, const ArrowArray& array, std::int64_t i) {
            to.add_number(static_cast<double>(element<T>(array, i)));
          }};
}

template <class Offset> Decoder strings() {
  return {Holds::words, 3, [](ColumnBuilder& to, const ArrowArray& array, std::int64_t i) {
            const auto begin = element<Offset>(array, i), end = element<Offset>(array, i + 1);
            to.add_text(end > begin ? std::string_view(static_cast<const char*>(array.buffers[2]) + begin, end - begin)
                                    : "");
          }};
}

/// A view is four 32-bit words: the length, then up to 12 bytes of text, or else a prefix, a buffer and an offset.
void add_string_view(ColumnBuilder& to, const ArrowArray& array, std::int64_t i) {
  const char* view = static_cast<const char*>(array.buffers[1]) + 16 * (array.offset + i);
  const auto length = load<std::uint32_t>(view, 0);
  if (length <= 12) return to.add_text({view + 4, length});
  to.add_text(
      {static_cast<const char*>(array.buffers[2 + load<std::int32_t>(view, 2)]) + load<std::int32_t>(view, 3), length});
}

/// A timestamp with a zone counts from 1970 in UTC, and one without counts its clock's time as if that were UTC. A text
/// file's dates are read in the same two ways, and the sum is formed as it is for them.
template <class T> Decoder dates(std::int64_t in_day) {
  return {Holds::days, 2, [in_day](ColumnBuilder& to, const ArrowArray& array, std::int64_t i) {
            const std::int64_t value = element<T>(array, i);
            const std::int64_t days = value / in_day - (value % in_day < 0 ? 1 : 0),
                               rest = (value % in_day + in_day) % in_day;
            to.add_day(static_cast<double>(days) + static_cast<double>(rest) / static_cast<double>(in_day));
          }};
}

template <class T> Decoder seconds(std::int64_t in_second) {
  return {Holds::numbers, 2, [in_second](ColumnBuilder& to, const ArrowArray& array, std::int64_t i) {
            to.add_number(static_cast<double>(element<T>(array, i)) / static_cast<double>(in_second));
          }};
}

/// A decimal goes by way of its digits, so that it is rounded once, and a long whole one stays a code.
template <class T> Decoder decimals(int scale) {
  return {Holds::numbers, 2, [scale](ColumnBuilder& to, const ArrowArray& array, std::int64_t i) {
            const std::string digits = fmt::format("{}", element<T>(array, i));
            if (scale == 0 && digits.size() > 15) return to.add_text(digits);
            const std::string text = fmt::format("{}e{}", digits, -std::int64_t{scale});
            double number = INFINITY;
            std::from_chars(text.data(), text.data() + text.size(), number);
            to.add_number(number);
          }};
}

/// The format is "d:PRECISION,SCALE", and then perhaps ",BITS".
std::optional<Decoder> decimal_decoder(std::string_view format) {
  int scale = 0;
  const char* end = format.data() + format.size();
  const std::string_view bits(std::from_chars(format.data() + format.find(',') + 1, end, scale).ptr, end);
  if (bits == ",32") return decimals<std::int32_t>(scale);
  if (bits == ",64") return decimals<std::int64_t>(scale);
  if (bits.empty() || bits == ",128") return decimals<__int128_t>(scale);
  return std::nullopt;
}

std::optional<Decoder> temporal_decoder(std::string_view format) {
  if (format == "tdD") return dates<std::int32_t>(1);
  const std::size_t unit = format.size() > 2 ? std::string_view("smun").find(format[2]) : std::string_view::npos;
  if (unit == std::string_view::npos) return std::nullopt;
  constexpr std::int64_t in_second[] = {1, 1'000, 1'000'000, 1'000'000'000};
  if (format[1] == 'd' || format[1] == 's') return dates<std::int64_t>(86'400 * in_second[unit]);
  if (format[1] == 't' && unit < 2) return seconds<std::int32_t>(in_second[unit]);
  if (format[1] == 't' || format[1] == 'D') return seconds<std::int64_t>(in_second[unit]);
  return std::nullopt;
}

/// Calls `visit` with a value of the integer type that `format` names, if it names one.
template <class Visit> void with_integer_type(std::string_view format, Visit visit) {
  if (format == "c") visit(std::int8_t{});
  if (format == "C") visit(std::uint8_t{});
  if (format == "s") visit(std::int16_t{});
  if (format == "S") visit(std::uint16_t{});
  if (format == "i") visit(std::int32_t{});
  if (format == "I") visit(std::uint32_t{});
  if (format == "l") visit(std::int64_t{});
  if (format == "L") visit(std::uint64_t{});
}

std::optional<Decoder> plain_decoder(std::string_view format) {
  if (format == "n")
    return Decoder{Holds::numbers, 0, [](ColumnBuilder& to, const ArrowArray&, std::int64_t) { to.add_missing(); }};
  if (format == "b") {
    return Decoder{Holds::words, 2, [](ColumnBuilder& to, const ArrowArray& array, std::int64_t i) {
                     to.add_boolean(bit(array.buffers[1], array.offset + i));
                   }};
  }
  if (format == "e") return reals<Half>();
  if (format == "f") return reals<float>();
  if (format == "g") return reals<double>();
  if (format == "u") return strings<std::int32_t>();
  if (format == "U") return strings<std::int64_t>();
  if (format == "vu") return Decoder{Holds::words, 3, add_string_view};
  if (format.starts_with("d:")) return decimal_decoder(format);
  if (format.starts_with('t')) return temporal_decoder(format);
  std::optional<Decoder> decoder;
  with_integer_type(format, [&]<class T>(T) { decoder = integers<T>(); });
  return decoder;
}

/// `damaged` is the error for an index that lies outside the dictionary.
std::optional<Decoder> dictionary_decoder(const ArrowSchema& schema, const std::string& damaged) {
  const std::optional<Decoder> values =
      schema.dictionary->dictionary == nullptr ? plain_decoder(schema.dictionary->format) : std::nullopt;
  std::optional<Decoder> decoder;
  if (!values) return decoder;
  with_integer_type(schema.format, [&]<class T>(T) {
    decoder = {values->holds, 2,
               [values = *values, damaged](ColumnBuilder& to, const ArrowArray& array, std::int64_t i) {
                 const ArrowArray* entries = array.dictionary;
                 const T index = element<T>(array, i);
                 if (entries == nullptr || entries->n_buffers < values.buffers || std::cmp_less(index, 0) ||
                     std::cmp_greater_equal(index, entries->length))
                   throw InputError(damaged);
                 is_null_at(*entries, index) ? to.add_missing() : values.add(to, *entries, index);
               }};
  });
  return decoder;
}

std::string unusable_type(const ArrowSchema& schema) {
  constexpr std::pair<std::string_view, const char*> names[] = {{"+l", "lists"},       {"+L", "lists"},
                                                                {"+w", "lists"},       {"+v", "lists"},
                                                                {"+s", "structs"},     {"+m", "maps"},
                                                                {"+u", "unions"},      {"+r", "run-end encoded values"},
                                                                {"z", "binary data"},  {"Z", "binary data"},
                                                                {"vz", "binary data"}, {"w:", "binary data"},
                                                                {"ti", "intervals"},   {"d:", "256-bit decimals"}};
  const std::string_view format = (schema.dictionary != nullptr ? *schema.dictionary : schema).format;
  for (const auto& [start, name] : names) {
    if (format.starts_with(start)) return name;
  }
  return "values of the Arrow type " + in_quotes(format);
}

/// Whether Arrow reads the text of such a cell as the same value.
bool returns_from_text(std::string_view format) {
  bool is_integer = false;
  with_integer_type(format, [&](auto) { is_integer = true; });
  return is_integer || format == "b" || format.starts_with("td") || format.starts_with("ts");
}

bool may_have_nulls(const ArrowArray& array) {
  return array.null_count != 0 && array.n_buffers > 0 && array.buffers[0] != nullptr;
}

/// Floats keep their width, and need no work for each cell.
template <class T> NumberBuffer floats_of(std::span<const ArrowSlice> slices, std::int64_t rows) {
  const auto start_of = [](const ArrowSlice& slice) {
    return static_cast<const char*>(slice.array->buffers[1]) +
           (slice.array->offset + slice.first) * std::int64_t{sizeof(T)};
  };
  if (const ArrowSlice& only = slices.front(); slices.size() == 1 && !may_have_nulls(*only.array) &&
                                               reinterpret_cast<std::uintptr_t>(start_of(only)) % sizeof(T) == 0) {
    return {reinterpret_cast<const T*>(start_of(only)), only.owner};
  }
  std::vector<T> cells(rows);
  T* next = cells.data();
  for (const ArrowSlice& slice : slices) {
    std::memcpy(next, start_of(slice), slice.count * sizeof(T));
    for (std::int64_t i = 0; may_have_nulls(*slice.array) && i < slice.count; ++i) {
      if (is_null_at(*slice.array, slice.first + i)) next[i] = NAN;
    }
    next += slice.count;
  }
  return std::make_shared<const Numbers>(std::move(cells));
}

}  // namespace

bool is_null_at(const ArrowArray& array, std::int64_t index) {
  return may_have_nulls(array) && !bit(array.buffers[0], array.offset + index);
}

void read_arrow_column(Table& table, int column, const ArrowSchema& schema, std::span<const ArrowSlice> slices,
                       bool as_text) {
  Column& cells = table.columns[column];
  const std::string_view format = schema.format;
  const std::string damaged =
      fmt::format("{}: The Arrow data of column {} does not match its type.", table.file, table.label(column));
  const std::optional<Decoder> decoder =
      schema.dictionary != nullptr ? dictionary_decoder(schema, damaged) : plain_decoder(format);
  if (!decoder) return mark_unusable(cells, unusable_type(schema));
  for (const ArrowSlice& slice : slices) {
    const ArrowArray& array = *slice.array;
    if (array.n_buffers < decoder->buffers || array.length < slice.first + slice.count ||
        (decoder->buffers > 0 && array.buffers[1] == nullptr))
      throw InputError(damaged);
  }
  if (format == "f" || format == "g") {
    cells.numbers = format == "f" ? floats_of<float>(slices, table.rows) : floats_of<double>(slices, table.rows);
    return;
  }
  cells.is_categorical = schema.dictionary != nullptr;
  const std::string_view value_format = (schema.dictionary != nullptr ? *schema.dictionary : schema).format;
  if (as_text && returns_from_text(value_format)) cells.arrow_format = value_format;
  ColumnBuilder builder(as_text ? Holds::words : decoder->holds);
  for (const ArrowSlice& slice : slices) {
    for (std::int64_t i = slice.first; i < slice.first + slice.count; ++i)
      is_null_at(*slice.array, i) ? builder.add_missing() : decoder->add(builder, *slice.array, i);
  }
  std::move(builder).finish(cells);
}

}  // namespace lamina::tables
