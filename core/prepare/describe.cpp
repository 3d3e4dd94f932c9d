#include "prepare/describe.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "prepare/reconstruction.h"
#include "table/text.h"

namespace lamina {
namespace {

/// Longer runs of columns that differ only in name and detail share a line.
constexpr std::size_t longest_listed_run = 16;
/// The indices of a LIBSVM file with more share one entry, even where its rows are dense.
constexpr std::size_t most_listed_indices = 1000;
/// Once the list of columns is this long, the rest are only counted.
constexpr std::size_t most_listed_bytes = 16'000;

bool is_like(const Value& a, const Value& b) {
  return a.at("type") == b.at("type") && a.at("role") == b.at("role") && a.at("missing") == b.at("missing");
}

std::string line_for(const std::string& name, const Value& column, const std::string& detail) {
  const std::int64_t missing = column.at("missing").integer();
  const std::string line =
      fmt::format("  {:<24} {:<9} {:<9} {}{}", name, column.at("type").text(), column.at("role").text(),
                  missing > 0 ? fmt::format("{} missing; ", missing) : "", detail);
  return line.substr(0, line.find_last_not_of("; ") + 1) + "\n";
}

std::string printable_name(const Value& column) { return tables::printable(column.at("name").text()); }

}  // namespace

namespace tables {
namespace {

constexpr const char* role_names[] = {"feature", "target", "weight", "group", "time", "ignored", "left out"};

struct ColumnFacts {
  std::int64_t missing = 0;
  std::string detail;
};

ColumnFacts facts_of(const Column& column, std::int64_t rows, ColumnType type, const Summary* whole) {
  if (column.holds_bytes()) return {0, "8-bit"};
  if (column.words) {
    const std::vector<std::string>& words = column.words->distinct;
    return {whole != nullptr ? whole->missing : std::ranges::count(column.words->codes, -1),
            counted(std::ssize(words), "value") + ": " + some_of(words, 3)};
  }
  ColumnFacts facts;
  double low = INFINITY;
  double high = -low;
  const auto add = [&](std::int64_t, double value) {
    facts.missing += std::isnan(value);
    low = std::min(low, value);
    high = std::max(high, value);
  };
  if (column.for_each_stored(rows, add) > 0) add(0, 0);
  if (whole != nullptr) std::tie(facts.missing, low, high) = std::tie(whole->missing, whole->low, whole->high);
  if (low <= high && type == ColumnType::number) facts.detail = fmt::format("{:g} to {:g}", low, high);
  if (low <= high && type == ColumnType::date) facts.detail = fmt::format("over {:g} days", high - low);
  return facts;
}

/// One entry for all the columns in `sparse`. `features` is indexed by column, and is null for a constant one.
Value sparse_entry(const Table& table, const std::vector<std::size_t>& sparse,
                   const std::vector<const Feature*>& features) {
  std::int64_t missing = 0, values = 0, constant = 0;
  for (const std::size_t i : sparse) {
    table.columns[i].for_each_stored(
        table.rows, [&](std::int64_t, double x) { (std::isnan(x) ? missing : values) += x != 0 ? 1 : 0; });
    constant += features[i] == nullptr ? 1 : 0;
  }
  return Value::map(
      {{"name", table.columns[sparse.front()].name + " to " + table.columns[sparse.back()].name},
       {"type", type_name(ColumnType::number)},
       {"role", "feature"},
       {"missing", missing},
       {"detail", fmt::format("{} with {}; {} left out as constant", counted(std::ssize(sparse), "sparse column"),
                              counted(values, "value"), constant)}});
}

}  // namespace

Value summarize_columns(const Table& table, const Schema& schema, const Preprocessing& fitted,
                        std::span<const Summary> whole) {
  std::vector<const Feature*> features(table.columns.size());
  for (const Feature& feature : fitted.features) features[feature.column] = &feature;
  const auto is_sparse_feature = [&](std::size_t i) {
    const bool is_among_many = table.sparse && table.columns.size() > most_listed_indices && !table.columns[i].words;
    return (table.columns[i].nonzeros || is_among_many) && schema.uses[i].role == Role::feature;
  };
  std::vector<Value> columns(table.columns.size());
  parallel_for_ordered(std::ssize(columns), [&](std::int64_t i) {
    ColumnUse use = schema.uses[i];
    const Column& column = table.columns[i];
    if (is_sparse_feature(i)) return;
    ColumnFacts facts = use.role == Role::ignored
                            ? ColumnFacts{}
                            : facts_of(column, table.rows, use.type, whole.empty() ? nullptr : &whole[i]);
    if (use.role == Role::feature && features[i] == nullptr) use = {Role::left_out, use.type, false, "constant"};
    if (use.role == Role::left_out) facts.detail = use.reason;
    if (features[i] != nullptr && column.words && features[i]->categories.size() < column.words->distinct.size()) {
      facts.detail += fmt::format("; the model knows {}", features[i]->categories.size());
    }
    columns[i] = Value::map({{"name", column.name},
                             {"type", use.role == Role::ignored ? "" : type_name(use.type)},
                             {"role", role_names[static_cast<int>(use.role)]},
                             {"missing", facts.missing},
                             {"detail", facts.detail}});
  });
  std::vector<Value> listed;
  std::vector<std::size_t> sparse;
  for (std::size_t i = 0; i < columns.size(); ++i)
    is_sparse_feature(i) ? sparse.push_back(i) : listed.push_back(std::move(columns[i]));
  if (!sparse.empty()) listed.push_back(sparse_entry(table, sparse, features));
  return Value::list(std::move(listed));
}

}  // namespace tables

std::string describe(const Dataset& dataset) {
  const Preprocessing& fitted = dataset.preprocessing;
  std::string text = fmt::format("Rows: {} train, {} validation, {} test\nTask: {}, from {} to {}\nColumns:\n",
                                 dataset.train.count(), dataset.validation.count(), dataset.test.count(),
                                 reconstructs(fitted) ? "reconstruction" : task_name(fitted.task),
                                 tables::counted(std::ssize(dataset.shape.inputs), "input"),
                                 fitted.classes.empty() ? tables::counted(std::ssize(fitted.targets), "target")
                                                        : fmt::format("{} classes", fitted.classes.size()));
  for (std::span<const Value> rest = dataset.columns.items(); !rest.empty();) {
    if (text.size() > most_listed_bytes) {
      const auto is_feature = [](const Value& column) { return column.at("role").text() == "feature"; };
      return text + fmt::format("  and {} more, of which {} are features\n", rest.size(),
                                std::ranges::count_if(rest, is_feature));
    }
    std::size_t run = 1;
    while (run < rest.size() && is_like(rest[0], rest[run])) ++run;
    if (run > longest_listed_run) {
      const std::string names = printable_name(rest[0]) + " to " + printable_name(rest[run - 1]);
      text += line_for(names, rest[0], fmt::format("{} columns", run));
    } else {
      for (const Value& column : rest.first(run))
        text += line_for(printable_name(column), column, column.at("detail").text());
    }
    rest = rest.subspan(run);
  }
  return text;
}

}  // namespace lamina
