#include "prepare/schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/log.h"
#include "prepare/column_types.h"
#include "prepare/reconstruction.h"
#include "table/cells.h"
#include "table/column_index.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

/// Whether one of the words of a column's name is among these. `Sale Date`, `sale_date` and `SaleDate` have two each.
bool is_named(const Column& column, std::initializer_list<std::string_view> wanted) {
  std::string spaced = " ";
  unsigned char before = ' ';
  for (const unsigned char letter : column.name) {
    if (std::isupper(letter) != 0 && std::islower(before) != 0) spaced += ' ';
    spaced += std::isalpha(letter) != 0 ? static_cast<char>(std::tolower(letter)) : ' ';
    before = letter;
  }
  spaced += ' ';
  return std::ranges::any_of(
      wanted, [&](std::string_view word) { return spaced.find(fmt::format(" {} ", word)) != std::string::npos; });
}

bool is_named_like_id(const Table& table, int column) {
  const std::string& written = table.columns[column].name;
  const std::string name = fold_case(written);
  const bool camel_case =
      written.size() > 2 && (written.ends_with("Id") || written.ends_with("ID")) && written[written.size() - 3] >= 'a';
  return name == "id" || name == "index" || name.ends_with("_id") || name.ends_with(" id") || camel_case ||
         name.starts_with("unnamed: ") || name.starts_with("__index_level_") ||
         (table.has_header && name == "0" && column == 0);
}

/// The index that pandas saves with a table. It starts again with each of the tables that were joined to make it.
bool is_saved_index(const Table& table, int index) {
  const Column& column = table.columns[index];
  const bool is_unnamed = column.name.starts_with("__index_level_") || column.name.starts_with("Unnamed: ") ||
                          (table.has_header && column.name == "0" && index == 0);
  if (!is_unnamed || column.number(0) != 0) return false;
  std::int64_t steps = 0;
  for (std::int64_t row = 1; row < table.rows; ++row) steps += column.number(row) == column.number(row - 1) + 1 ? 1 : 0;
  return 10 * steps >= 9 * table.rows;
}

/// Whether the column has whole numbers that hardly ever repeat, and that either count the rows or have the name of an
/// id. Release 1.0.0 allowed no repeats at all, so `may_repeat` is false when one of its runs is resumed.
bool is_numeric_id(const Table& table, int index, bool may_repeat) {
  const Column& column = table.columns[index];
  const bool named = is_named_like_id(table, index);
  if (column.nonzeros || table.rows < (named ? 3 : 20)) return false;
  if (may_repeat && is_saved_index(table, index)) return true;
  // Years count the rows too, so a count that starts higher needs a name that speaks for an id.
  const bool may_start_anywhere =
      may_repeat && is_named(column, {"id", "no", "nr", "num", "number", "key", "row", "record", "serial"});
  const auto most = static_cast<double>(table.all_rows());
  std::vector<double> values;
  for (std::int64_t row = 0; row < table.rows; ++row) {
    const double value = column.number(row);
    if (named && std::isnan(value)) continue;
    if (value != std::floor(value) || (!named && !may_start_anywhere && (value < 0 || value > most))) return false;
    values.push_back(value);
  }
  std::ranges::sort(values);
  if (!named && values.back() - values.front() > most) return false;
  const std::int64_t repeats = table.rows - (std::unique(values.begin(), values.end()) - values.begin());
  if (!may_repeat) return repeats == 0;
  // Random numbers from a range as wide as the table would repeat in a third of its rows, far above this limit. A
  // sample shows fewer repeats than its table, so their count is scaled up by the ratio of the sizes.
  return repeats * (named ? 10 : 20) * (table.all_rows() / table.rows) <= table.rows - (named ? 0 : 20);
}

std::string reason_for_words(const Table& table, const Words& words) {
  const auto cells =
      std::ranges::count_if(words.codes, [](std::int32_t code) { return code >= 0; }) * table.all_rows() / table.rows;
  const auto distinct = std::ssize(words.distinct);
  std::int64_t spaces = 0;
  for (const std::string& word : words.distinct) spaces += std::ranges::count(word, ' ');
  const bool sentences = spaces >= 3 * distinct && distinct >= 8 && 10 * distinct > cells;
  const bool rarely_repeats = distinct > 20 ? 2 * distinct > cells : distinct >= 8 && distinct == cells;
  if (!sentences && !rarely_repeats) return "";
  if (std::ranges::all_of(words.distinct, is_clock_time)) return "times of day";
  return spaces >= distinct ? "free text" : "an id";
}

/// Empty for a column that may be of use.
std::string reason_to_leave_out(const Table& table, int column, ColumnType type, const DataNeeds& needs) {
  if (type == ColumnType::category) return reason_for_words(table, *table.columns[column].words);
  return type == ColumnType::number && is_numeric_id(table, column, !needs.is_begun_by_1_0) ? "an id" : "";
}

/// Whether the numbers, taken as days, are all whole seconds. Some must also be no multiple of 1/3200, which rules out
/// prices in cents, halves or other powers of two.
bool has_times_of_day(const Table& table, const Column& column) {
  const auto is_multiple = [](double value, double parts) {
    return !(std::abs(std::remainder(value * parts, 1)) > 0.01);
  };
  bool is_fine = false;
  for (std::int64_t row = 0; row < table.rows; ++row) {
    if (!is_multiple(column.number(row), 86'400)) return false;
    is_fine |= !is_multiple(column.number(row), 3200);
  }
  return is_fine;
}

/// Dates and codes that were saved as numbers train without an error, but less well.
void warn_of_numbers_in_disguise(const Table& table, int index, bool is_padded) {
  const Column& column = table.columns[index];
  const auto all_within = [&](double low, double high) {
    bool within = true;
    column.for_each(table.rows, [&](std::int64_t, double value) { within &= !(value < low || value > high); });
    return within;
  };
  // Prices and salaries fill the same ranges, so the name or the fractions must speak for dates too.
  const bool is_named_as_date = is_named(
      column, {"date", "dates", "day", "datetime", "timestamp", "birthday", "birthdate", "dob", "created", "updated"});
  // A spreadsheet counts days from 1900, so these are the years 1954 to 2064.
  if ((is_named_as_date || (!(column.number(0) < 20'000) && has_times_of_day(table, column))) &&
      all_within(20'000, 60'000)) {
    warn(
        fmt::format("{}: Column {} looks like a spreadsheet's serial numbers of dates, and is read as numbers. For the "
                    "weekly and yearly cycles, format it as dates and save it again.",
                    table.file, table.label(index)));
  } else if (is_named_as_date && (all_within(3e8, 3e9) || all_within(3e11, 3e12))) {
    warn(
        fmt::format("{}: Column {} looks like seconds or milliseconds since 1970, and is read as numbers. For the "
                    "daily, weekly and yearly cycles, save it as dates, as pandas does in JSON with date_format='iso'.",
                    table.file, table.label(index)));
  } else if (is_named(column, {"zip", "zipcode", "postal", "postcode"}) && all_within(100, 1e9)) {
    warn(
        fmt::format("{}: Column {} looks like postal codes, and is read as numbers. To train on them as categories, "
                    "list it in data.categorical.",
                    table.file, table.label(index)));
  } else if (is_padded) {
    warn(
        fmt::format("{}: Column {} has leading zeros, as codes do, but is read as numbers. To train on them as "
                    "categories, list it in data.categorical.",
                    table.file, table.label(index)));
  }
}

class RoleAssigner {
 public:
  RoleAssigner(const Table& table, const DataSettings& settings, Schema& schema)
      : table_(table), columns_(table), settings_(settings), schema_(schema), claimed_by_(table.columns.size()) {
    schema.uses.resize(table.columns.size());
  }

  void assign() {
    schema_.unfitted.target_columns = targets();
    schema_.unfitted.weight_column = claim_one(settings_.columns.weight, "weight", Role::weight);
    schema_.group = claim_one(settings_.columns.group, "group", Role::group);
    schema_.time = claim_one(settings_.columns.time, "time", Role::time);
    for (const Value& name : settings_.columns.ignore) {
      const int column = columns_.require(name);
      const Role role = schema_.uses[column].role;
      if (role == Role::feature || role == Role::target) claim(name, "ignore", Role::ignored);
    }
    choose_features();
    for (const Value& name : settings_.columns.future) require_feature(name, "future");
    for (const Value& name : settings_.columns.fixed) require_feature(name, "static");
  }

 private:
  int claim(const Value& name, const char* key, Role role) {
    const int column = columns_.require(name);
    if (claimed_by_[column] != nullptr) {
      throw InputError(name.location, fmt::format("Column {} is already in data.{}, so it cannot be in data.{}.",
                                                  table_.label(column), claimed_by_[column], key));
    }
    claimed_by_[column] = key;
    schema_.uses[column].role = role;
    return column;
  }

  /// The time and the group of a series may have several columns, of which this gives the first.
  int claim_one(const Value& name, const char* key, Role role) {
    int first = -1;
    for (const Value& part : one_or_many(name)) {
      const int column = claim(part, key, role);
      if (role == Role::group) schema_.uses[column].type = ColumnType::category;
      if (first < 0) first = column;
    }
    return first;
  }

  /// A series' inputs that are known ahead or fixed are features, whether or not `data.features` lists them. The time
  /// is an exception, since the series makes its calendar itself.
  void require_feature(const Value& name, const char* key) {
    const int column = columns_.require(name);
    ColumnUse& use = schema_.uses[column];
    if (use.role == Role::time) return;
    if (use.role == Role::group) claimed_by_[column] = nullptr;
    if (use.role != Role::feature) schema_.features.push_back(claim(name, key, Role::feature));
    use.required = true;
  }

  std::vector<int> targets() {
    const Location& place = settings_.location_of("target");
    if (table_.appended_targets > 0 && !settings_.columns.target.empty()) {
      throw InputError(place, "data.train names a file of targets, so data.target must be left out.");
    }
    if (settings_.reconstructs) return set_labels_aside();
    std::vector<int> columns;
    for (const Value& name : settings_.columns.target) columns.push_back(claim(name, "target", Role::target));
    for (int i = -table_.appended_targets; i < 0; ++i) columns.push_back(claim(i, "target", Role::target));
    if (!columns.empty()) return columns;
    for (int i = 0; i < table_.label_columns; ++i) columns.push_back(claim(i, "target", Role::target));
    if (!columns.empty()) return columns;
    throw InputError(place,
                     "data.target is missing: name the column to predict, or give its position (-1 is the last)." +
                         (table_.has_header ? " The columns are " + some_of(table_.names(), 30) + "." : ""));
  }

  /// A reconstruction has no target, and a table's labels are no inputs of it either.
  std::vector<int> set_labels_aside() {
    if (table_.appended_targets > 0)
      throw InputError(settings_.location_of("train"),
                       "A reconstruction takes no file of targets. Name only the inputs.");
    schema_.unfitted.kind = reconstruction_kind();
    for (const Value& name : settings_.columns.target) claim(name, "target", Role::ignored);
    for (int i = 0; settings_.columns.target.empty() && i < table_.label_columns; ++i)
      claim(i, "target", Role::ignored);
    return {};
  }

  void choose_features() {
    const std::optional<std::vector<Value>>& given = settings_.columns.features;
    for (const Value& name : given.value_or(std::vector<Value>())) {
      // The time or the group may be an input as well.
      const int column = columns_.require(name);
      if (const Role role = schema_.uses[column].role; role == Role::time || role == Role::group)
        claimed_by_[column] = nullptr;
      schema_.features.push_back(claim(name, "features", Role::feature));
      schema_.uses[column].required = true;
    }
    for (int column = 0; column < std::ssize(claimed_by_); ++column) {
      if (claimed_by_[column] != nullptr) continue;
      if (!given) {
        schema_.features.push_back(column);
        schema_.uses[column].required = table_.appended_targets > 0 && table_.is_array;
      } else {
        schema_.uses[column].role = Role::ignored;
      }
    }
  }

  const Table& table_;
  ColumnIndex columns_;
  const DataSettings& settings_;
  Schema& schema_;
  std::vector<const char*> claimed_by_;
};

void interpret_columns(Table& table, Schema& schema, const std::vector<bool>& categorical, const DataNeeds& needs) {
  Value& reading = schema.unfitted.reading;
  const CellRules inferring(reading);
  std::vector<int> columns;
  for (int i = 0; i < std::ssize(table.columns); ++i) {
    ColumnUse& use = schema.uses[i];
    if (use.role == Role::ignored || use.role == Role::target) continue;
    columns.push_back(i);
    if (categorical[i] || use.type == ColumnType::category) {
      use.type = ColumnType::category;
    } else if (use.role != Role::weight) {
      use.type = infer_type(table, i, inferring);
      // A model of the user's own has the inputs that it had in earlier releases, and gets a warning.
      use.holds_codes = needs.is_automatic_model && use.role == Role::feature && !use.required &&
                        use.type == ColumnType::number && table.columns[i].has_padded_numbers;
      if (use.holds_codes) use.type = ColumnType::category;
    }
    if (use.type != ColumnType::date || reading.find("date_order") != nullptr) continue;
    if (const auto day_first = shows_day_first(table.columns[i])) reading.set("date_order", *day_first ? "dmy" : "mdy");
  }
  const CellRules rules(reading);
  parallel_for_ordered(std::ssize(columns), [&](std::int64_t i) {
    ColumnUse& use = schema.uses[columns[i]];
    table.columns[columns[i]] = interpret(table, columns[i], use.type, rules);
    if (use.role == Role::feature && !use.required && !categorical[columns[i]] && schema.features.size() > 1) {
      use.reason = reason_to_leave_out(table, columns[i], use.type, needs);
    }
  });
}

}  // namespace

Schema apply_schema(Table& table, const DataSettings& settings, const DataNeeds& needs) {
  Schema schema;
  schema.unfitted.columns = table.names();
  schema.unfitted.has_header = table.has_header;
  schema.unfitted.reading = settings.reading.cell_rules;
  RoleAssigner(table, settings, schema).assign();
  std::vector<bool> categorical(table.columns.size());
  ColumnIndex columns(table);
  for (const Value& name : settings.columns.categorical) {
    const int column = columns.require(name);
    if (schema.uses[column].role == Role::weight) {
      throw InputError(name.location,
                       fmt::format("Column {} is already in data.weight, so it cannot be in data.categorical.",
                                   table.label(column)));
    }
    categorical[column] = true;
    schema.uses[column].type = ColumnType::category;
  }
  std::vector<bool> is_padded;
  for (const Column& column : table.columns) is_padded.push_back(column.has_padded_numbers);
  needs.losses.empty() ? choose_task(table, schema, settings, needs.target)
                       : choose_group_tasks(table, schema, settings, needs);
  interpret_columns(table, schema, categorical, needs);
  for (const int column : std::vector(schema.features)) {
    const ColumnUse& use = schema.uses[column];
    if (use.reason.empty()) {
      if (use.holds_codes)
        notice(
            fmt::format("Column {} is read as categories, since it has leading zeros, as codes do. To keep it as "
                        "numbers, list it in data.features.",
                        table.label(column)));
      if (use.type == ColumnType::category) warn_of_like_words(table, column, "spell them alike");
      if (use.type == ColumnType::number && !table.sparse)
        warn_of_numbers_in_disguise(table, column, is_padded[column]);
      continue;
    }
    leave_out(table, schema, column);
  }
  return schema;
}

void leave_out(const Table& table, Schema& schema, int column) {
  ColumnUse& use = schema.uses[column];
  use.role = Role::left_out;
  notice(fmt::format("Column {} is left out as {}. To keep it, list it in data.{}.", table.label(column), use.reason,
                     use.type == ColumnType::category ? "categorical" : "features"));
  std::erase(schema.features, column);
}

}  // namespace lamina::tables
