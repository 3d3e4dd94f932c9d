#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "learner/setup.h"
#include "model/model_file.h"

namespace lamina {

struct TrainingRequest {
  /// With `resume` and no config, that of the run folder is used.
  SetupRequest setup;
  /// The run folder. It is locked before the data is read.
  std::optional<std::filesystem::path> out = {};
  /// Without `out`, whether to make a new folder under `runs/`. If not, the training writes nothing.
  bool makes_folder = false;
  bool resume = false;
};

struct TrainingResult {
  ModelFile model;
  /// The content of summary.json and of report.html.
  Value summary;
  std::string report;
  /// The outcome and its metrics, as lines for a terminal.
  std::string text;
  /// Empty where nothing was written.
  std::filesystem::path folder;
};

/// Trains one model or runs a sweep, as the config says, or goes on from the folder's checkpoint. Where the context is
/// cancelled, it saves a checkpoint and throws `Cancelled`. Of several ranks, only rank 0 writes and gets a result.
std::optional<TrainingResult> train(TrainingRequest request);

}  // namespace lamina
