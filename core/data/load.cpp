#include "data/load.h"

#include "audio/audio_source.h"
#include "audio/sound_kind.h"
#include "prepare/stream/table_stream.h"
#include "prepare/table_data.h"
#include "series/series_kind.h"

namespace lamina {
namespace {

DataSettings settings_of(const Value& data, const DataNeeds& needs) {
  DataSettings settings(data);
  settings.reading.options.memory = needs.tables;
  return settings;
}

tables::FootprintEstimate estimate_for(const DataSettings& settings, bool fp64) {
  return [&settings, options = settings.train_options(fp64)](std::int64_t limit) {
    tables::Footprint sum;
    for (const Value::Entry& files : settings.files())
      sum.add(audio::is_audio(settings) ? audio::footprint_of(files.value) : footprint_of(files.value, options, limit));
    if (!settings.window.is_null()) sum.obstacle = series::streaming_obstacle;
    return sum;
  };
}

}  // namespace

std::unique_ptr<DataSource> read_data(const Value& data, const DataNeeds& needs) {
  DataSettings settings = settings_of(data, needs);
  audio::check_budget(settings);
  settings.reading.options.keeps_sparse = settings.chunk_rows != 0 && settings.window.is_null();
  const std::optional<tables::Streaming> streaming =
      tables::choose_streaming(settings, estimate_for(settings, needs.fp64));
  if (audio::is_audio(settings)) return audio::read_audio(std::move(settings), needs, streaming);
  if (!settings.window.is_null()) return series::read_series(std::move(settings), needs);
  if (streaming) return tables::stream_table(std::move(settings), needs, *streaming);
  return tables::load_table(std::move(settings), needs);
}

Value budget_for_gpu(const Value& data, const DataNeeds& needs, const std::function<std::int64_t()>& gpu_bytes) {
  const DataSettings settings = settings_of(data, needs);
  return tables::choose_gpu_budget(settings, estimate_for(settings, needs.fp64), gpu_bytes);
}

Dataset load_data(const Value& data, const DataNeeds& needs) { return read_data(data, needs)->prepare(); }

Preprocessing preprocessing_from_value(const Value& stored) {
  const std::string& source = stored.at("source").text();
  if (source == "audio") return audio::sound_preprocessing_from_value(stored);
  if (source == "series") return series::series_preprocessing_from_value(stored);
  require_valid(source == "table", stored, "its kind of data");
  return table_preprocessing_from_value(stored);
}

}  // namespace lamina
