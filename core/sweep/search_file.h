#pragma once

#include <filesystem>

#include "sweep/search.h"
#include "train/checkpoint.h"

namespace lamina {

/// What a sweep is: as `run_identity`, with the `sweep` section in its config.
Value sweep_identity(const Study& study, const Registry& registry, const Device& device);

/// Writes a sweep's checkpoint. `about` is its identity, and whatever else the caller keeps there.
void save_search(const std::filesystem::path& path, Value about, const SearchState& state);

/// Refuses a checkpoint of another sweep, and says what changed.
void load_search(const Checkpoint& checkpoint, const Value& identity, Study& study, SearchState& state);

/// About what `save_search` would write.
std::int64_t saved_bytes(const SearchState& state);

}  // namespace lamina
