// The block counts repeat those of the tasks in kernels/, and the generated source asserts that they agree.

#include "cuda/codegen/tasks.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/common.h"

namespace lamina {
namespace {

// With fewer blocks the memory bandwidth goes unused, and with more the registers spill.
constexpr int blocks_per_multiprocessor = 3;

std::int64_t blocks_of(const std::vector<Task>& tasks) {
  std::int64_t blocks = 0;
  for (const Task& task : tasks) blocks += task.blocks;
  return blocks;
}

/// `use` says what becomes of the gradients that the tasks compute.
Instance with_use(const char* use, const std::optional<Place>& place) {
  return {"task_kernel", {Instance{use, {place}}}};
}

/// Writes a kernel that stores these tasks' gradients. Returns the place of its blocks' parts of their squared norm.
Place keep_gradients(ProgramWriter& writer, const std::vector<Task>& tasks) {
  const Place squares = writer.reserve(writer.plan().real, 1, blocks_of(tasks));
  write_tasks(writer, "gradient", with_use("Keep", squares), tasks);
  return squares;
}

}  // namespace

void write_tasks(ProgramWriter& writer, const std::string& name, Instance skeleton, const std::vector<Task>& tasks) {
  Launch launch{.kernel = name, .blocks = 0, .threads = task_threads, .shared_bytes = 32 * writer.real_bytes()};
  for (const Task& task : tasks) {
    writer.declare(fmt::format("static_assert({}::blocks == {});", print(task.type), task.blocks));
    skeleton.arguments.emplace_back(task.type);
    launch.blocks += static_cast<int>(task.blocks);
    launch.shared_bytes = std::max(launch.shared_bytes, task.shared_bytes);
  }
  writer.kernel(launch, print_call(skeleton, "run"),
                writer.plan().real == Element::f64 ? 1 : blocks_per_multiprocessor);
}

Task summed_gradient_from(const ProgramWriter& writer, int tensor, const Place& partials, int count) {
  const std::int64_t size = writer.layout().places[tensor].size;
  return {.type = {"SummedGradient", {writer.tensor(tensor), partials, count}},
          .blocks = ceil_div(size, count <= 32 && size > 4096 ? 4 * task_threads : 32),
          .shared_bytes = 4 * task_threads * writer.real_bytes()};
}

std::pair<Task, Instance> summed_gradient(ProgramWriter& writer, int tensor, int width, int blocks) {
  const std::int64_t stride = padded(width);
  const Place partials = writer.reserve(writer.plan().real, blocks, stride);
  const Instance sink{"BlockPartial", {partials}};
  if (const TensorPlace& place = writer.layout().places[tensor]; place.columns == width) {
    // Block i works for member i % members, so that many consecutive blocks together write one partial sum of the
    // tensor.
    Place rounds = partials;
    rounds.stride *= place.members;
    return {summed_gradient_from(writer, tensor, rounds, blocks / place.members), sink};
  }
  return {Task{.type = {"ScalarGradient", {writer.tensor(tensor), partials, blocks * stride}}}, sink};
}

Task stored_gradient(const ProgramWriter& writer, int tensor) {
  return {.type = {"StoredGradient", {writer.tensor(tensor)}},
          .blocks = ceil_div(writer.layout().places[tensor].size, 4 * task_threads),
          .order = tensor,
          .is_stored = true};
}

Task product_gradient(const ProgramWriter& writer, const Layer& layer, const GradientOperands& operands) {
  const auto& [x, dy, rows, early] = operands;
  const bool on_tensor_cores = writer.plan().bf16_products;
  // Larger squares read less, and smaller ones give a small model enough blocks.
  const std::int64_t weights = std::ssize(writer.job().trials) * writer.layout().dense_size;
  const int side = on_tensor_cores && weights >= 2 * 64 * 64 * writer.gpu().multiprocessors ? 64 : 32;
  const int stage_bytes = (rows.most() > 8192 / side ? 4 : 2) * 8192 * size_of(Element::bf16);
  const int result_bytes = (on_tensor_cores ? 64 : 4 * side) * (side + 8) * writer.real_bytes();
  const TensorPlace& place = writer.layout().places[layer.tensors[0]];
  const auto bias = layer.tensors.size() > 1 ? std::optional(writer.tensor(layer.tensors[1])) : std::nullopt;
  return {.type = {"ProductGradient", {writer.tensor(layer.tensors[0]), bias, x, dy, side, rows.type(), early}},
          .blocks = place.members * ceil_div(place.stride, side) * ceil_div(place.member_size() / place.stride, side),
          .shared_bytes = on_tensor_cores ? std::max(stage_bytes, result_bytes) : result_bytes,
          .order = early ? -1 : layer.tensors[0]};
}

std::pair<Task, Place> loss_total(ProgramWriter& writer, std::int64_t warps) {
  const Place partials = writer.reserve(writer.plan().real, 1, warps);
  return {Task{.type = {"AddUp", {partials, warps}}}, partials};
}

void write_update(ProgramWriter& writer, const std::vector<Task>& tasks) {
  write_tasks(writer, "update", with_use("Apply", std::nullopt), tasks);
}

void write_step_end(ProgramWriter& writer, std::vector<Task> tasks, const Task& loss) {
  // Sums take the longest for their size, so they start first. The rest go in the order in which they lie in memory.
  tasks.push_back(loss);
  std::stable_sort(tasks.begin(), tasks.end(), [](const Task& a, const Task& b) { return a.order < b.order; });
  std::vector<Task> stored;
  for (int i = 0; i < std::ssize(writer.layout().places); ++i) {
    if (writer.layout().places[i].trains) stored.push_back(stored_gradient(writer, i));
  }
  const bool has_ranks = writer.job().ranks != nullptr;
  const bool shares = writer.model().shares_tensors();
  if (has_ranks || shares) {
    std::erase_if(tasks, [](const Task& task) { return task.is_stored; });
    keep_gradients(writer, tasks);
    if (stored.empty()) return;
    if (has_ranks) writer.launch({Launch::Kind::gradient_sum});
    if (shares) writer.launch({Launch::Kind::shared_sum});
    tasks = stored;
  }
  if (!needs_whole_gradients(writer.job())) return write_update(writer, tasks);

  // A shared tensor counts once in the norm. The `order` of a stored gradient's task is its tensor.
  const bool has_norm = clips(writer.job());
  std::erase_if(tasks, [&](const Task& task) {
    return task.is_stored && (!has_norm || writer.layout().places[task.order].owner >= 0);
  });
  std::optional<Place> squares, norm;
  if (!tasks.empty()) squares = keep_gradients(writer, tasks);
  if (has_norm) {
    norm = writer.reserve(writer.plan().real, 1, 1);
    write_tasks(writer, "norm", with_use("Apply", std::nullopt),
                {Task{.type = {"AddUp", {squares, blocks_of(tasks), norm}}}});
  }
  std::vector<Task> directions;
  for (const auto& [tensor, settings] : writer.job().optimizer().orthogonalized)
    directions.push_back(stored_gradient(writer, tensor));
  if (!directions.empty()) {
    write_tasks(writer, "direction", with_use("Direct", norm), directions);
    writer.launch({Launch::Kind::orthogonalization});
  }
  if (!stored.empty()) write_tasks(writer, "update", with_use("Apply", norm), stored);
}

}  // namespace lamina
