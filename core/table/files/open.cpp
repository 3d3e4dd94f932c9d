#include "table/readers.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "table/pieces.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t sniffed_bytes = 4096;
constexpr std::int64_t piece_bytes = 2 << 20;

std::string guess_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return "UTF-16";
  bytes = bytes.substr(0, sniffed_bytes);
  std::size_t zeros[2] = {0, 0};
  for (std::size_t i = 0; i < bytes.size(); ++i) zeros[i % 2] += bytes[i] == '\0';
  if (zeros[1] > bytes.size() / 4 && zeros[0] <= zeros[1] / 16) return "UTF-16LE";
  if (zeros[0] > bytes.size() / 4 && zeros[1] <= zeros[0] / 16) return "UTF-16BE";
  return "";
}

void refuse_other_formats(const std::string& file, std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> formats[] = {
      {"\x80\x02", "a Python pickle, which could run code when read"},
      {"\x80\x03", "a Python pickle, which could run code when read"},
      {"\x80\x04", "a Python pickle, which could run code when read"},
      {"\x80\x05", "a Python pickle, which could run code when read"},
      {"PAR1\x15", "a Parquet file"},
      {"\x89HDF", "an HDF5 file"},
      {"\xD0\xCF\x11\xE0", "an Excel workbook"},
      {"BZh91AY", "compressed with bzip2"},
      {"\xFD\x37zXZ", "compressed with xz"},
      {"\x28\xB5\x2F\xFD", "compressed with Zstandard"},
      {"{\"", "JSON"},
      {"[{", "JSON"},
      {"[\n", "JSON"},
      {"{\n", "JSON"},
      {"<!DOCTYPE", "a web page"},
      {"<!doctype", "a web page"},
      {"<html", "a web page"},
      {"<?xml", "XML"},
      {"version https://git-lfs", "a Git LFS pointer, not the data that it points to"}};
  const auto refuse = [&](std::string_view what) {
    throw InputError({file}, fmt::format("This file is {}. Lamina reads delimited text, LIBSVM, IDX, .npy and .npz, "
                                         "plain or gzipped.",
                                         what));
  };
  for (const auto& [magic, what] : formats) {
    if (bytes.starts_with(magic)) refuse(what);
  }
  bytes = bytes.substr(0, sniffed_bytes);
  const auto is_control = [](unsigned char byte) { return byte > 0 && byte < '\t'; };
  if (std::ranges::count_if(bytes, is_control) > std::ssize(bytes) / 100) refuse("not text");
}

bool is_zip(std::string_view bytes) { return bytes.starts_with("PK\x03\x04") || bytes.starts_with("PK\x05\x06"); }

std::string_view text_of(const FileBytes& file, const ReadOptions& options) {
  std::string_view text = file.view();
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (options.format == "auto") refuse_other_formats(file.name(), text);
  return text;
}

Table read_text(const FileBytes& file, const ReadOptions& options) {
  const std::string_view text = text_of(file, options);
  if (options.takes_as("libsvm", looks_like_libsvm(text))) return read_libsvm(file.name(), text);
  return read_csv(file, text, options);
}

Table read_any(FileBytes file, const ReadOptions& options) {
  const std::string_view bytes = file.view();
  if (bytes.empty()) throw InputError({file.name()}, "The file is empty.");
  if (is_zip(bytes)) return read_zip(file, options);
  if (!file.member().empty()) {
    throw InputError({file.name()}, fmt::format("It is no archive, so it has no member {}.", in_quotes(file.member())));
  }
  if (options.takes_as("npy", looks_like_npy(bytes))) return read_npy(std::move(file));
  if (options.takes_as("idx", looks_like_idx(bytes))) return read_idx(std::move(file));
  const std::string encoding = options.encoding.empty() ? guess_encoding(bytes) : options.encoding;
  if (encoding.empty()) return read_text(file, options);
  return read_text(FileBytes(file.name(), convert_to_utf8(bytes, encoding, file.name())), options);
}

char delimiter_of(const Value& value) {
  const std::string& text = value.text();
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text.size() != 1 || text == "\"" || text == "\n" || text == "\r") {
    throw InputError(value.location, "data.delimiter must be one character other than a quote, or tab, or space.");
  }
  return text[0];
}

}  // namespace

ReadOptions read_options(const Value& data) {
  ReadOptions options{.format = data.at("format").text()};
  if (const Value& value = data.at("encoding"); !value.is_null()) options.encoding = value.text();
  if (const Value& value = data.at("delimiter"); !value.is_null()) options.delimiter = delimiter_of(value);
  if (const Value& value = data.at("decimal"); !value.is_null()) options.decimal = value.text()[0];
  if (const Value& value = data.at("header"); !value.is_null()) options.header = value.boolean();
  if (const Value& value = data.at("skip_rows"); !value.is_null()) options.skip_rows = value.integer();
  for (const Value& spelling : one_or_many(data.at("missing"))) {
    if (spelling.is_text()) options.missing.push_back(spelling.text());
  }
  return options;
}

Table read_table(FileBytes file, const ReadOptions& options) {
  Table table = read_any(std::move(file), options);
  if (table.rows == 0 || table.columns.empty()) throw InputError({table.file}, "The file has no rows of data.");
  return table;
}

TablePieces::TablePieces(FileBytes file, const ReadOptions& options) : file_(std::move(file)) {
  const std::string_view bytes = file_.view();
  if (is_zip(bytes)) {
    obstacle_ = "is an archive. Unpack it";
  } else if (array_ = find_array(file_, options); array_) {
    if (array_->is_by_columns) obstacle_ = "is in Fortran order. Save it in C order";
  } else if (options.encoding.empty() ? !guess_encoding(bytes).empty() : !equals_lower(options.encoding, "utf-8")) {
    obstacle_ = "would have to be decoded whole. Save it as UTF-8";
  } else if (const std::string_view text = text_of(file_, options);
             options.takes_as("libsvm", looks_like_libsvm(text))) {
    obstacle_ = "is LIBSVM, whose width is known only at its end. Save it as .npy or CSV";
  } else {
    text_ = open_csv(file_, text, options);
  }
  if (obstacle_ == nullptr && (is_done() || (array_ && array_->columns == 0)))
    throw InputError({file_.name()}, "The file has no rows of data.");
}

double TablePieces::share_read() const {
  if (array_) return static_cast<double>(next_row_) / static_cast<double>(array_->rows);
  return 1 - static_cast<double>(text_->bytes_left()) / static_cast<double>(file_.view().size());
}

Table TablePieces::next(std::int64_t most_rows) {
  if (text_) return text_->read(most_rows, piece_bytes);
  return next_exactly(std::clamp<std::int64_t>(piece_bytes / (array_->columns * array_->size), 1, most_rows));
}

Table TablePieces::next_exactly(std::int64_t rows) {
  if (text_) return text_->read(rows, SIZE_MAX);
  const RowRange range{next_row_, std::min(rows, array_->rows - next_row_)};
  next_row_ += range.count;
  return read_array_rows(file_, *array_, range);
}

}  // namespace lamina::tables
