#include "output.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

#include "base/log.h"
#include "interrupts.h"
#include "prepare/prediction.h"
#include "report/text.h"
#include "table/arrow/files.h"
#include "table/text.h"

namespace lamina {

namespace {

void print_as_it_is(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  // The reader has closed the pipe, as `head` does, so the process ends quietly as other Unix tools do.
  if (errno == EPIPE) end_by(SIGPIPE);
  throw RunError(std::string("Cannot write to standard output: ") + std::strerror(errno) + ".");
}

/// A program that reads the results gets a user's text unchanged.
void print_data(const std::string& text) { isatty(STDOUT_FILENO) != 0 ? print(text) : print_as_it_is(text); }

}  // namespace

void print(const std::string& text) { print_as_it_is(escape_controls(text)); }

void print_json(const Value& value) { print_data(to_json(value, 2) + "\n"); }

TableOutput::TableOutput(const Arguments& arguments) : csv_(arguments.has("--verbatim")) {
  if (!arguments.has("--output")) return;
  path_ = arguments.text("--output");
  check_output(*path_);
  if (tables::fold_case(*path_).ends_with(".parquet"))
    parquet_ = tables::parquet_writer(*path_, [this](std::string_view bytes) { file_.value().append(bytes); });
}

void TableOutput::add(std::span<const OutputColumn> columns) {
  if (path_ && !file_) file_.emplace(*path_);
  if (parquet_) {
    std::vector<tables::ColumnCells> cells;
    for (const OutputColumn& column : columns)
      cells.push_back({column.name, column.texts, column.numbers, column.arrow_format});
    return parquet_->add(cells);
  }
  if (!std::exchange(has_header_, true)) write_header(csv_, columns);
  write_rows(csv_, columns);
  if (!file_) return print_data(csv_.take());
  if (writing_.valid()) writing_.get();
  writing_ = std::async(std::launch::async, [this, text = csv_.take()] { file_->append(text); });
}

void TableOutput::finish() && {
  if (writing_.valid()) writing_.get();
  std::move(csv_).finish();
  if (parquet_ && file_) parquet_->finish();
  if (file_) file_->commit();
}

void RowsOutput::add(std::span<const OutputColumn> columns, bool is_whole) {
  rows_ += std::ssize(columns.back().numbers);
  if (!arguments_.has("--json") || arguments_.has("--output")) return table_.add(columns);
  if (!is_whole) {
    throw InputError(
        "The input is streamed, so its predictions cannot be held as one JSON object. Name a file with --output, or "
        "raise the budget with --set data.memory=SIZE.");
  }
  columns_ = to_value(columns);
}

void RowsOutput::finish() && {
  std::move(table_).finish();
  Value result = Value::map({{"rows", rows_}});
  if (arguments_.has("--output")) {
    notice("Wrote " + counted_text(rows_, "row") + " to " + arguments_.text("--output") + ".");
    result.set("output", arguments_.text("--output"));
  } else {
    result.set("columns", std::move(columns_));
  }
  if (arguments_.has("--json")) print_json(result);
}

}  // namespace lamina
