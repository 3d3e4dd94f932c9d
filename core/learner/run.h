#pragma once

// What `train` needs of a single run and of a sweep. All that the two have in common is in training.cpp.

#include <functional>
#include <memory>
#include <string>

#include "learner/setup.h"
#include "model/model_file.h"
#include "train/checkpoint.h"
#include "train/run_folder.h"

namespace lamina {

/// A config with its data read, ready to train. The functions are called in the order in which they stand here.
class Run {
 public:
  struct Description {
    /// report.html.
    std::string page;
    /// Lines for a terminal.
    std::string text;
  };

  virtual ~Run() = default;

  /// Opens the device, and agrees with the other ranks on what is trained. Returns the identity that a checkpoint
  /// keeps. A `checkpoint` that is not null is checked against that identity, and training goes on from it.
  virtual Value prepare(const Checkpoint* checkpoint) = 0;

  /// All that a rank other than 0 does after `prepare`. Cancellation and divergence are for rank 0 to handle.
  virtual void follow() = 0;

  /// The config, with every automatic choice filled in.
  virtual Value config() const = 0;

  /// Starts the files that grow as training goes on. This and `save_...` are not called where nothing is written.
  virtual void open_logs(const RunFolder& folder) = 0;

  /// Returns false where the context was cancelled. It calls `save` whenever a checkpoint is due, and before it throws
  /// if there is work to keep.
  virtual bool train(const std::function<void()>& save) = 0;

  /// How far training has come, to follow "Interrupted": "after step 12".
  virtual std::string position() const = 0;

  /// After training has ended. From here on, `save_...` may be called on another thread, beside `summarise`.
  virtual ModelFile finish() = 0;

  virtual void save_checkpoint(const RunFolder& folder, Value about) = 0;
  /// Writes the files that only this kind of run has, and syncs the logs.
  virtual void save_results(const RunFolder& folder) = 0;

  /// Scores the model. The caller adds the times and the folder to the summary, which stays this object's.
  virtual Value& summarise() = 0;
  virtual Description describe() const = 0;
};

/// These two read the data. `saved` is the identity in the checkpoint of a resumed run, or null.
std::unique_ptr<Run> read_single_run(Setup& setup, const Value& saved);
std::unique_ptr<Run> read_sweep_run(Setup& setup, const Value& saved);

}  // namespace lamina
