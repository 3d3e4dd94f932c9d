#include "data/load.h"

#include "audio/audio_source.h"
#include "audio/sound_kind.h"
#include "prepare/data_options.h"
#include "prepare/stream/table_stream.h"
#include "prepare/table_data.h"
#include "series/series_kind.h"

namespace lamina {

std::unique_ptr<DataSource> read_data(const Value& data, const DataNeeds& needs) {
  Value resolved = resolve_options(data, data_option_specs(), "data");
  const std::optional<tables::Streaming> streaming = tables::choose_streaming(resolved, needs.fp64);
  if (audio::is_audio(resolved)) return audio::read_audio(std::move(resolved), needs, streaming);
  if (streaming) return tables::stream_table(std::move(resolved), needs, *streaming);
  if (!resolved.at("window").is_null()) return series::read_series(std::move(resolved), needs);
  return tables::load_table(std::move(resolved), needs);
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
