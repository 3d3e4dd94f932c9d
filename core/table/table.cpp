#include "table/table.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <unordered_set>

#include "base/log.h"
#include "base/options.h"
#include "base/parallel.h"
#include "table/limits.h"
#include "table/text.h"

namespace lamina::tables {

double Nonzeros::Cursor::seek(std::int64_t row) {
  const std::size_t next = std::ranges::lower_bound(cells.rows, offset + row) - cells.rows.begin();
  zeros_begin = row;
  zeros_end = next < cells.rows.size() ? cells.rows[next] - offset : max_rows;
  return zeros_end == row ? cells.values[next] : 0;
}

std::pair<std::int64_t, std::int64_t> Column::nonzeros_within(std::int64_t rows) const {
  const std::vector<std::int32_t>& held = nonzeros->rows;
  return {std::ranges::lower_bound(held, offset) - held.begin(),
          std::ranges::lower_bound(held, offset + rows) - held.begin()};
}

double Column::number(std::int64_t row) const {
  double value = 0;
  gather({&row, 1}, &value);
  return value;
}

void Column::gather(std::span<const std::int64_t> rows, double* out) const {
  for_each(rows, [&](std::int64_t, double value) { *out++ = value; });
}

std::string text_origin(const std::string& file, std::int64_t line) { return fmt::format("{}:{}: Column", file, line); }

std::string array_origin(const std::string& file, std::int64_t row) {
  return fmt::format("{}: Row {} of column", file, row);
}

std::function<std::string(std::int64_t)> array_origins(const std::string& file, std::int64_t first_row) {
  return [file, first_row](std::int64_t row) { return array_origin(file, first_row + row); };
}

std::string Table::place(std::int64_t row, int column) const {
  if (origin) return origin(row) + " " + label(column);
  return (lines.empty() ? array_origin(file, row) : text_origin(file, lines[row])) + " " + label(column);
}

std::string Table::label(int column) const {
  const std::string& name = columns[column].name;
  return name == std::to_string(column) ? name : in_quotes(name);
}

std::vector<std::string> Table::names() const {
  std::vector<std::string> result;
  for (const Column& column : columns) result.push_back(column.name);
  return result;
}

std::optional<int> find_column(const Table& table, const Value& name_or_position) {
  const auto count = std::ssize(table.columns);
  if (!name_or_position.is_text()) {
    const std::int64_t position = name_or_position.integer();
    if (position < -count || position >= count)
      return table.has_header ? find_column(table, std::to_string(position)) : std::nullopt;
    return static_cast<int>(position < 0 ? position + count : position);
  }
  const std::string& name = name_or_position.text();
  const auto exact = std::ranges::find(table.columns, name, &Column::name);
  if (exact != table.columns.end()) return static_cast<int>(exact - table.columns.begin());
  const std::string wanted = fold_name(name);
  const auto matches = [&](const Column& column) { return fold_name(column.name) == wanted; };
  if (std::ranges::count_if(table.columns, matches) != 1) return std::nullopt;
  return static_cast<int>(std::ranges::find_if(table.columns, matches) - table.columns.begin());
}

int require_column(const Table& table, const Value& name_or_position) {
  if (const auto column = find_column(table, name_or_position)) return *column;
  const Location& where = name_or_position.location;
  if (!name_or_position.is_text()) {
    throw InputError(where, fmt::format("There is no column {} in {}, whose positions are 0 to {}.",
                                        name_or_position.integer(), table.file, table.columns.size() - 1));
  }
  const std::string& name = name_or_position.text();
  const std::string absent = fmt::format("There is no column {} in {}", in_quotes(name), table.file);
  if (!table.has_header) {
    throw InputError(where, absent +
                                ", which seems to have no header. Give the column's position from 0 (-1 is the "
                                "last), or set data.header to true.");
  }
  const std::vector<std::string> names = table.names();
  const bool is_list = name.find(',') != std::string::npos && find_column(table, name.substr(0, name.find(',')));
  const std::string hint = is_list ? " A list of columns goes in square brackets." : suggestion(name, names);
  throw InputError(where, fmt::format("{}.{} Its columns are {}.", absent, hint, some_of(names, 30)));
}

void name_columns(Table& table, std::span<const std::string> names) {
  std::unordered_set<std::string> taken;
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::string name = names[i].empty() ? std::to_string(i) : names[i];
    if (taken.contains(name)) {
      const std::string first = name;
      while (taken.contains(name)) name += fmt::format(".{}", i);
      warn(fmt::format("{}: Two columns are named {}. The later one is now {}.", table.file, in_quotes(first),
                       in_quotes(name)));
    }
    taken.insert(name);
    table.columns.push_back({name});
  }
}

void require_usable(const Table& table, int column) {
  const std::string& held = table.columns[column].unusable;
  if (held.empty()) return;
  throw InputError({table.file}, fmt::format("Column {} holds {}, and Lamina takes only numbers, booleans, dates and "
                                             "text. Convert the column, or list it in data.ignore.",
                                             table.label(column), held));
}

std::span<const Value> one_or_many(const Value& value) {
  if (value.is_list()) return value.items();
  return {&value, value.is_null() ? 0U : 1U};
}

void check_size(const std::string& file, double rows, double columns, int bytes_per_cell) {
  const auto refuse_above = [&](double count, std::int64_t limit, const char* what) {
    if (count <= static_cast<double>(limit)) return;
    throw InputError({file}, fmt::format("It has {:.0f} {}, and the limit is {}.", count, what, limit));
  };
  refuse_above(columns, max_columns, "columns");
  refuse_above(rows, max_rows, "rows");
  const double bytes = rows * columns * bytes_per_cell;
  const double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (bytes > memory) {
    throw InputError({file}, fmt::format("Its {:.0f} rows by {:.0f} columns need {:.1f} GB, and the limit is this "
                                         "machine's {:.1f} GB of memory.",
                                         rows, columns, bytes / 1e9, memory / 1e9));
  }
}

void parallel_for_ordered(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  std::vector<std::exception_ptr> errors(count);
  std::atomic<std::int64_t> failed = count;
  parallel_for(count, [&](std::int64_t i) {
    if (i > failed) return;
    try {
      task(i);
    } catch (...) {
      errors[i] = std::current_exception();
      failed = i;
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace lamina::tables
