#include "base/machine.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>

#include "base/context.h"

namespace lamina {

namespace fs = std::filesystem;

std::int64_t machine_bytes() {
  std::int64_t bytes = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  const auto obey = [&](const fs::path& file) {
    if (std::int64_t limit = 0; std::ifstream(file) >> limit && limit > 0) bytes = std::min(bytes, limit);
  };
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    // A batch system sets its limit on a group above the process's own.
    for (fs::path group = fs::path(line.substr(line.rfind(':') + 1)).relative_path();; group = group.parent_path()) {
      obey(unified ? "/sys/fs/cgroup" / group / "memory.max"
                   : "/sys/fs/cgroup/memory" / group / "memory.limit_in_bytes");
      if (group.empty()) break;
    }
  }
  return bytes / current_context().processes_in_memory();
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
