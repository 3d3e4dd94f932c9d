#include "base/machine.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "base/context.h"

namespace lamina {
namespace {

namespace fs = std::filesystem;

/// The folders of this process's control group and of those above it, on which a batch system sets its limits.
/// Version 1 has a tree for each controller, and version 2 one for all.
std::vector<fs::path> control_groups(const std::string& controller, const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    const fs::path tree = root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller);
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      folders.push_back(tree / group);
      if (group.empty()) break;
    }
  }
  return folders;
}

}  // namespace

std::int64_t machine_bytes() {
  std::int64_t bytes = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  for (const fs::path& group : control_groups("memory", "/")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (std::int64_t limit = 0; std::ifstream(group / file) >> limit && limit > 0) bytes = std::min(bytes, limit);
    }
  }
  return bytes / current_context().processes_in_memory();
}

std::optional<std::int64_t> available_bytes() {
  std::ifstream facts("/proc/meminfo");
  for (std::string word; facts >> word;) {
    if (std::int64_t kibibytes = 0; word == "MemAvailable:" && facts >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

std::optional<int> cpu_quota(const fs::path& root) {
  std::optional<int> cores;
  for (const fs::path& group : control_groups("cpu", root)) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0) continue;
    const auto own = static_cast<int>((quota + period - 1) / period);
    cores = std::min(cores.value_or(own), own);
  }
  return cores;
}

fs::path cache_folder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value == nullptr ? "" : value);
  };
  if (fs::path own = variable("LAMINA_CACHE"); !own.empty()) return own;
  if (const fs::path shared = variable("XDG_CACHE_HOME"); !shared.empty()) return shared / "lamina";
  const fs::path home = variable("HOME");
  return home.empty() ? home : home / ".cache" / "lamina";
}

}  // namespace lamina
