#include "sweep/groups.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>

#include "base/context.h"
#include "base/parallel.h"
#include "plan/plan.h"

namespace lamina {
namespace {

/// The most memory that a group may take, beyond that of its data and its first trial. A group of this size keeps any
/// GPU busy, and fits on any.
constexpr std::int64_t group_bytes = std::int64_t{1} << 30;
constexpr std::int64_t group_fits = 1024;
/// A CPU gains nothing from large groups, and a small one is done and saved sooner.
constexpr std::int64_t cpu_group_fits = 16;
constexpr std::int64_t cpu_groups_per_thread = 2;

bool is_cpu(const Device& device) { return device.id() == "cpu"; }

/// Each group in training holds chunks of its own, and the budget has room for those of one.
bool is_streamed(const std::vector<Group>& groups) {
  return std::ranges::any_of(groups,
                             [](const Group& group) { return group.front()->data->train.samples->store != nullptr; });
}

void append_parts(const Group& group, std::int64_t parts, std::vector<Group>& groups) {
  const std::int64_t size = std::ssize(group);
  for (std::int64_t i = 0; i < parts; ++i) {
    groups.emplace_back(group.begin() + size * i / parts, group.begin() + size * (i + 1) / parts);
  }
}

std::int64_t parts_needed(const Device& device, const Group& group) {
  const std::int64_t parts = ceil_div(std::ssize(group), group_fits);
  const Group part(group.begin(), group.begin() + ceil_div(std::ssize(group), parts));
  std::int64_t bytes = explain(device, part).bytes;
  if (bytes > group_bytes) bytes -= explain(device, {group.front()}).bytes;
  return std::clamp(parts * ceil_div(bytes, group_bytes), parts, std::ssize(group));
}

double cost_of(const Group& group) {
  const PlannedFit& fit = *group.front();
  return static_cast<double>((fit.recipe.model().parameter_count() + 1) * std::ssize(group)) *
         static_cast<double>(fit.recipe.epochs * fit.data->train.count());
}

/// No part is to cost more than half of a rank's share, but a group is never cut finer than one part for each rank.
std::vector<Group> spread_over_ranks(const std::vector<Group>& groups, int ranks) {
  double total = 0;
  for (const Group& group : groups) total += cost_of(group);
  std::vector<Group> spread;
  for (const Group& group : groups) {
    const std::int64_t parts = std::llround(std::ceil(cost_of(group) / total * 2 * ranks));
    append_parts(group, std::min({parts, std::int64_t{ranks}, std::ssize(group)}), spread);
  }
  return spread;
}

/// Makes a group wait until those that run leave room for it. One that is alone always goes ahead.
class MemoryGate {
 public:
  explicit MemoryGate(std::int64_t bytes) : left_(bytes) {}

  void pass(std::int64_t bytes, const std::function<void()>& work) {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return inside_ == 0 || bytes <= left_; });
    ++inside_;
    left_ -= bytes;
    lock.unlock();
    work();
    lock.lock();
    --inside_;
    left_ += bytes;
    freed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  std::int64_t left_;
  int inside_ = 0;
};

}  // namespace

std::vector<Recipe> recipes_of(const Group& group) {
  std::vector<Recipe> recipes;
  recipes.reserve(group.size());
  for (const PlannedFit* fit : group) recipes.push_back(fit->recipe);
  return recipes;
}

Job job_of(const Group& group) {
  Job job = group.front()->recipe.job;
  job.trials.clear();
  for (const PlannedFit* fit : group) job.trials.push_back(fit->recipe.job.trials.front());
  return job;
}

Explanation explain(const Device& device, const Group& group) {
  const Dataset& data = *group.front()->data;
  return device.explain(job_of(group), *data.train.samples, data.validation.samples.get());
}

std::vector<Group> form_groups(const Device& device, std::span<const PlannedFit* const> fits) {
  std::vector<Group> alike;
  std::map<std::tuple<std::string, bool, const Dataset*>, std::size_t> places;
  for (const PlannedFit* fit : fits) {
    // One trial that clips would take its whole job off the fastest path.
    const bool clips = fit->recipe.job.trials.front().clip_norm > 0;
    const auto [place, is_new] = places.try_emplace({job_key(fit->recipe), clips, fit->data.get()}, alike.size());
    if (is_new) alike.emplace_back();
    alike[place->second].push_back(fit);
  }
  std::vector<std::int64_t> parts(alike.size());
  parallel_for(std::ssize(alike), [&](std::int64_t i) { parts[i] = parts_needed(device, alike[i]); });
  std::vector<Group> groups;
  for (std::size_t i = 0; i < alike.size(); ++i) append_parts(alike[i], parts[i], groups);
  return groups;
}

std::vector<Group> spread_out(const Device& device, std::vector<Group> groups, int ranks) {
  groups = spread_over_ranks(groups, ranks);
  if (!is_cpu(device) || is_streamed(groups)) return groups;
  std::int64_t fits = 0;
  for (const Group& group : groups) fits += std::ssize(group);
  const auto most =
      std::clamp<std::int64_t>(fits / (cpu_groups_per_thread * thread_count() * ranks), 1, cpu_group_fits);
  std::vector<Group> spread;
  for (const Group& group : groups) append_parts(group, ceil_div(std::ssize(group), most), spread);
  return spread;
}

std::vector<std::vector<Group>> assign_to_ranks(std::vector<Group> groups, int ranks) {
  std::ranges::stable_sort(groups, std::greater(), cost_of);
  std::vector<std::vector<Group>> shares(ranks);
  std::vector<double> loads(ranks);
  for (Group& group : groups) {
    const auto least = std::ranges::min_element(loads);
    *least += cost_of(group);
    shares[least - loads.begin()].push_back(std::move(group));
  }
  return shares;
}

void run_side_by_side(const Device& device, std::vector<Group> groups, const std::function<void(const Group&)>& task) {
  std::ranges::stable_sort(groups, std::greater(), cost_of);
  if (is_streamed(groups)) {
    std::ranges::for_each(groups, task);
    return;
  }
  std::vector<std::int64_t> bytes(groups.size());
  parallel_for(std::ssize(groups), [&](std::int64_t i) { bytes[i] = explain(device, groups[i]).bytes; });
  // The other half is for the predictors that score the groups.
  MemoryGate gate(device.free_bytes() / 2);
  const auto run = [&](std::int64_t i) { gate.pass(bytes[i], [&] { task(groups[i]); }); };
  if (is_cpu(device)) return parallel_for(std::ssize(groups), run);

  // These threads mostly wait for the GPU, so they leave the pool free for compiling and scoring.
  std::atomic<std::int64_t> next = 0;
  std::vector<std::jthread> threads(std::min<std::size_t>(groups.size(), std::max(thread_count(), 4)));
  for (std::jthread& thread : threads) {
    thread = std::jthread(in_this_context([&] {
      for (std::int64_t i = next++; i < std::ssize(groups); i = next++) run(i);
    }));
  }
  threads.clear();
}

}  // namespace lamina
