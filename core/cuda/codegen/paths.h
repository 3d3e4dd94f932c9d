#pragma once

#include <optional>

#include "cuda/codegen/program.h"

namespace lamina {

/// A kernel or a cuBLASLt product for each stage. It runs any model.
Program layered_program(const Job& job, const GpuTraits& gpu, bool training, int batch_rows);

/// One kernel takes each tile of rows through the whole model, and a second updates the weights.
/// Empty where a tile does not fit shared memory.
std::optional<Program> tiled_program(const Job& job, const GpuTraits& gpu, bool training, int rows);

/// Blocks keep the weights and their gradients on the chip. A trial has one block, or with `shares_batch` many.
/// Empty where they do not fit.
std::optional<Program> resident_program(const Job& job, const GpuTraits& gpu, int rows, bool shares_batch);

}  // namespace lamina
