#pragma once

// This process among the ranks of an MPI job. Rank 0 alone writes and prints, and decides how the job ends.

#include <string>

#include "base/value.h"
#include "ranks/ranks.h"

namespace lamina {

inline constexpr int exit_failed = 1;
inline constexpr int exit_wrong_input = 2;

/// Joins the other ranks, if a launcher started any. From then on, a thread passes errors and signals to rank 0, and
/// ends the process if the job is over or a rank has gone silent.
void join_team();

/// Null for a plain run.
Ranks* team();

/// Whether this is rank 0, or a plain run.
bool leads();
int team_size();

/// Replaces a value by rank 0's. Every rank calls it.
void share_from_leader(std::string& bytes);
void share_from_leader(Value& value);

/// Prints the error, if there is one, and returns the exit code. In a team it ends the process instead, with the code
/// that all ranks share.
int finish(int code, const std::string& error = {});

}  // namespace lamina
