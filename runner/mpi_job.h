#pragma once

// This process among the ranks of an MPI job. Rank 0 alone writes and prints, and decides how the job ends.

#include <string>

#include "ranks/group.h"

namespace lamina {

inline constexpr int exit_failed = 1;
inline constexpr int exit_wrong_input = 2;

/// Joins the other ranks, if a launcher started any. From then on, a thread passes errors and signals to rank 0, and
/// ends the process if the job is over or a rank has gone silent.
void join_job();

/// All ranks of the job, or this process alone.
RankGroup job_ranks();

/// Prints the error, if there is one, and returns the exit code. In a job of several ranks it ends the process instead,
/// with the code that all ranks share.
int finish(int code, const std::string& error = {});

}  // namespace lamina
