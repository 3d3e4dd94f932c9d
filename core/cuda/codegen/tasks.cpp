// The part of Glue that writes the optimizer kernel. The block counts repeat those of the tasks in kernels/, and the
// generated source asserts that they agree.

#include <fmt/core.h>

#include <algorithm>

#include "cuda/codegen/glue.h"

#include "engine/common.h"

namespace lamina {
namespace {

constexpr int task_threads = 256;
// Fewer leave device memory idle, and more spill registers.
constexpr int blocks_per_multiprocessor = 3;

std::int64_t blocks_of(const std::vector<Task>& tasks) {
  std::int64_t blocks = 0;
  for (const Task& task : tasks) blocks += task.blocks;
  return blocks;
}

}  // namespace

Task Glue::summed_gradient_from(int index, const std::string& partials, int count) const {
  return {fmt::format("SummedGradient<{}, {}, {}>", tensor(index), partials, count),
          ceil_div(program_.layout.places[index].size, 32), 4 * task_threads * real_bytes()};
}

std::pair<Task, std::string> Glue::summed_gradient(int index, int width, int blocks) {
  const std::int64_t stride = padded(width);
  const std::string partials = reserve(program_.plan.real, blocks, stride);
  const std::string sink = fmt::format("BlockPartial<{}>", partials);
  if (model().tensors[index].size() == width) return {summed_gradient_from(index, partials, blocks), sink};
  return {{fmt::format("ScalarGradient<{}, {}, {}>", tensor(index), partials, blocks * stride)}, sink};
}

Task Glue::stored_gradient(int index) const {
  return {fmt::format("StoredGradient<{}>", tensor(index)),
          ceil_div(program_.layout.places[index].size, 4 * task_threads), 0, index};
}

Task Glue::product_gradient(const Layer& layer, const std::string& x, const std::string& dy, int rows, bool exact,
                            bool early) const {
  const bool on_tensor_cores = program_.plan.bf16_products;
  // Larger squares read less, and smaller ones give a small model enough blocks.
  const int side =
      on_tensor_cores && std::ssize(job_.trials) * program_.layout.size >= 2 * 64 * 64 * gpu_.multiprocessors ? 64 : 32;
  const int stage_bytes = (rows > 8192 / side ? 4 : 2) * 8192 * size_of(Element::bf16);
  const int result_bytes = (on_tensor_cores ? 64 : 4 * side) * (side + 8) * real_bytes();
  const TensorPlace& place = program_.layout.places[layer.tensors[0]];
  return {fmt::format("ProductGradient<{}, {}, {}, {}, {}, {}, {}, {}>", tensor(layer.tensors[0]),
                      layer.tensors.size() > 1 ? tensor(layer.tensors[1]) : "None", x, dy, side, rows, exact, early),
          ceil_div(place.stride, side) * ceil_div(place.size / place.stride, side),
          on_tensor_cores ? std::max(stage_bytes, result_bytes) : result_bytes, early ? -1 : layer.tensors[0]};
}

std::pair<Task, std::string> Glue::loss_total(std::int64_t warps) {
  const std::string partials = reserve(program_.plan.real, 1, warps);
  return {{fmt::format("AddUp<{}, {}>", partials, warps)}, partials};
}

void Glue::task_kernel(const std::string& name, const std::string& use, const std::vector<Task>& tasks) {
  Launch launch{.kernel = name, .blocks = 0, .threads = task_threads, .shared_bytes = 32 * real_bytes()};
  std::string types;
  for (const Task& task : tasks) {
    declare(fmt::format("static_assert({}::blocks == {});", task.type, task.blocks));
    types += ",\n    " + task.type;
    launch.blocks += static_cast<int>(task.blocks);
    launch.shared_bytes = std::max(launch.shared_bytes, task.shared_bytes);
  }
  kernel(launch, fmt::format("task_kernel<{}{}>(run);", use, types),
         program_.plan.real == Element::f64 ? 1 : blocks_per_multiprocessor);
}

void Glue::update(const std::vector<Task>& tasks) { task_kernel("update", "Apply<None>", tasks); }

std::string Glue::keep_gradients(const std::vector<Task>& tasks) {
  std::string squares = reserve(program_.plan.real, 1, blocks_of(tasks));
  task_kernel("gradient", fmt::format("Keep<{}>", squares), tasks);
  return squares;
}

void Glue::finish_step(std::vector<Task> tasks, const Task& loss) {
  // Sums take the longest for their size, so they start first. The rest go in the order in which they lie in memory.
  tasks.push_back(loss);
  std::stable_sort(tasks.begin(), tasks.end(), [](const Task& a, const Task& b) { return a.rank < b.rank; });
  std::vector<Task> stored;
  for (int i = 0; i < std::ssize(program_.layout.places); ++i) {
    if (program_.layout.places[i].trains) stored.push_back(stored_gradient(i));
  }
  if (job_.ranks != nullptr) {
    std::erase_if(tasks, [&](const Task& task) { return std::ranges::count(stored, task.type, &Task::type) > 0; });
    keep_gradients(tasks);
    if (stored.empty()) return;
    program_.launches.push_back({Launch::Kind::gradient_sum});
    tasks = stored;
  }
  if (!clips(job_)) return update(tasks);

  const std::string squares = keep_gradients(tasks);
  const std::string norm = reserve(program_.plan.real, 1, 1);
  task_kernel("norm", "Apply<None>", {{fmt::format("AddUp<{}, {}, {}>", squares, blocks_of(tasks), norm)}});
  if (!stored.empty()) task_kernel("update", fmt::format("Apply<{}>", norm), stored);
}

}  // namespace lamina
