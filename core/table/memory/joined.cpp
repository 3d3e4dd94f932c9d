#include "table/memory/joined.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "table/text.h"

namespace lamina::tables {
namespace {

using Sources = std::vector<std::shared_ptr<const TableSource>>;

class JoinedReader : public TableReader {
 public:
  JoinedReader(const std::string& name, const Sources& sources, const ReadOptions& options)
      : TableReader(name, options) {
    // The positions in the options count the columns of the whole, so each part is given only its own.
    ReadOptions plain = options;
    plain.text_columns.clear();
    plain.exact_columns.clear();
    for (const auto& source : sources) {
      starts_.push_back(static_cast<int>(outline_.columns.size()));
      append(outline_, source->open(plain)->read({1}));
      parts_.push_back(source->open(plain));
    }
    require_distinct_names(outline_);
  }

  bool is_done() const override { return parts_.front()->is_done(); }
  double share_read() const override { return parts_.front()->share_read(); }

 private:
  Table next(BatchLimit limit) override {
    pass_on_text_columns();
    const std::int64_t rows = limit.rows_of(std::ssize(outline_.columns) * 8);
    std::vector<Table> batches(parts_.size());
    parallel_for_ordered(std::ssize(parts_), [&](std::int64_t i) { batches[i] = parts_[i]->read({rows}); });
    Table table{.file = name(), .rows = batches.front().rows, .origin = array_origins(name(), next_row_)};
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (batches[i].rows != table.rows || parts_[i]->is_done() != is_done()) {
        const bool is_shorter = batches[i].rows == table.rows ? !is_done() : batches[i].rows < table.rows;
        throw InputError(
            {name()}, fmt::format("Column {} has {} rows than column {}.", in_quotes(batches[i].columns.front().name),
                                  is_shorter ? "fewer" : "more", table.label(0)));
      }
      append(table, std::move(batches[i]));
    }
    next_row_ += table.rows;
    return table;
  }

  /// Tells the parts of their text columns. It runs before each batch, since `keep_as_text` may have added some.
  void pass_on_text_columns() {
    for (; passed_on_ < options().text_columns.size(); ++passed_on_) {
      const std::optional<int> column = find_column(outline_, options().text_columns[passed_on_]);
      if (!column) continue;
      const auto part = std::ranges::upper_bound(starts_, *column) - starts_.begin() - 1;
      parts_[part]->keep_as_text(*column - starts_[part]);
    }
  }

  static void append(Table& whole, Table part) {
    whole.has_header |= part.has_header;
    for (Column& column : part.columns) {
      if (!part.has_header) column.name = std::to_string(whole.columns.size());
      whole.columns.push_back(std::move(column));
    }
  }

  static void require_distinct_names(const Table& table) {
    std::unordered_set<std::string_view> names;
    for (const Column& column : table.columns) {
      if (!names.insert(column.name).second)
        throw InputError({table.file}, fmt::format("Two columns are named {}. Rename one.", in_quotes(column.name)));
    }
  }

  std::vector<std::unique_ptr<TableReader>> parts_;
  /// The first row of the whole, for its names, and the position at which each part starts in it.
  Table outline_;
  std::vector<int> starts_;
  std::size_t passed_on_ = 0;
  std::int64_t next_row_ = 0;
};

class JoinedSource : public TableSource {
 public:
  JoinedSource(std::string name, Sources parts) : name_(std::move(name)), parts_(std::move(parts)) {}

  std::unique_ptr<TableReader> open(const ReadOptions& options) const override {
    return std::make_unique<JoinedReader>(name_, parts_, options);
  }

 private:
  std::string name_;
  Sources parts_;
};

}  // namespace

std::shared_ptr<const TableSource> joined_source(std::string name, Sources parts) {
  if (parts.empty()) throw InputError({name}, "The table has no columns.");
  return std::make_shared<const JoinedSource>(std::move(name), std::move(parts));
}

}  // namespace lamina::tables
