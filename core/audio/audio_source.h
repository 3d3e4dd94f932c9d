#pragma once

#include "audio/corpus.h"
#include "prepare/budget.h"
#include "prepare/dataset.h"

namespace lamina::audio {

/// Whether a resolved `data` section is about sound.
bool is_audio(const Value& data);

std::unique_ptr<DataSource> read_audio(Value data, const DataNeeds& needs,
                                       const std::optional<tables::Streaming>& streaming);

/// Refuses frames from `source` that are not as wide as the model's.
void require_bins(int bins, const AudioSettings& settings, const Location& source);

}  // namespace lamina::audio
