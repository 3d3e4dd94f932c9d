#pragma once

#include "ranks/ranks.h"

namespace lamina {

/// Where a launcher such as mpirun or srun started several processes, loads MPI and joins them for the life of this
/// one. Otherwise it loads nothing and returns null. LAMINA_MPI=0 never joins, and LAMINA_MPI=1 does so even when
/// alone. Call it before any threads are at work, since ranks divide the cores and the memory that they share.
Ranks* join_ranks();

/// The value of an environment variable that must be 0 or 1, or nothing where it is empty or not set.
std::optional<bool> switch_named(const char* variable);

/// For work that uses all ranks: throws if a launcher started several that `join_ranks` had no means to join.
void require_joined_launch();

}  // namespace lamina
