#pragma once

#include <functional>
#include <span>

#include "base/options.h"

namespace lamina {

/// The keys of the `data` section. An option of type `any` says what it holds: "files" (a path, `{inputs, targets}` or,
/// for validation and test, also a fraction or `{from, to}`), "column", "columns" (one or a list), "normalizer" (one of
/// `normalizer_specs`), "label", "size", "values", "mapping", "window" (see `window_specs`) or "audio" (see
/// `audio_specs`).
std::span<const OptionSpec> data_option_specs();

/// What `data.normalize` and `data.normalize_target` may be.
std::span<const ComponentSpec> normalizer_specs();

/// Visits each text in a `data` section that is a path, so that it can be resolved against its config's folder.
void for_each_data_path(Value& data, const std::function<void(Value& path)>& visit);

}  // namespace lamina
