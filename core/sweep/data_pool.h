#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "prepare/dataset.h"
#include "registry/registry.h"
#include "table/file_stamp.h"

namespace lamina {

/// A trial that cannot be compared with the first one, such as one that would be scored on other rows or for another
/// task. The key that causes it cannot be swept.
class IncomparableTrial : public InputError {
 public:
  using InputError::InputError;
};

/// The data of a sweep. Trials that ask the same of it share one copy, and can so train together.
class DataPool {
 public:
  /// A data set for each fold, with its own preprocessing; or the one that the `data` section describes.
  using Folds = std::vector<std::shared_ptr<const Dataset>>;

  /// `of_run` supplies what a config does not tell: the tables in memory, and the release that began the sweep.
  DataPool(const Registry& registry, int folds, DataNeeds of_run)
      : registry_(registry), folds_(folds), of_run_(std::move(of_run)) {}

  /// `config` is checked. Threads may call this side by side.
  Folds get(const Value& config);

  /// Forgets the data sets that nothing else holds, and the errors.
  void drop_unused();

 private:
  Folds read(const Value& config, DataNeeds needs);
  /// Sees to it that every later reading of these files gets the same data.
  void require_stable_files(const Value& files);

  const Registry& registry_;
  int folds_;
  DataNeeds of_run_;
  std::map<std::string, tables::FileStamp> stamps_;
  std::mutex mutex_;
  std::map<std::string, Folds> known_;
  /// So that a mistake in the `data` section does not have each trial read the files again.
  std::map<std::string, InputError> refused_;
  Folds first_;
};

}  // namespace lamina
