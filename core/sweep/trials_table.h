#pragma once

#include <filesystem>

#include "base/files.h"
#include "sweep/study.h"
#include "sweep/trial_records.h"

namespace lamina {

/// Writes `trials.csv`, a row for each fit, in order. The first update makes it anew, even in a resumed sweep: the
/// checkpoint holds the records, so the file needs no sync while the sweep goes on.
class TrialsTable {
 public:
  TrialsTable(const std::filesystem::path& path, const Study& study);

  /// Appends the new rows, up to the first fit that is pending.
  void update(const TrialRecords& records);
  void sync() { file_.sync(); }

 private:
  const Study& study_;
  AppendFile file_;
  bool has_header_ = false;
  std::int64_t written_ = 0;
};

}  // namespace lamina
