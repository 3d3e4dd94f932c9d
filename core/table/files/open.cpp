#include "table/files/open.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "table/arff/reader.h"
#include "table/array/reader.h"
#include "table/arrow/files.h"
#include "table/csv/reader.h"
#include "table/files/other_formats.h"
#include "table/json/reader.h"
#include "table/libsvm/reader.h"
#include "table/text.h"
#include "table/zip_archive.h"

namespace lamina::tables {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t sniffed_bytes = 4096;
/// Comments may stand above the line that shows the format.
constexpr std::size_t sniffed_text_bytes = 1 << 20;

std::string guess_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return "UTF-16";
  std::size_t zeros[2] = {0, 0};
  for (std::size_t i = 0; i < bytes.size(); ++i) zeros[i % 2] += bytes[i] == '\0';
  if (zeros[1] > bytes.size() / 4 && zeros[0] <= zeros[1] / 16) return "UTF-16LE";
  if (zeros[0] > bytes.size() / 4 && zeros[1] <= zeros[0] / 16) return "UTF-16BE";
  return "";
}

/// Text that the user has declared to be UTF-8 is read in place, so it is checked without being converted.
void require_utf8(const FileBytes& file) {
  int line = 1;
  for (std::size_t offset = 0; offset < file.size();) {
    const BytePiece lines = file.read_lines(offset, batch_bytes, file.size());
    offset += lines.bytes.size();
    for (std::string_view rest = lines.bytes; !rest.empty(); ++line) {
      const std::string_view text = first_line(rest);
      if (!is_utf8(text)) refuse_invalid_line({file.name(), line}, "UTF-8");
      rest.remove_prefix(text.size());
    }
  }
}

std::unique_ptr<TableReader> open_text(FileBytes file, const ReadOptions& options) {
  const std::size_t start = file.read(0, 3).bytes == "\xEF\xBB\xBF" ? 3 : 0;
  const BytePiece first = file.read(start, sniffed_text_bytes);
  if (options.takes_as("json", looks_like_json(first.bytes))) {
    return whole_table_reader(
        file.name(), "is JSON, whose columns are known only at its end. Save it as Parquet or CSV",
        [file, start, options] { return read_json(file.name(), file.read(start).bytes, options); });
  }
  if (options.takes_as("arff", looks_like_arff(first.bytes))) {
    return whole_table_reader(file.name(), "is ARFF, which is read whole. Save it as Parquet or CSV",
                              [file, start] { return read_arff(file.name(), file.read(start).bytes); });
  }
  if (options.format == "auto") refuse_other_formats(file.name(), first.bytes);
  if (options.takes_as("libsvm", looks_like_libsvm(first.bytes))) {
    return whole_table_reader(file.name(), libsvm_obstacle, [file, start, options] {
      return read_libsvm(file.name(), file.read(start).bytes, options);
    });
  }
  return open_csv(std::move(file), start, options);
}

/// A pipe's key among the MemoryTables. It starts with a NUL, which the name of a caller's table cannot hold.
std::string pipe_key(const std::string& path) { return '\0' + path; }

class KeptPipe : public TableSource {
 public:
  explicit KeptPipe(const Value& path) : content_(path.text(), path.location) {}

  std::unique_ptr<TableReader> open(const ReadOptions& options) const override { return open_table(content_, options); }

 private:
  FileBytes content_;
};

}  // namespace

void keep_if_pipe(const Value& path, MemoryTables& memory) {
  const std::string key = pipe_key(path.text());
  if (std::error_code absent; std::filesystem::is_other(path.text(), absent) && !memory.contains(key))
    memory.emplace(key, std::make_shared<KeptPipe>(path));
}

bool is_file_name(std::string_view path) { return path != standard_input && !path.starts_with(memory_prefix); }

std::unique_ptr<TableReader> open_table(FileBytes file, const ReadOptions& options) {
  const BytePiece start = file.read(0, sniffed_bytes);
  const std::string_view bytes = start.bytes;
  if (bytes.empty()) throw InputError({file.name()}, "The file is empty.");
  if (is_zip(bytes))
    return whole_table_reader(file.name(), "is an archive or a workbook. Unpack it, or save it as CSV",
                              [file, options] { return read_zip(file, options); });
  if (!file.member().empty()) {
    throw InputError({file.name()}, fmt::format("It is no archive, so it has no member {}.", in_quotes(file.member())));
  }
  if (const auto format = arrow_format_of(file)) return open_arrow_file(std::move(file), *format, options);
  if (find_array(file, options)) return open_array(std::move(file), options);
  const std::string encoding = options.encoding.empty() ? guess_encoding(bytes) : options.encoding;
  if (encoding.empty()) return open_text(std::move(file), options);
  if (equals_lower(encoding, "utf-8")) {
    require_utf8(file);
    return open_text(std::move(file), options);
  }
  return whole_table_reader(file.name(), "would have to be decoded whole. Save it as UTF-8", [file, encoding, options] {
    return open_text(FileBytes(file.name(), convert_to_utf8(file.read().bytes, encoding, file.name())), options)
        ->read();
  });
}

TableInput::TableInput(const Value& path, const MemoryTables& memory) {
  if (const auto kept = memory.find(pipe_key(path.text())); kept != memory.end()) {
    source_ = kept->second;
    return;
  }
  if (!path.text().starts_with(memory_prefix)) {
    if (std::error_code absent; is_file_name(path.text()) && std::filesystem::is_directory(path.text(), absent)) {
      throw InputError(
          path.location,
          fmt::format("'{}' is a directory. Name a file, or to train on all its files, a pattern such as '{}'.",
                      path.text(), (std::filesystem::path(path.text()) / "*.parquet").string()));
    }
    file_.emplace(path.text(), path.location);
    return;
  }
  const auto found = memory.find(path.text().substr(memory_prefix.size()));
  if (found == memory.end()) {
    throw InputError(path.location,
                     fmt::format("{} is a table that a program held in memory, and it has not been given "
                                 "here. Give the table again, or name a file.",
                                 in_quotes(path.text())));
  }
  source_ = found->second;
}

std::unique_ptr<TableReader> TableInput::open(const ReadOptions& options) && {
  return file_ ? open_table(std::move(*file_), options) : source_->open(options);
}

}  // namespace lamina::tables
