#pragma once

#include <filesystem>
#include <vector>

#include "base/value.h"

namespace lamina {

/// The folder that a run writes. No other process can open it while this object lives.
class RunFolder {
 public:
  /// Creates it if need be. A folder that already holds a run is refused, unless `resume` is set.
  RunFolder(std::filesystem::path path, bool resume);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  /// Creates an empty folder under `runs/`, named after the config and the time.
  static std::filesystem::path create_new(const std::filesystem::path& config_file);

  static std::filesystem::path config_in(const std::filesystem::path& folder) { return folder / "config.yaml"; }
  static std::filesystem::path summary_in(const std::filesystem::path& folder) { return folder / "summary.json"; }

  /// Every file whose presence shows that the folder holds a run or a sweep.
  static std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);
  /// The same, with the lock file and TensorBoard's events.
  static std::vector<std::filesystem::path> all_files_in(const std::filesystem::path& folder);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path config() const { return config_in(path_); }
  std::filesystem::path checkpoint() const { return path_ / "checkpoint.safetensors"; }
  std::filesystem::path model() const { return path_ / "model.safetensors"; }
  std::filesystem::path metrics() const { return path_ / "metrics.jsonl"; }
  std::filesystem::path summary() const { return summary_in(path_); }
  std::filesystem::path report() const { return path_ / "report.html"; }
  std::filesystem::path events() const { return path_ / "events.out.tfevents.lamina"; }
  std::filesystem::path trials() const { return path_ / "trials.csv"; }
  std::filesystem::path best_config() const { return path_ / "best.yaml"; }
  std::filesystem::path out_of_fold() const { return path_ / "out_of_fold.csv"; }

  void write_config(const Value& config) const;

 private:
  /// This one neither creates nor locks the folder. It serves to name the files.
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path lock_file() const { return path_ / ".lock"; }
  void lock();
  void check_content(bool resume) const;

  std::filesystem::path path_;
  int lock_ = -1;
};

}  // namespace lamina
