#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "arguments.h"
#include "audio/sound_kind.h"
#include "base/new_file.h"
#include "device_choice.h"
#include "model/model_file.h"
#include "prepare/prediction.h"
#include "table/csv/writer.h"

namespace lamina {

/// The flags that `predict` and `evaluate` share. `output_help` says what --output is for.
std::vector<Flag> inference_flags(const std::string& output_help);

/// Refuses each of `flags` that was given. `model` completes "... is not for a model of".
void refuse_flags(const Arguments& arguments, const std::vector<std::string>& flags, const std::string& model);

/// The `data` section that --set makes, or null.
Value data_settings(const Arguments& arguments);

/// What a model makes of some rows. The numbers are means over the members of an ensemble.
struct Inference {
  Part part;
  std::vector<double> decoded;
  /// Empty without targets.
  std::vector<double> losses;
};

/// Columns that come in pieces, as CSV in the file of --output or else on standard output.
class CsvOutput {
 public:
  explicit CsvOutput(const Arguments& arguments);

  void add(std::span<const OutputColumn> columns);
  /// Only now is an older file replaced.
  void finish() &&;

 private:
  std::optional<std::string> path_;
  std::optional<NewFile> file_;
  CsvWriter csv_;
  bool has_header_ = false;
};

/// The model of --model, on the device of --device.
class LoadedModel {
 public:
  explicit LoadedModel(const Arguments& arguments);

  const Model& model() const { return *stored_.members.front().model; }
  const ModelFile& file() const { return stored_; }
  const Preprocessing& preprocessing() const { return stored_.members.front().preprocessing; }
  const std::vector<std::string>& outputs_per_target() const { return model().outputs_per_target; }

  /// For the first member, whose settings make the mixes and the resynthesis.
  void set_audio(AudioSettings settings) {
    audio::set_settings(stored_.members.front().preprocessing, std::move(settings));
  }

  /// The table of --input. With `labelled` it must have the targets.
  InputFile read_table(const Arguments& arguments, bool labelled) const;

  /// One member's outputs, decoded.
  Predictions predict(std::size_t member, const Samples& samples);

  /// `encode` makes the rows as a member with this preprocessing takes them. They come after `first_row` others.
  Inference run(const std::function<Part(const Preprocessing&)>& encode, std::int64_t first_row = 0);
  Inference run(InputFile& table);

  /// `loss`, the task's metrics, and `baseline`.
  Value metrics(const Inference& inference) const;

 private:
  DeviceChoice device_;
  Registry registry_;
  ModelFile stored_;
  bool equalizes_;
  std::string input_;
  std::vector<std::unique_ptr<Predictor>> predictors_;
};

}  // namespace lamina
