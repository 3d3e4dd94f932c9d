// A cache file holds a matrix of floats, one of doubles, a description in JSON, and last a line of fixed length with
// the format's version, and the description's place and checksum. The description has the matrices' checksum.

#include "prepare/stream/cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <libdeflate.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <random>

#include "base/checksum.h"
#include "base/log.h"
#include "base/new_file.h"
#include "base/version.h"
#include "prepare/part_store.h"
#include "prepare/stream/conversion.h"
#include "table/files/open.h"
#include "table/limits.h"

namespace lamina::tables {
namespace {

constexpr int format_version = 2;
constexpr std::int64_t copy_bytes = 1 << 20;

std::string last_line(std::int64_t offset, std::string_view description) {
  return fmt::format("{:020} {:016x} lamina table {:04}\n", offset, checksum(description), format_version);
}

/// Other processes, such as the ranks of one job, wait for the one that converts.
class ConversionLock {
 public:
  explicit ConversionLock(const std::string& path)
      : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
    if (descriptor_ >= 0) flock(descriptor_, LOCK_EX);
  }
  ~ConversionLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  ConversionLock(const ConversionLock&) = delete;
  ConversionLock& operator=(const ConversionLock&) = delete;

 private:
  int descriptor_;
};

/// All that decides the cache's content, but for the content of the files.
std::string key_of(const std::vector<Value>& paths, const ReadOptions& options, const Value& reading) {
  const auto number = [](const auto& option) { return option ? Value(std::int64_t{*option}) : Value(); };
  return to_json(Value::list({Value::list(paths), options.format, options.encoding, number(options.delimiter),
                              number(options.decimal), number(options.header), number(options.skip_rows),
                              options.expects_header, Value::list(options.text_columns),
                              Value::list(options.exact_columns), Value::list(options.label_columns), options.all_exact,
                              reading, std::endian::native == std::endian::big}));
}

Value to_value(const StoredColumn& column) {
  Value stored = Value::map({{"name", column.name},
                             {"matrix", column.matrix},
                             {"place", column.place},
                             {"decimal", int{column.decimal}},
                             {"holds_days", column.holds_days},
                             {"is_categorical", column.is_categorical},
                             {"has_literal_text", column.has_literal_text},
                             {"has_padded_numbers", column.has_padded_numbers},
                             {"failure", column.failure},
                             {"rarely_repeats", column.rarely_repeats}});
  if (const auto& dictionary = column.dictionary) {
    stored.set("words", value_list(dictionary->words));
    stored.set("first_rows", value_list(dictionary->first_rows));
  }
  return stored;
}

StoredColumn column_from(const Value& stored) {
  StoredColumn column{.name = stored.at("name").text(),
                      .matrix = static_cast<int>(stored.at("matrix").integer()),
                      .place = static_cast<int>(stored.at("place").integer()),
                      .decimal = static_cast<char>(stored.at("decimal").integer()),
                      .holds_days = stored.at("holds_days").boolean(),
                      .is_categorical = stored.at("is_categorical").boolean(),
                      .has_literal_text = stored.at("has_literal_text").boolean(),
                      .has_padded_numbers = stored.at("has_padded_numbers").boolean(),
                      .failure = stored.at("failure").text(),
                      .rarely_repeats = stored.at("rarely_repeats").boolean()};
  if (stored.find("words") == nullptr) return column;
  Dictionary dictionary;
  for (const Value& word : stored.at("words").items()) dictionary.words.push_back(word.text());
  for (const Value& row : stored.at("first_rows").items()) dictionary.first_rows.push_back(row.integer());
  column.dictionary = std::make_shared<const Dictionary>(std::move(dictionary));
  return column;
}

/// Whether the description's matrices take just `bytes`, and each of its columns lies within one.
bool is_consistent(const Value& description, std::int64_t bytes) {
  const std::vector<Value>& widths = description.at("widths").items();
  const std::vector<Value>& rows = description.at("rows").items();
  const auto is_within = [](const Value& number, double least, double end) {
    return number.number() >= least && number.number() < end;
  };
  if (widths.size() != 2 || rows.size() != description.at("sources").items().size()) return false;
  if (!is_within(widths[double_matrix], 1, max_columns + 2) || !is_within(widths[float_matrix], 0, max_columns + 1))
    return false;
  const double row_bytes =
      widths[double_matrix].number() * sizeof(double) + widths[float_matrix].number() * sizeof(float);
  double described_bytes = 0;
  for (const Value& count : rows) described_bytes += count.number() >= 0 ? count.number() * row_bytes : NAN;
  return described_bytes == static_cast<double>(bytes) &&
         std::ranges::all_of(description.at("columns").items(), [&](const Value& column) {
           const Value* words = column.find("words");
           return is_within(column.at("matrix"), 0, 2) &&
                  is_within(column.at("place"), 0, widths[column.at("matrix").integer()].number()) &&
                  (words == nullptr || words->items().size() == column.at("first_rows").items().size());
         });
}

/// Calls `visit(bytes)` for the first `size` bytes of a file, a part at a time.
template <class File, class Visit> void for_each_part(const File& file, std::int64_t size, Visit visit) {
  std::string bytes;
  for_each_range(size, copy_bytes, [&](RowRange range) {
    bytes.resize(range.count);
    file.read(range.first, range.count, bytes.data());
    visit(bytes);
  });
}

Value sources_of(const std::vector<Value>& paths) {
  Value sources = Value::list();
  for (const Value& path : paths)
    sources.push_back(is_file_name(path.text()) ? DiskFile(path.text(), path.location).stamp() : "");
  return sources;
}

/// Null for a cache that is damaged, or of another version.
Value description_in(const DiskFile& file) {
  const std::int64_t end = file.size() - std::ssize(last_line(0, ""));
  if (end < 0) return {};
  const std::string line = file.text(end, file.size() - end);
  std::int64_t offset = -1;
  std::from_chars(line.data(), line.data() + line.size(), offset);
  if (offset < 0 || offset > end) return {};
  const std::string description = file.text(offset, end - offset);
  if (line != last_line(offset, description)) return {};
  Value parsed = parse_json(description, file.name());
  return is_consistent(parsed, offset) ? std::move(parsed) : Value();
}

std::optional<StoredTable> read_cache(const std::string& cache, const std::vector<Value>& paths, const Value& sources,
                                      std::int64_t dictionary_bytes) {
  if (std::error_code absent; !std::filesystem::is_regular_file(cache, absent)) return std::nullopt;
  const auto file = std::make_shared<const DiskFile>(cache);
  const Value description = description_in(*file);
  if (description.is_null() || description.at("sources") != sources) return std::nullopt;
  // Another release may parse the same text differently.
  if (const Value* maker = description.find("version"); maker == nullptr || *maker != version) return std::nullopt;
  if (const Value& limit = description.at("overflowed_at"); !limit.is_null() && limit.integer() < dictionary_bytes)
    return std::nullopt;
  StoredTable table{.name = paths.front().text(),
                    .has_header = description.at("has_header").boolean(),
                    .is_array = description.at("is_array").boolean()};
  if (const Value& day_first = description.at("day_first"); !day_first.is_null()) table.day_first = day_first.boolean();
  for (const Value& column : description.at("columns").items()) table.columns.push_back(column_from(column));
  table.matrices.assign(2, {{}, true});
  std::int64_t offset = 0;
  for (const int matrix : {float_matrix, double_matrix}) {
    table.rows = 0;
    for (std::size_t i = 0; i < paths.size(); ++i) {
      const ArrayLayout layout = native_layout(matrix == double_matrix, description.at("rows").items()[i].integer(),
                                               description.at("widths").items()[matrix].integer(), offset);
      table.matrices[matrix].shards.push_back({paths[i].text(), file, layout, table.rows});
      table.rows += layout.rows;
      offset = layout.offset_of(layout.rows);
    }
  }
  std::uint32_t sum = 0;
  for_each_part(*file, offset,
                [&](std::string_view bytes) { sum = libdeflate_crc32(sum, bytes.data(), bytes.size()); });
  if (sum != description.at("checksum").integer()) return std::nullopt;
  return table;
}

/// Returns false where the conversion must start again, with what it has learnt.
bool write_cache(const std::string& cache, Conversion& conversion, const Value& sources,
                 std::int64_t dictionary_bytes) {
  NewFile file(cache);
  std::uint32_t sum = 0;
  const auto append = [&](std::string_view bytes) {
    if (!bytes.empty()) sum = libdeflate_crc32(sum, bytes.data(), bytes.size());
    file.append(bytes);
  };
  ScratchFile doubles;
  const std::optional<ConvertedTable> converted = conversion.run([&](int matrix, std::string_view bytes) {
    matrix == float_matrix ? append(bytes) : doubles.append(bytes.data(), std::ssize(bytes));
  });
  if (!converted) return false;
  doubles.flush();
  for_each_part(doubles, doubles.size(), append);
  Value columns = Value::list();
  for (const StoredColumn& column : converted->columns) columns.push_back(to_value(column));
  Value description = Value::map({{"version", version},
                                  {"sources", sources},
                                  {"checksum", std::int64_t{sum}},
                                  {"overflowed_at", converted->has_overflowed ? Value(dictionary_bytes) : Value()},
                                  {"has_header", converted->has_header},
                                  {"is_array", converted->is_array},
                                  {"day_first", converted->day_first ? Value(*converted->day_first) : Value()},
                                  {"rows", value_list(converted->rows)},
                                  {"widths", Value::list({converted->widths[0], converted->widths[1]})}});
  description.set("columns", std::move(columns));
  const std::string json = to_json(description);
  const std::string line = last_line(file.size(), json);
  file.append(json);
  file.append(line);
  file.commit();
  return true;
}

}  // namespace

StoredTable open_converted(const std::vector<Value>& paths, const ReadOptions& options, const Value& reading,
                           const Streaming& streaming) {
  // Nothing shows whether a table in memory has changed, so its cache is never reused.
  const bool is_kept = std::ranges::all_of(paths, is_file_name, &Value::text);
  std::random_device random;
  const std::uint64_t key =
      is_kept ? checksum(key_of(paths, options, reading)) : std::uint64_t{random()} << 32 | random();
  const std::string cache = data_cache_folder() / fmt::format("{:016x}.table", key);
  const Value sources = sources_of(paths);
  const auto cached = [&] { return read_cache(cache, paths, sources, streaming.dictionary_bytes()); };
  if (auto table = cached()) return std::move(*table);
  std::optional<ConversionLock> lock;
  if (is_kept) lock.emplace(cache + ".lock");
  if (auto table = cached()) return std::move(*table);

  if (is_kept) notice(fmt::format("{}: Converting it once for streaming, into {}.", paths.front().text(), cache));
  // The disk need not hold the outdated cache and the new one at once.
  std::error_code absent;
  std::filesystem::remove(cache, absent);
  try {
    Conversion conversion(paths, options, reading, streaming.dictionary_bytes());
    while (!write_cache(cache, conversion, sources, streaming.dictionary_bytes())) continue;
  } catch (const RunError& error) {
    throw RunError(fmt::format("{} could not be converted for streaming. {} LAMINA_CACHE sets where the cache goes.",
                               paths.front().text(), error.what()));
  }
  if (sources_of(paths) != sources)
    throw RunError(fmt::format("{} has changed while it was being converted for streaming.",
                               paths.size() > 1 ? paths.front().text() + " or a later shard" : paths.front().text()));
  std::optional<StoredTable> table = cached();
  if (!is_kept) std::filesystem::remove(cache, absent);
  if (table) return std::move(*table);
  throw RunError(fmt::format("The cache '{}' was changed while it was being made.", cache));
}

}  // namespace lamina::tables
