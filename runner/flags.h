#pragma once

// The flags that several commands share, and the core's requests that they stand for.

#include <string>
#include <vector>

#include "arguments.h"
#include "base/new_file.h"
#include "learner/loaded_model.h"
#include "learner/setup.h"
#include "learner/table_inference.h"

namespace lamina {

/// The value of a flag that takes a whole number from 1 to `most`.
int count_of(const Arguments& arguments, const std::string& flag, int most);

Flag device_flag();
DeviceRequest device_request(const Arguments& arguments);

/// The built-in plugins and those of --plugin, for a command without a config.
Registry load_plugins(const Arguments& arguments);

/// --config, --set and --device.
std::vector<Flag> config_flags();
/// `group` holds the ranks that all run the command.
SetupRequest setup_request(const Arguments& arguments, RankGroup group = {});

/// The flags of `predict`, `evaluate` and `explain`. `output_help` says what --output is for.
std::vector<Flag> inference_flags(const std::string& output_help);
/// The model of --model, up to the layer of --layer if the command has that.
ModelFile named_model(const Arguments& arguments, const Registry& registry);
/// That model on the device of --device. Refuses the flags that are for another kind of model.
LoadedModel open_model(const Arguments& arguments);
TableRequest table_request(const Arguments& arguments);

/// What a command on a trained model reads, and the rest of that model's run. Its outputs must not replace them.
std::vector<ProtectedFiles::File> files_to_keep(const Arguments& arguments);

}  // namespace lamina
