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
    Table outline{.file = name};
    std::vector<std::size_t> ends;
    for (const auto& source : sources) {
      append(outline, source->open(plain)->read({1}));
      ends.push_back(outline.columns.size());
      parts_.push_back(source->open(plain));
    }
    require_distinct_names(outline);
    width_ = std::ssize(outline.columns);
    const std::vector<bool> as_text = named_among(outline, options.text_columns);
    for (std::size_t part = 0, first = 0; part < parts_.size(); first = ends[part++]) {
      for (std::size_t column = first; column < ends[part]; ++column) {
        if (as_text[column]) parts_[part]->keep_as_text(static_cast<int>(column - first));
      }
    }
  }

  bool is_done() const override { return parts_.front()->is_done(); }
  double share_read() const override { return parts_.front()->share_read(); }

 private:
  Table next(BatchLimit limit) override {
    std::vector<Table> batches(parts_.size());
    parallel_for_ordered(std::ssize(parts_),
                         [&](std::int64_t i) { batches[i] = parts_[i]->read({limit.rows_of(width_ * 8)}); });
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
  std::int64_t width_ = 0;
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
