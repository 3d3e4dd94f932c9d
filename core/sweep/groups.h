#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "sweep/study.h"

namespace lamina {

/// Fits with one structure and one data set, which train as the trials of one job.
using Group = std::vector<const PlannedFit*>;

std::vector<Recipe> recipes_of(const Group& group);
Job job_of(const Group& group);
Explanation explain(const Device& device, const Group& group);

/// Gathers the fits that can train together, and splits a group that would take too much memory. The split follows
/// from the fits and the kind of device alone, since a group's size may choose its kernels.
std::vector<Group> form_groups(const Device& device, std::span<const PlannedFit* const> fits);

/// Splits groups further where that spreads them better over the ranks, or over a CPU's cores. On a CPU it changes no
/// result.
std::vector<Group> spread_out(const Device& device, std::vector<Group> groups, int ranks);

/// Each rank's groups. They follow from the groups' costs and never from timing, so unlike devices repeat their
/// results.
std::vector<std::vector<Group>> assign_to_ranks(std::vector<Group> groups, int ranks);

/// Calls `task` for each group, side by side as far as the cores and the free memory allow, the costliest first.
/// `task` must not throw.
void run_side_by_side(const Device& device, std::vector<Group> groups, const std::function<void(const Group&)>& task);

}  // namespace lamina
