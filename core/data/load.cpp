#include "data/load.h"

#include <fmt/core.h>

#include <algorithm>

#include "audio/audio_source.h"
#include "audio/sound_kind.h"
#include "prepare/reconstruction.h"
#include "prepare/stream/table_stream.h"
#include "prepare/table_data.h"
#include "series/series_kind.h"

namespace lamina {
namespace {

void check_reconstruction(const DataSettings& settings, const DataNeeds& needs) {
  const auto refuse = [&](const char* cause) {
    throw InputError(settings.location_of("task"), fmt::format("A reconstruction {}.", cause));
  };
  if (audio::is_audio(settings) || !settings.window.is_null())
    refuse("is of a plain table, and not of a series or sound");
  if (needs.is_automatic_model) refuse("needs a `model` of your own, with a layer that is narrower than the input");
  if (needs.category_indices) refuse("takes each category as a one-hot row, so its model cannot have an Embedding");
  if (settings.normalize_target && settings.normalize_target->type() != Normalizer::Type::none)
    refuse("has the inputs for targets, which data.normalize scales. Leave out data.normalize_target");
}

DataSettings settings_of(const Value& data, const DataNeeds& needs) {
  DataSettings settings(data);
  if (settings.reconstructs) check_reconstruction(settings, needs);
  if (!needs.losses.empty() && (audio::is_audio(settings) || !settings.window.is_null() || settings.reconstructs)) {
    throw InputError(
        needs.losses.front().location,
        "A list of losses needs the targets of a plain table, and not a series, sound or a reconstruction.");
  }
  settings.reading.options.memory = needs.tables;
  return settings;
}

tables::FootprintEstimate estimate_for(const DataSettings& settings, const DataNeeds& needs) {
  return [&settings, &needs, options = settings.train_options(needs.fp64)](std::int64_t limit) {
    tables::Footprint sum;
    for (const Value::Entry& files : settings.files())
      sum.add(audio::is_audio(settings) ? audio::footprint_of(files.value) : footprint_of(files.value, options, limit));
    if (!settings.window.is_null()) sum.obstacle = series::streaming_obstacle;
    if (settings.reconstructs) sum.obstacle = "A reconstruction is trained from memory.";
    if (!needs.losses.empty()) sum.obstacle = "A model with a list of losses is trained from memory.";
    return sum;
  };
}

/// A table's first rows do not tell how many categories it has, so the choice is made again once they are known.
std::unique_ptr<DataSource> stream_if_wide(std::unique_ptr<DataSource> loaded, DataSettings settings,
                                           const DataNeeds& needs) {
  if (settings.chunk_rows) return loaded;
  const double bytes = tables::one_hot_bytes(*loaded);
  const std::optional<tables::Streaming> streaming = tables::choose_streaming(settings, [&](std::int64_t limit) {
    if (bytes <= static_cast<double>(limit)) return tables::Footprint{};
    tables::Footprint footprint = estimate_for(settings, needs)(0);
    footprint.host_bytes = std::max(footprint.host_bytes, bytes);
    return footprint;
  });
  if (!streaming) return loaded;
  loaded.reset();
  return tables::stream_table(std::move(settings), needs, *streaming);
}

}  // namespace

std::unique_ptr<DataSource> read_data(const Value& data, const DataNeeds& needs) {
  DataSettings settings = settings_of(data, needs);
  audio::check_budget(settings);
  settings.reading.options.keeps_sparse =
      settings.chunk_rows != 0 && settings.window.is_null() && !settings.reconstructs && needs.losses.empty();
  const std::optional<tables::Streaming> streaming = tables::choose_streaming(settings, estimate_for(settings, needs));
  if (audio::is_audio(settings)) return audio::read_audio(std::move(settings), needs, streaming);
  if (!settings.window.is_null()) return series::read_series(std::move(settings), needs);
  if (streaming) return tables::stream_table(std::move(settings), needs, *streaming);
  return stream_if_wide(tables::load_table(std::move(settings), needs), settings_of(data, needs), needs);
}

Value budget_for_gpu(const Value& data, const DataNeeds& needs, const std::function<std::int64_t()>& gpu_bytes) {
  const DataSettings settings = settings_of(data, needs);
  return tables::choose_gpu_budget(settings, estimate_for(settings, needs), gpu_bytes);
}

Dataset load_data(const Value& data, const DataNeeds& needs) { return read_data(data, needs)->prepare(); }

std::optional<Dataset> load_first_rows(const Value& data, DataNeeds needs) {
  // A table of this size takes about a tenth of a second to load.
  constexpr double least_bytes = 100e6;
  // With this limit, a file of a few megabytes is not even opened.
  constexpr std::int64_t inspection_limit = 1 << 30;
  DataSettings settings = settings_of(data, needs);
  if (audio::is_audio(settings) || !settings.window.is_null() || settings.chunk_rows > 0) return std::nullopt;
  // A stated budget has no room for a second reader.
  if (settings.reading.memory) return std::nullopt;
  settings.test.files = {};
  if (!std::ranges::all_of(settings.files(), tables::can_be_previewed, &Value::Entry::value)) return std::nullopt;
  const tables::Footprint footprint = estimate_for(settings, needs)(inspection_limit);
  if (footprint.host_bytes < least_bytes || !footprint.obstacle.empty()) return std::nullopt;
  needs.is_preview = true;
  return tables::load_table(std::move(settings), needs)->prepare();
}

Preprocessing preprocessing_from_value(const Value& stored) {
  const std::string& source = stored.at("source").text();
  if (source == "audio") return audio::sound_preprocessing_from_value(stored);
  if (source == "series") return series::series_preprocessing_from_value(stored);
  require_valid(source == "table" || source == reconstruction_source, stored, "its kind of data");
  return table_preprocessing_from_value(stored);
}

}  // namespace lamina
