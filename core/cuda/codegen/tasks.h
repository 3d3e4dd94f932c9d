#pragma once

// Writes the kernels that end a step. Each is a list of tasks, and each task has its own blocks.

#include <utility>

#include "cuda/codegen/program_writer.h"

namespace lamina {

/// A part of the optimizer kernel.
struct Task {
  Instance type;
  std::int64_t blocks = 1;
  int shared_bytes = 0;
  /// Tasks start in this order.
  int rank = -1;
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
  /// They have at most this many rows, or exactly as many.
  int rows = 0;
  bool exact = false;
  /// They are complete before the last launch, so the task does not wait for it.
  bool early = false;
};

Task product_gradient(const ProgramWriter& writer, const Layer& layer, const GradientOperands& operands);

/// The task that records the loss, and the place where each of `warps` leaves its part.
std::pair<Task, Place> loss_total(ProgramWriter& writer, std::int64_t warps);

/// Writes a kernel that updates the weights that these tasks cover.
void write_update(ProgramWriter& writer, const std::vector<Task>& tasks);

/// Writes the step's last kernels: the update, or with clipping the three that it takes. Ranks add up their gradients
/// first.
void write_step_end(ProgramWriter& writer, std::vector<Task> tasks, const Task& loss);

}  // namespace lamina
