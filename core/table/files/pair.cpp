#include "table/files/pair.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/options.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

class PairReader : public TableReader {
 public:
  PairReader(std::unique_ptr<TableReader> inputs, std::unique_ptr<TableReader> targets)
      : TableReader(inputs->name(), {}), inputs_(std::move(inputs)), targets_(std::move(targets)) {}

  bool is_done() const override { return inputs_->is_done(); }
  double share_read() const override { return inputs_->share_read(); }

 private:
  Table next(BatchLimit limit) override {
    Table table = inputs_->read(limit);
    const bool is_whole = !std::exchange(has_begun_, true) && inputs_->is_done();
    const Table targets = targets_->read(is_whole ? BatchLimit{} : BatchLimit{table.rows});
    if (is_whole) require_equal_rows(table, targets);
    if (targets.rows < table.rows || (inputs_->is_done() && !targets_->is_done())) {
      throw InputError({targets.file}, fmt::format("It has {} rows than its inputs in {}.",
                                                   targets.rows < table.rows ? "fewer" : "more", table.file));
    }
    append_targets(table, targets);
    return table;
  }

  std::unique_ptr<TableReader> inputs_, targets_;
  bool has_begun_ = false;
};

}  // namespace

std::unique_ptr<TableReader> TableFiles::open(const ReadOptions& options) && {
  std::unique_ptr<TableReader> reader = std::move(inputs.value()).open(options);
  if (!targets) return reader;
  return std::make_unique<PairReader>(std::move(reader), std::move(*targets).open(options_for_targets(options)));
}

void check_pair(const Value& files) {
  const OptionSpec pair[] = {{.name = "inputs", .type = OptionType::any, .required = true},
                             {.name = "targets", .type = OptionType::any, .required = true}};
  resolve_options(files, pair, "a pair of files");
}

std::vector<TableFiles> open_files(const std::vector<Value>& named, const MemoryTables& memory) {
  std::vector<TableFiles> files(named.size());
  std::vector<std::pair<const Value*, std::optional<TableInput>*>> jobs;
  for (std::size_t i = 0; i < named.size(); ++i) {
    if (named[i].is_map()) {
      check_pair(named[i]);
      jobs.emplace_back(&named[i].at("inputs"), &files[i].inputs);
      jobs.emplace_back(&named[i].at("targets"), &files[i].targets);
    } else if (!named[i].is_null()) {
      jobs.emplace_back(&named[i], &files[i].inputs);
    }
  }
  parallel_for_ordered(std::ssize(jobs), [&](std::int64_t i) { jobs[i].second->emplace(*jobs[i].first, memory); });
  return files;
}

ReadOptions options_for_targets(ReadOptions options) {
  options.text_columns.clear();
  options.exact_columns = options.label_columns = {Value(0)};
  options.all_exact = true;
  return options;
}

void require_equal_rows(const Table& inputs, const Table& targets) {
  if (targets.rows == inputs.rows) return;
  throw InputError({targets.file}, fmt::format("It has {}, but its inputs in {} have {}.", counted(targets.rows, "row"),
                                               inputs.file, inputs.rows));
}

void append_targets(Table& table, const Table& targets) {
  for (Column column : targets.columns) {
    if (!targets.has_header) column.name = targets.columns.size() == 1 ? "target" : "target" + column.name;
    if (std::ranges::count(table.columns, column.name, &Column::name) > 0) {
      throw InputError({targets.file}, fmt::format("Its column {} is also among the inputs in {}.",
                                                   in_quotes(column.name), table.file));
    }
    table.columns.push_back(std::move(column));
    ++table.appended_targets;
  }
}

}  // namespace lamina::tables
