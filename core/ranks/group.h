#pragma once

#include <string>

#include "base/value.h"
#include "ranks/ranks.h"

namespace lamina {

/// The processes that do one piece of work together: the ranks of an MPI job, or else this process alone.
struct RankGroup {
  /// Null for a process that works alone.
  Ranks* ranks = nullptr;

  /// Whether this is rank 0, or alone.
  bool leads() const { return ranks == nullptr || ranks->leads(); }
  int size() const { return ranks != nullptr ? ranks->count : 1; }

  /// Replaces a value by rank 0's. Every rank must make the call.
  void share_from_leader(std::string& bytes) const;
  void share_from_leader(Value& value) const;
};

}  // namespace lamina
