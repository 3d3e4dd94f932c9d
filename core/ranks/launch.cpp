#include "ranks/launch.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/context.h"
#include "base/error.h"
#include "base/installation.h"
#include "base/options.h"
#include "base/shared_library.h"
#include "ranks/wire.h"

namespace lamina {
namespace {

constexpr const char* advice = "Start one process, or set LAMINA_MPI=0 where each is meant to run by itself.";

/// The number of processes that Open MPI, MPICH or srun started. Slurm's other counts will not do, since they are also
/// set for a batch script itself.
int launched_processes() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* count = std::getenv(variable)) return std::atoi(count);
  }
  return 1;
}

/// Without a process manager's interface, as under `srun --mpi=none`, MPI may abort as it starts.
bool can_reach_others() {
  constexpr std::array variables{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMI_RANK", "PMI_FD", "PMIX_RANK",
                                 "PMI_CONTROL_PORT"};
  return std::ranges::any_of(variables, [](const char* variable) { return std::getenv(variable) != nullptr; });
}

Ranks& open_mpi() {
  if (const std::filesystem::path file = find_module("mpi.so", "core/ranks"); !file.empty()) {
    const SharedLibrary module(file, "");
    return *reinterpret_cast<Ranks* (*)()>(module.symbol("lamina_join_mpi"))();
  }
  throw InputError(fmt::format(
      "This process was started as a rank of an MPI job, but this build has no MPI support. Build it again with Open "
      "MPI installed. {}",
      advice));
}

void find_neighbours(Ranks& ranks) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  ranks.hosts = ranks.gather(host.data());
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  const std::vector<std::string> cores = ranks.gather(packed(own));
  int sharing = 0;
  for (int rank = 0; rank < ranks.count; ++rank) {
    if (ranks.hosts[rank] != host.data()) continue;
    ranks.local_rank += rank < ranks.rank ? 1 : 0;
    auto common = unpacked<cpu_set_t>(cores[rank]);
    CPU_AND(&common, &common, &own);
    sharing += CPU_COUNT(&common) > 0 ? 1 : 0;
  }
  current_context().share_machine(std::max(sharing, 1), static_cast<int>(std::ranges::count(ranks.hosts, host.data())));
}

}  // namespace

std::optional<bool> switch_named(const char* variable) {
  const char* setting = std::getenv(variable);
  if (setting == nullptr || *setting == '\0') return std::nullopt;
  const std::string_view text = setting;
  if (text == "1") return true;
  // Lamina 1.0 took these words for off in LAMINA_PORTABLE.
  const auto is_given = [&](const char* word) { return same_name(text, word); };
  if (text == "0" || is_given("false") || is_given("no") || is_given("off")) return false;
  throw InputError(fmt::format("{} is '{}', but must be 0 or 1.", variable, text));
}

void require_joined_launch() {
  const int launched = launched_processes();
  if (switch_named("LAMINA_MPI") || launched <= 1 || can_reach_others()) return;
  throw InputError(
      fmt::format("srun started {} processes, but gave them no way to reach each other. Add --mpi=pmix or "
                  "--mpi=pmi2 to it, as `srun --mpi=list` offers. {}",
                  launched, advice));
}

Ranks* join_ranks() {
  const int launched = launched_processes();
  if (!switch_named("LAMINA_MPI").value_or(launched > 1 && can_reach_others())) return nullptr;
  Ranks& ranks = open_mpi();
  if (ranks.count < launched) {
    ranks.leave();
    throw InputError(
        fmt::format("The launcher started {} processes, but MPI has joined only {}. Use the mpirun of the MPI that "
                    "Lamina was built with, or srun --mpi=pmix. {}",
                    launched, ranks.count, advice));
  }
  find_neighbours(ranks);
  return &ranks;
}

}  // namespace lamina
