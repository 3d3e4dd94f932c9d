#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/options.h"

namespace lamina {

/// The top-level keys of a config.
std::span<const OptionSpec> config_specs();

/// The keys of a `model` that is a map, and changes the automatic model.
std::span<const OptionSpec> automatic_model_specs();
/// Whether a config's `model` leaves the layers to Lamina.
bool is_automatic_model(const Value& model);

/// The keys of its `train` section.
std::span<const OptionSpec> train_specs();

/// The keys of its `pretrain` section.
std::span<const OptionSpec> pretrain_specs();

/// The keys of its `sweep` section.
std::span<const OptionSpec> sweep_specs();
/// The kinds of range in a sweep's space.
std::span<const OptionSpec> range_specs();

std::span<const ComponentSpec> schedule_specs();

/// A config as the user wrote it, with each KEY=VALUE applied.
Value with_settings(Value config, std::span<const std::string> settings);

/// Checks all that needs neither plugins nor data, and makes every path absolute. In the result each top-level key
/// and each key of `train` is present, and null where the choice is automatic. An optimizer is a map, and without
/// a `type` its keys apply to the automatic one. `sweep` alone is absent where the config has none.
Value check_config(const Value& given);

/// A path in a file is relative to that file. One from the command line, which has no line, is relative to the current
/// folder.
void make_absolute(Value& path);

/// The libraries that a checked config lists under `plugins`.
std::vector<std::filesystem::path> plugin_libraries(const Value& config);

}  // namespace lamina
