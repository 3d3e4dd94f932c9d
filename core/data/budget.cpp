#include "prepare/budget.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "audio/pfile.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/silence.h"
#include "data/load.h"
#include "prepare/data_options.h"
#include "prepare/shards.h"
#include "prepare/split.h"
#include "prepare/table_setup.h"
#include "table/disk.h"
#include "table/pieces.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

namespace fs = std::filesystem;

/// Larger chunks shuffle no better, so every budget from `chunks_in_budget` of these up gives one order.
constexpr std::int64_t most_chunk_bytes = 64 << 20;
/// Training and validation hold up to five, and the rest is for the readers and the excerpts.
constexpr std::int64_t chunks_in_budget = 8;
/// A row has a loss, a share and a place in the order too, however narrow it is.
constexpr std::int64_t least_row_bytes = 64;
constexpr std::int64_t least_budget = 1'000'000;
/// The rest of a machine's or a GPU's memory is for the model and for others.
constexpr double usable_share = 0.7;
/// No file takes more than this many times its size: a cell of two bytes, as a one-hot row of floats.
constexpr double most_growth = 256;
/// Of a format whose content is not looked at.
constexpr double usual_growth = 3;
/// A gzipped shard is inflated whole.
constexpr double most_inflated_shard_bytes = 64e6;
constexpr std::int64_t smallest_gpu_bytes = std::int64_t{2} << 30;
constexpr std::int64_t sampled_rows = 1000;

void add(Footprint& sum, const Footprint& part) {
  sum.host_bytes += part.host_bytes;
  sum.sample_bytes += part.sample_bytes;
  sum.rows += part.rows;
  sum.has_shards |= part.has_shards;
  if (sum.obstacle.empty()) sum.obstacle = part.obstacle;
}

/// From the first rows.
Footprint footprint_of_table(TablePieces& pieces, const ReadOptions& options, bool are_targets) {
  const Table first = pieces.next(sampled_rows);
  double cells = least_row_bytes;
  double samples = 0;
  for (const Column& column : first.columns) {
    const auto distinct = column.words ? std::ssize(column.words->distinct) : 1;
    const bool is_wide = options.all_exact || (column.numbers && !column.holds_bytes() && first.lines.empty() &&
                                               std::holds_alternative<std::vector<double>>(*column.numbers));
    const double inputs = 2 * distinct > first.rows ? 1 : static_cast<double>(std::min<std::int64_t>(distinct, 128));
    cells += (column.holds_bytes() ? 1 : is_wide || column.words ? 8 : 4) + (are_targets ? 8 : 0);
    samples += inputs * (options.all_exact ? 8 : column.holds_bytes() ? 1 : 4);
  }
  const double rows = static_cast<double>(first.rows) / pieces.share_read();
  return {rows * (cells + std::max(samples, first.lines.empty() ? cells : 0)), rows * samples, are_targets ? 0 : rows};
}

Footprint footprint_of_file(const Value& path, const ReadOptions& options, std::int64_t limit, bool are_targets) {
  const std::string& name = path.text();
  const auto whole = [&](double bytes, const char* what) {
    return Footprint{usual_growth * bytes, bytes, 0, false, fmt::format("{} {}.", name, what)};
  };
  std::error_code absent;
  if (!fs::is_regular_file(name, absent)) {
    const std::string archive = name.substr(0, name.rfind(':'));
    if (fs::is_regular_file(archive, absent))
      return whole(static_cast<double>(fs::file_size(archive)), "is in an archive. Save it as a file of its own");
    return fs::exists(name, absent) ? whole(INFINITY, "is not a plain file") : Footprint{};
  }
  const DiskFile file(name, path.location);
  auto bytes = static_cast<double>(file.size());
  if (audio::is_pfile(name)) return {usual_growth * bytes, bytes};
  if (is_gzip(file.text(0, 2))) {
    const std::string end = file.text(std::max<std::int64_t>(file.size() - 4, 0), 4);
    bytes = std::max(bytes, static_cast<double>(declared_gzip_size(end)));
    // Looking inside would inflate it, which an ordinary run should not wait for twice.
    if (2 * usual_growth * bytes < static_cast<double>(limit)) return {usual_growth * bytes, bytes};
    if (bytes > most_inflated_shard_bytes) return whole(bytes, "is gzipped. Unpack it");
    if (find_array(FileBytes(name, path.location), options)) return whole(bytes, "is a gzipped array. Unpack it");
  }
  const Silence silence;
  TablePieces pieces(FileBytes(name, path.location), options);
  if (const char* obstacle = pieces.obstacle()) return whole(bytes, obstacle);
  return footprint_of_table(pieces, options, are_targets);
}

Footprint footprint_of_shards(const Value& named, const ReadOptions& options, std::int64_t limit, bool are_targets) {
  Footprint sum{.has_shards = names_shards(named)};
  for (const Value& path : shard_paths(named)) {
    std::error_code unknown;
    const auto size = static_cast<double>(fs::file_size(path.text(), unknown));
    if (sum.has_shards || unknown || size * most_growth > static_cast<double>(limit))
      add(sum, footprint_of_file(path, options, sum.has_shards ? 0 : limit, are_targets));
  }
  return sum;
}

Footprint footprint_of_data(const Value& data, bool fp64, std::int64_t limit) {
  const ReadOptions options = train_options(data, fp64);
  Footprint sum;
  for (const char* key : {"train", "validation", "test"}) {
    if (names_files(data.at(key))) add(sum, footprint_of(data.at(key), options, limit));
  }
  if (!data.at("window").is_null()) sum.obstacle = "The windows of a time series are made in memory.";
  return sum;
}

/// Sound that is not in Pfiles.
bool names_waves(const Value& files) {
  const Value* clean = files.is_map() ? files.find("clean") : nullptr;
  return clean != nullptr && !audio::is_pfile(shard_paths(*clean).front().text());
}

}  // namespace

Footprint footprint_of(const Value& files, const ReadOptions& options, std::int64_t limit) {
  if (!files.is_map()) return footprint_of_shards(files, options, limit, false);
  Footprint sum;
  if (names_waves(files)) return sum;
  for (const std::string key : {"inputs", "targets", "noisy", "clean"}) {
    if (const Value* named = files.find(key)) add(sum, footprint_of_shards(*named, options, limit, key == "targets"));
  }
  return sum;
}

std::optional<std::int64_t> stated_budget(const Value& data) {
  constexpr std::pair<std::string_view, double> units[] = {{"mb", 1e6},     {"gb", 1e9},     {"tb", 1e12},
                                                           {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  const Value& given = data.at("memory");
  if (given.is_null()) return std::nullopt;
  const std::string text = given.is_text() ? given.text() : "";
  double count = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  for (const auto& [unit, bytes] : units) {
    if (equals_lower(trim(end), unit) && count * bytes >= least_budget && count * bytes < 1e18)
      return std::llround(count * bytes);
  }
  throw InputError(given.location, fmt::format("data.memory must be a size of at least 1MB, such as 500MB or 2GiB, "
                                               "but is {}.",
                                               given.describe()));
}

std::string size_text(double bytes) {
  if (std::isinf(bytes)) return "any amount";
  return bytes < 1e9 ? fmt::format("{:.0f} MB", bytes / 1e6) : fmt::format("{:.1f} GB", bytes / 1e9);
}

std::int64_t Streaming::dictionary_bytes() const { return std::max<std::int64_t>(budget / 4, 32 << 20); }

void Streaming::choose_chunk_rows(Value& data, const SampleForm& form) const {
  const std::int64_t row_bytes = std::max(form.row_bytes(), least_row_bytes);
  const std::int64_t fitting = std::max<std::int64_t>(budget / chunks_in_budget / row_bytes, 1);
  if (data.at("chunk_rows").is_null())
    data.set("chunk_rows", std::clamp<std::int64_t>(most_chunk_bytes / row_bytes, 1, fitting));
  const Value& rows = data.at("chunk_rows");
  if (rows.integer() > fitting) {
    throw InputError(rows.location, fmt::format("data.chunk_rows is {}, but a budget of {} has room for {}. Lower it, "
                                                "or raise data.memory.",
                                                rows.integer(), size_text(static_cast<double>(budget)), fitting));
  }
  notice(fmt::format("The data is streamed in chunks of {}, since {}.", counted(rows.integer(), "row"), reason));
}

std::optional<Streaming> choose_streaming(Value& data, bool fp64) {
  const std::optional<std::int64_t> stated = stated_budget(data);
  const std::int64_t budget = stated ? *stated : std::llround(usable_share * static_cast<double>(machine_bytes()));
  const Value chunk_rows = data.at("chunk_rows");
  const bool is_forced = !chunk_rows.is_null() && chunk_rows.integer() > 0;
  if ((stated || is_forced) && std::ranges::any_of(std::array{"train", "validation", "test"},
                                                   [&](const char* key) { return names_waves(data.at(key)); })) {
    throw InputError(stated ? data.at("memory").location : chunk_rows.location,
                     "Sound files are analysed and mixed in memory, so they cannot be streamed or kept to a budget. "
                     "Pfiles can.");
  }
  Footprint footprint = footprint_of_data(data, fp64, is_forced ? 0 : budget);
  const bool is_large = footprint.host_bytes > static_cast<double>(budget);
  // Once one file is streamed, all are, so the small ones must be looked at too.
  if (is_large || footprint.has_shards) footprint = footprint_of_data(data, fp64, 0);
  if (footprint.has_shards) warn_of_repeated_shards(data);
  const std::string reason =
      is_large               ? fmt::format("it could take {}, and {} is {}", size_text(footprint.host_bytes),
                             stated ? "data.memory" : "the usable memory", size_text(static_cast<double>(budget)))
      : footprint.has_shards ? "it comes in shards"
                             : "data.chunk_rows is set";
  const std::string obstacle = !chunk_rows.is_null() && !is_forced ? "data.chunk_rows is 0." : footprint.obstacle;
  const bool must = is_forced || footprint.has_shards || (stated && is_large);
  if ((must || is_large) && obstacle.empty()) return Streaming{budget, reason};
  if (must) {
    throw InputError(data.at("train").location,
                     fmt::format("The data must be streamed, since {}, but it cannot be: {}", reason, obstacle));
  }
  data.set("chunk_rows", 0);
  return std::nullopt;
}

}  // namespace lamina::tables

namespace lamina {

using namespace tables;

Value budget_for_gpu(const Value& given, const DataNeeds& needs, const std::function<std::int64_t()>& gpu_bytes) {
  const Value data = resolve_options(given, data_option_specs(), "data");
  if (!data.at("chunk_rows").is_null()) return {};
  const std::int64_t small = smallest_gpu_bytes / 2;
  const Footprint footprint = footprint_of_data(data, needs.fp64, small);
  if (footprint.sample_bytes < small || !footprint.obstacle.empty()) return {};
  const double room = usable_share * static_cast<double>(gpu_bytes());
  if (room == 0 || footprint.sample_bytes <= room) return {};
  const double budget = std::min(room, usable_share * static_cast<double>(machine_bytes()));
  if (const auto stated = stated_budget(data); stated && static_cast<double>(*stated) <= room) return {};
  const std::string memory = fmt::format("{:.0f}MB", budget / 1e6);
  notice(fmt::format("The data's {} of samples do not fit the GPU, so data.memory is set to {}.",
                     size_text(footprint.sample_bytes), memory));
  return memory;
}

}  // namespace lamina
