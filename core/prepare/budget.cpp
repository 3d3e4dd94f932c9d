#include "prepare/budget.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/log.h"
#include "base/machine.h"
#include "base/silence.h"
#include "table/array/reader.h"
#include "table/arrow/files.h"
#include "table/disk.h"
#include "table/files/open.h"
#include "table/files/shards.h"
#include "table/libsvm/reader.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

namespace fs = std::filesystem;

/// Larger chunks would shuffle no better. With this cap, all budgets of at least `chunks_in_budget` such chunks also
/// give the same order of rows.
constexpr std::int64_t most_chunk_bytes = 64 << 20;
/// Training and validation hold up to five chunks at once, and the rest is for the readers and the excerpts.
constexpr std::int64_t chunks_in_budget = 8;
/// However narrow a row is, it also takes memory for its loss, its weight and its index in the batch order.
constexpr std::int64_t least_row_bytes = 64;
/// The rest of a machine's or a GPU's memory is for the model and for others.
constexpr double usable_share = 0.7;
/// No file takes more than this many times its size: a cell of two bytes, as a one-hot row of floats.
constexpr double most_growth = 256;
/// A gzipped shard is inflated whole.
constexpr double most_inflated_shard_bytes = 64e6;
constexpr std::int64_t smallest_gpu_bytes = std::int64_t{2} << 30;
constexpr std::int64_t sampled_rows = 1000;

/// Extrapolates from the table's first rows.
Footprint footprint_of_table(TableReader& reader, const ReadOptions& options, bool are_targets) {
  const Table first = reader.read({sampled_rows, batch_bytes});
  double cells = least_row_bytes;
  double samples = 0;
  for (const Column& column : first.columns) {
    const auto distinct = column.words ? std::ssize(column.words->distinct) : 1;
    const bool is_wide = options.all_exact || (column.numbers.holds_doubles() && first.lines.empty());
    const double inputs = 2 * distinct > first.rows ? 1 : static_cast<double>(std::min<std::int64_t>(distinct, 128));
    cells += (column.holds_bytes() ? 1 : is_wide || column.words ? 8 : 4) + (are_targets ? 8 : 0);
    samples += inputs * (options.all_exact ? 8 : column.holds_bytes() ? 1 : 4);
  }
  const double rows = static_cast<double>(first.rows) / reader.share_read();
  return {rows * (cells + std::max(samples, first.lines.empty() ? cells : 0)), rows * samples, are_targets ? 0 : rows};
}

Footprint footprint_of_file(const Value& path, const ReadOptions& options, std::int64_t limit, bool are_targets) {
  const std::string& name = path.text();
  const auto whole = [&](double bytes, const char* what) {
    return Footprint{usual_growth * bytes, bytes, 0, false, fmt::format("{} {}.", name, what)};
  };
  const Silence silence;
  if (name.starts_with(memory_prefix)) return footprint_of_table(*open_path(path, options), options, are_targets);
  if (name == standard_input) return {INFINITY, INFINITY, 0, false, "Standard input can be read only once."};
  std::error_code absent;
  if (!fs::is_regular_file(name, absent)) {
    const std::string archive = name.substr(0, name.rfind(':'));
    if (fs::is_regular_file(archive, absent))
      return whole(static_cast<double>(fs::file_size(archive)), "is in an archive. Save it as a file of its own");
    return fs::exists(name, absent) ? whole(INFINITY, "is not a plain file") : Footprint{};
  }
  const DiskFile file(name, path.location);
  auto bytes = static_cast<double>(file.size());
  if (is_gzip(file.text(0, 2))) {
    const std::string end = file.text(std::max<std::int64_t>(file.size() - 4, 0), 4);
    const double decisive = std::max(static_cast<double>(limit) / usual_growth, most_inflated_shard_bytes);
    bytes = std::max(bytes, estimate_gzip_size(name, declared_gzip_size(end), decisive));
    // Looking inside would inflate it, which an ordinary run should not wait for twice.
    if (2 * usual_growth * bytes < static_cast<double>(limit)) return {usual_growth * bytes, bytes};
    if (bytes > most_inflated_shard_bytes) return whole(bytes, "is gzipped. Unpack it");
    if (find_array(FileBytes(name, path.location), options)) return whole(bytes, "is a gzipped array. Unpack it");
  }
  const std::unique_ptr<TableReader> reader = open_path(path, options);
  if (reader->obstacle() == nullptr) return footprint_of_table(*reader, options, are_targets);
  Footprint footprint = whole(bytes, reader->obstacle());
  footprint.has_libsvm = std::string_view(reader->obstacle()) == libsvm_obstacle;
  return footprint;
}

Footprint footprint_of_shards(const Value& named, const ReadOptions& options, std::int64_t limit, bool are_targets) {
  Footprint sum{.has_shards = names_shards(named)};
  for (const Value& path : shard_paths(named)) {
    std::error_code unknown;
    const auto size = static_cast<double>(fs::file_size(path.text(), unknown));
    if (sum.has_shards || unknown || size * most_growth > static_cast<double>(limit))
      sum.add(footprint_of_file(path, options, sum.has_shards ? 0 : limit, are_targets));
  }
  return sum;
}

/// The paths of the shards. For a pair of files, those of the inputs.
std::vector<Value> paths_of_rows(const Value& files) {
  if (!files.is_map()) return shard_paths(files);
  for (const char* key : {"inputs", "noisy"}) {
    if (const Value* named = files.find(key)) return shard_paths(*named);
  }
  return {};
}

/// A pattern easily takes in more than was meant, such as the file of `data.test`.
void warn_of_repeated_shards(const DataSettings& settings) {
  std::map<fs::path, std::string> keys;
  for (const Value::Entry& named : settings.files()) {
    const std::string& key = named.key;
    for (const Value& path : paths_of_rows(named.value)) {
      std::error_code absent;
      const auto [first, is_new] = keys.emplace(fs::canonical(path.text(), absent), key);
      if (is_new || absent) continue;
      warn(first->second == key ? fmt::format("{} is in data.{} more than once, and so are its rows.", path.text(), key)
                                : fmt::format("{} is in both data.{} and data.{}, so its rows are not held out.",
                                              path.text(), first->second, key));
      break;
    }
  }
}

/// Spark, pandas and Polars leave the column by which they partition a table out of its files.
void warn_of_partitions(const DataSettings& settings) {
  const std::vector<Value> paths = paths_of_rows(settings.files().front().value);
  if (paths.empty()) return;
  const fs::path first = fs::path(paths.front().text()).parent_path();
  for (const fs::path& folder : first) {
    const std::string name = folder.string();
    const auto lies_elsewhere = [&](const Value& path) { return path.text().find(name + "/") == std::string::npos; };
    if (name.find('=') == std::string::npos || std::ranges::none_of(paths, lies_elsewhere)) continue;
    warn(fmt::format(
        "The shards lie in folders such as {}, whose names are not read. To train on {}, save it within the files.",
        in_quotes(name), in_quotes(name.substr(0, name.find('=')))));
  }
}

}  // namespace

void Footprint::add(const Footprint& other) {
  host_bytes += other.host_bytes;
  sample_bytes += other.sample_bytes;
  rows += other.rows;
  has_shards |= other.has_shards;
  has_libsvm |= other.has_libsvm;
  if (obstacle.empty()) obstacle = other.obstacle;
}

Footprint footprint_of(const Value& files, const ReadOptions& options, std::int64_t limit) {
  if (!files.is_map()) return footprint_of_shards(files, options, limit, false);
  Footprint sum;
  for (const std::string key : {"inputs", "targets"}) {
    if (const Value* named = files.find(key)) sum.add(footprint_of_shards(*named, options, limit, key == "targets"));
  }
  return sum;
}

bool can_be_previewed(const Value& files) {
  if (files.is_map())
    return std::ranges::all_of(files.entries(), [](const Value::Entry& part) { return can_be_previewed(part.value); });
  if (!files.is_text() || names_shards(files) || files.text() == standard_input) return false;
  const std::string& name = files.text();
  if (name.starts_with(memory_prefix)) return true;
  std::error_code absent;
  if (!fs::is_regular_file(name, absent) || is_gzip(DiskFile(name, files.location).text(0, 2))) return false;
  const std::optional<ArrowFormat> format = arrow_format_of(FileBytes(name, files.location));
  return !format || format == ArrowFormat::parquet;
}

std::string size_text(double bytes) {
  if (std::isinf(bytes)) return "any amount";
  return bytes < 1e9 ? fmt::format("{:.0f} MB", bytes / 1e6) : fmt::format("{:.1f} GB", bytes / 1e9);
}

std::int64_t Streaming::dictionary_bytes() const { return std::max<std::int64_t>(budget / 4, 32 << 20); }

void Streaming::choose_chunk_rows(DataSettings& settings, const SampleForm& form) const {
  const std::int64_t row_bytes = std::max(form.row_bytes(), least_row_bytes);
  const std::int64_t fitting = std::max<std::int64_t>(budget / chunks_in_budget / row_bytes, 1);
  const std::int64_t rows =
      settings.chunk_rows.value_or(std::clamp<std::int64_t>(most_chunk_bytes / row_bytes, 1, fitting));
  if (rows > fitting) {
    throw InputError(settings.location_of("chunk_rows"),
                     fmt::format("data.chunk_rows is {}, but a budget of {} has room for {}. Lower it, "
                                 "or raise data.memory.",
                                 rows, size_text(static_cast<double>(budget)), fitting));
  }
  settings.chunk_rows = rows;
  notice(fmt::format("The data is streamed in chunks of {}, since {}.", counted(rows, "row"), reason));
}

std::optional<Streaming> choose_streaming(DataSettings& settings, const FootprintEstimate& estimate) {
  const std::optional<std::int64_t> stated = settings.reading.memory;
  const std::int64_t budget = stated ? *stated : std::llround(usable_share * static_cast<double>(machine_bytes()));
  const bool is_forced = settings.chunk_rows.value_or(0) > 0;
  Footprint footprint = estimate(is_forced ? 0 : budget);
  const bool is_large = footprint.host_bytes > static_cast<double>(budget);
  // Once one file is streamed, all are, so the small ones must be looked at too.
  if (is_large || footprint.has_shards) footprint = estimate(0);
  if (footprint.has_shards) {
    warn_of_repeated_shards(settings);
    warn_of_partitions(settings);
  }
  const std::string reason =
      is_large               ? fmt::format("it could take {}, and {} is {}", size_text(footprint.host_bytes),
                             stated ? "data.memory" : "the usable memory", size_text(static_cast<double>(budget)))
      : footprint.has_shards ? "it comes in shards"
                             : "data.chunk_rows is set";
  const std::string obstacle = settings.chunk_rows == 0 ? "data.chunk_rows is 0." : footprint.obstacle;
  if (is_forced && footprint.has_libsvm && !footprint.has_shards && !(stated && is_large)) return std::nullopt;
  const bool must = is_forced || footprint.has_shards || (stated && is_large);
  if ((must || is_large) && obstacle.empty()) return Streaming{budget, reason};
  if (must) {
    throw InputError(settings.train.location,
                     fmt::format("The data must be streamed, since {}, but it cannot be: {}", reason, obstacle));
  }
  settings.chunk_rows = 0;
  return std::nullopt;
}

Value choose_gpu_budget(const DataSettings& settings, const FootprintEstimate& estimate,
                        const std::function<std::int64_t()>& gpu_bytes) {
  if (settings.chunk_rows) return {};
  const std::int64_t small = smallest_gpu_bytes / 2;
  const Footprint footprint = estimate(small);
  if (footprint.sample_bytes < small || !footprint.obstacle.empty()) return {};
  const double room = usable_share * static_cast<double>(gpu_bytes());
  if (room == 0 || footprint.sample_bytes <= room) return {};
  const double budget = std::min(room, usable_share * static_cast<double>(machine_bytes()));
  if (const auto stated = settings.reading.memory; stated && static_cast<double>(*stated) <= room) return {};
  const std::string memory = fmt::format("{:.0f}MB", budget / 1e6);
  notice(fmt::format("The data's {} of samples do not fit the GPU, so data.memory is set to {}.",
                     size_text(footprint.sample_bytes), memory));
  return memory;
}

Part streamed_part(const std::shared_ptr<PartStore>& store, std::int64_t count, Part excerpt,
                   const DataSettings& settings) {
  store->chunk_rows = settings.chunk_rows.value();
  store->seed = settings.split_seed.value();
  return {.samples = std::make_shared<const Samples>(Samples{.count = count, .store = store}),
          .rows = excerpt.rows,
          .excerpt = std::make_shared<const Part>(std::move(excerpt))};
}

}  // namespace lamina::tables
