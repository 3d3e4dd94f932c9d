#include "prepare/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "prepare/data_options.h"
#include "table/text.h"

namespace lamina {
namespace {

using namespace tables;

constexpr std::int64_t least_budget = 1'000'000;

char delimiter_of(const Value& value) {
  const std::string& text = value.text();
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text.size() != 1 || text == "\"" || text == "\n" || text == "\r") {
    throw InputError(value.location, "data.delimiter must be one character other than a quote, or tab, or space.");
  }
  return text[0];
}

std::optional<std::int64_t> memory_of(const Value& given) {
  constexpr std::pair<std::string_view, double> units[] = {{"mb", 1e6},     {"gb", 1e9},     {"tb", 1e12},
                                                           {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  if (given.is_null()) return std::nullopt;
  const std::string text = given.is_text() ? given.text() : "";
  double count = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  for (const auto& [unit, bytes] : units) {
    if (equals_lower(trim(end), unit) && count * bytes >= least_budget && count * bytes < 1e18)
      return std::llround(count * bytes);
  }
  throw InputError(given.location, fmt::format("data.memory must be a size of at least 1MB, such as 500MB or 2GiB, "
                                               "but is {}.",
                                               given.describe()));
}

HeldOut held_out_of(const Value& section, const std::string& key) {
  const Value& value = section.at(key);
  HeldOut held_out;
  held_out.location = value.location;
  if (value.is_map() && (value.find("from") != nullptr || value.find("to") != nullptr)) {
    const OptionSpec keys[] = {{"from", OptionType::any}, {"to", OptionType::any}};
    const Value range = resolve_options(value, keys, "data." + key);
    if (section.at("time").is_null()) throw InputError(value.location, "A range of times needs data.time.");
    held_out.times = {range.at("from"), range.at("to")};
  } else if (value.is_text() || value.is_list() || value.is_map()) {
    held_out.files = value;
  } else if (value.is_number() && value.number() >= 0 && value.number() < 1) {
    held_out.fraction = value.number();
  } else if (!value.is_null()) {
    throw InputError(value.location, fmt::format("data.{} must be a file, or a fraction from 0 to below 1, but is {}.",
                                                 key, value.describe()));
  }
  return held_out;
}

std::vector<Value> columns_of(const Value& section, const char* key) {
  const std::span<const Value> columns = one_or_many(section.at(key));
  for (const Value& column : columns) {
    if (column.is_text() || column.kind() == Value::Kind::integer) continue;
    throw InputError(column.location, fmt::format("data.{} takes a column's name or its position from 0, not {}.", key,
                                                  column.describe()));
  }
  return {columns.begin(), columns.end()};
}

Value one_column(const Value& section, const char* key) {
  const bool may_be_list = std::string_view(key) != "weight";
  if (section.at(key).is_list() && (!may_be_list || section.at("window").is_null())) {
    throw InputError(section.at(key).location,
                     fmt::format("data.{} takes one column, not a list{}. To use several, join them in the file.", key,
                                 may_be_list ? ", unless data.window makes the table a series" : ""));
  }
  const std::vector<Value> columns = columns_of(section, key);
  return columns.empty() ? Value() : section.at(key);
}

void append(std::vector<Value>& columns, std::span<const Value> more) {
  columns.insert(columns.end(), more.begin(), more.end());
}

/// The columns that are read as doubles. A float could round their values, which matter more than any one feature's.
std::vector<Value> exact_columns(const ColumnSettings& columns) {
  std::vector<Value> exact = columns.target;
  append(exact, columns.categorical);
  for (const Value* column : {&columns.group, &columns.time, &columns.weight}) append(exact, one_or_many(*column));
  return exact;
}

}  // namespace

std::vector<Value> ColumnSettings::used() const {
  std::vector<Value> all = exact_columns(*this);
  if (features) append(all, *features);
  append(all, future);
  append(all, fixed);
  return all;
}

ReadingSettings::ReadingSettings(const Value& section)
    : options{.format = section.at("format").text()},
      cell_rules(Value::map()),
      memory(memory_of(section.at("memory"))),
      memory_location(section.at("memory").location) {
  if (const Value& value = section.at("encoding"); !value.is_null()) options.encoding = value.text();
  if (const Value& value = section.at("delimiter"); !value.is_null()) options.delimiter = delimiter_of(value);
  if (const Value& value = section.at("decimal"); !value.is_null()) options.decimal = value.text()[0];
  if (const Value& value = section.at("header"); !value.is_null()) options.header = value.boolean();
  if (const Value& value = section.at("skip_rows"); !value.is_null()) options.skip_rows = value.integer();
  for (const Value& spelling : one_or_many(section.at("missing"))) {
    if (spelling.is_text()) options.missing.push_back(spelling.text());
  }
  for (const char* key : {"missing", "date_order", "label_map"}) {
    if (!section.at(key).is_null()) cell_rules.set(key, section.at(key));
  }
}

ReadingSettings ReadingSettings::for_trained_model(const Value& given) {
  constexpr std::string_view keys[] = {"format",    "encoding", "delimiter",  "decimal",   "header",
                                       "skip_rows", "missing",  "date_order", "label_map", "memory"};
  std::vector<OptionSpec> specs;
  for (const OptionSpec& spec : data_option_specs()) {
    if (std::ranges::count(keys, spec.name) > 0) specs.push_back(spec);
  }
  return ReadingSettings(resolve_options(given, specs, "data, for a trained model"));
}

DataSettings::DataSettings(const Value& given)
    : section(resolve_options(given, data_option_specs(), "data")),
      reading(section),
      train(section.at("train")),
      validation(held_out_of(section, "validation")),
      test(held_out_of(section, "test")),
      columns{
          .target = columns_of(section, "target"),
          .ignore = columns_of(section, "ignore"),
          .categorical = columns_of(section, "categorical"),
          .features = section.at("features").is_null() ? std::nullopt : std::optional(columns_of(section, "features")),
          .future = columns_of(section, "future"),
          .fixed = columns_of(section, "static"),
          .group = one_column(section, "group"),
          .time = one_column(section, "time"),
          .weight = one_column(section, "weight")},
      positive(section.at("positive")),
      window(section.at("window")),
      audio(section.at("audio")) {
  for (const char* key : {"future", "static"}) {
    if (window.is_null() && !section.at(key).is_null())
      throw InputError(location_of(key), fmt::format("data.{} is for a time series, and needs data.window.", key));
  }
  if (validation.fraction + test.fraction >= 1)
    throw InputError(validation.location, "data.validation and data.test together leave no rows to train on.");
  if (const Value& value = section.at("split_seed"); !value.is_null()) split_seed = value.integer();
  if (const Value& value = section.at("max_categories"); !value.is_null()) max_categories = value.integer();
  if (const Value& value = section.at("chunk_rows"); !value.is_null()) chunk_rows = value.integer();
  if (const Value& value = section.at("task"); !value.is_null()) classifies = value.text() == "classification";
  reconstructs = section.at("task") == Value("reconstruction");
  if (const Value& value = section.at("normalize"); !value.is_null()) normalize.emplace(value);
  if (const Value& value = section.at("normalize_target"); !value.is_null())
    normalize_target = Normalizer::for_targets(value);
  if (const Value& value = section.at("target_statistics"); !value.is_null()) target_statistics = value.boolean();
}

std::vector<Value::Entry> DataSettings::files() const {
  std::vector<Value::Entry> named = {{"train", train}};
  if (validation.names_files()) named.push_back({"validation", validation.files});
  if (test.names_files()) named.push_back({"test", test.files});
  return named;
}

ReadOptions DataSettings::train_options(bool fp64) const {
  ReadOptions options = reading.options;
  options.all_exact = fp64;
  options.exact_columns = exact_columns(columns);
  options.label_columns = columns.target;
  options.text_columns = columns.categorical;
  append(options.text_columns, one_or_many(columns.group));
  std::vector<Value> named = columns.used();
  append(named, columns.ignore);
  for (const Value& column : named) {
    if (column.is_text()) options.known_names.push_back(column.text());
    // A column that is named for a year arrives from YAML as a number. So large a number is seldom a position.
    if (!column.is_text() && column.integer() >= 1700) options.known_names.push_back(std::to_string(column.integer()));
  }
  return options;
}

Value to_value(const DataSettings& settings) {
  Value section = settings.section;
  // A value that the user gave keeps its place, for later errors.
  const auto fill_in = [&](const char* key, Value choice) {
    if (section.at(key).is_null()) section.set(key, std::move(choice));
  };
  if (settings.split_seed) fill_in("split_seed", *settings.split_seed);
  if (settings.max_categories) fill_in("max_categories", *settings.max_categories);
  if (settings.chunk_rows) fill_in("chunk_rows", *settings.chunk_rows);
  if (settings.classifies) fill_in("task", *settings.classifies ? "classification" : "regression");
  if (settings.target_statistics) fill_in("target_statistics", *settings.target_statistics);
  if (settings.normalize) section.set("normalize", settings.normalize->written());
  if (settings.normalize_target) section.set("normalize_target", settings.normalize_target->written());
  if (settings.columns.ignore.size() > one_or_many(section.at("ignore")).size())
    section.set("ignore", Value::list(settings.columns.ignore));
  if (settings.columns.categorical.size() > one_or_many(section.at("categorical")).size())
    section.set("categorical", Value::list(settings.columns.categorical));
  section.set("window", settings.window);
  section.set("audio", settings.audio);
  return section;
}

}  // namespace lamina
