#include "output.h"

#include <cstdio>
#include <utility>

#include "prepare/prediction.h"

namespace lamina {

void print(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void print_json(const Value& value) { print(to_json(value, 2) + "\n"); }

CsvOutput::CsvOutput(const Arguments& arguments) : csv_(arguments.has("--verbatim")) {
  if (!arguments.has("--output")) return;
  path_ = arguments.text("--output");
  require_folder_of(*path_);
}

void CsvOutput::add(std::span<const OutputColumn> columns) {
  if (!std::exchange(has_header_, true)) write_header(csv_, columns);
  write_rows(csv_, columns);
  if (path_ && !file_) file_.emplace(*path_);
  file_ ? file_->append(csv_.take()) : print(csv_.take());
}

void CsvOutput::finish() && {
  std::move(csv_).finish();
  if (file_) file_->commit();
}

}  // namespace lamina
