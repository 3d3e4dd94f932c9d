#pragma once

#include "audio/corpus.h"
#include "prepare/budget.h"
#include "prepare/dataset.h"

namespace lamina::audio {

/// Whether the settings are about sound.
bool is_audio(const DataSettings& data);

/// Refuses a budget, or chunks, for sound that cannot be streamed.
void check_budget(const DataSettings& data);

/// The memory that the files of `data.train`, `data.validation` or `data.test` need. Only Pfiles count.
tables::Footprint footprint_of(const Value& files);

std::unique_ptr<DataSource> read_audio(DataSettings data, const DataNeeds& needs,
                                       const std::optional<tables::Streaming>& streaming);

/// Refuses frames from `source` that are not as wide as the model's.
void require_bins(int bins, const AudioSettings& settings, const Location& source);

}  // namespace lamina::audio
