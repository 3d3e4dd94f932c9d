#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/engine.h"

namespace lamina {

struct CheckResult {
  enum class Status { passed, failed, skipped };

  std::string name;
  Status status = Status::passed;
  /// The fault, or why the check did not run.
  std::string detail = {};
};

/// Runs every conformance check on one plugin. `registry` lends it neighbours to train with, and `gpu` may be null.
/// `announce` hears each check's name as it begins, since a faulty plugin may crash the process.
std::vector<CheckResult> check_plugin(const Plugin& plugin, const Registry& registry, Device* gpu,
                                      const std::function<void(const std::string&)>& announce);

}  // namespace lamina
