#pragma once

// Writes the kernels that end a step. Each is a list of tasks, and each task has its own blocks.

#include <utility>

#include "cuda/codegen/program_writer.h"

namespace lamina {

inline constexpr int task_threads = 256;

/// The rows that a task works on. It is the TaskRows of kernels/context.cuh.
struct TaskRows {
  /// The batch has at most `batch` rows, or exactly that many if `exact`. Each is repeated `repeats` times.
  int batch = 0;
  bool exact = false;
  int repeats = 1;

  int most() const { return batch * repeats; }
  Instance type() const { return {"TaskRows", {most(), exact, repeats}}; }
};

/// A part of the optimizer kernel, or of that of some embeddings.
struct Task {
  Instance type;
  std::int64_t blocks = 1;
  int shared_bytes = 0;
  /// Tasks start in ascending order of this number.
  int order = -1;
  /// It only reads a gradient that is already in the array of gradients.
  bool is_stored = false;
};

/// The task that adds up the blocks' partial gradients of a chain's tensor, and the sink that writes them.
std::pair<Task, Instance> summed_gradient(ProgramWriter& writer, int tensor, int width, int blocks);
Task summed_gradient_from(const ProgramWriter& writer, int tensor, const Place& partials, int count);
Task stored_gradient(const ProgramWriter& writer, int tensor);

/// The operands of an affine layer's weight gradient.
struct GradientOperands {
  Place x;
  Place dy;
  TaskRows rows;
  /// `x` and `dy` are complete before the preceding kernel starts, so the task need not wait for that kernel.
  bool early = false;
};

Task product_gradient(const ProgramWriter& writer, const Layer& layer, const GradientOperands& operands);

/// The task that records the loss, and the place where each of `warps` leaves its part.
std::pair<Task, Place> loss_total(ProgramWriter& writer, std::int64_t warps);

/// Writes a kernel that runs the tasks side by side. They follow any arguments that `skeleton` has.
void write_tasks(ProgramWriter& writer, const std::string& name, Instance skeleton, const std::vector<Task>& tasks);

/// Writes a kernel that updates the weights that these tasks cover.
void write_update(ProgramWriter& writer, const std::vector<Task>& tasks);

/// Writes the step's last kernels: the update, and before it those that clip and orthogonalize. Ranks add up their
/// gradients first.
void write_step_end(ProgramWriter& writer, std::vector<Task> tasks, const Task& loss);

}  // namespace lamina
