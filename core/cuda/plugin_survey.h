#pragma once

#include <cstdint>
#include <vector>

#include "cuda/codegen/program.h"
#include "cuda/compiler.h"

namespace lamina {

/// What a program's general layers will ask for, found by calling their passes with nothing behind the callbacks.
/// So memory can be taken and kernels compiled before a graph is recorded, and code can be checked without a GPU.
struct PluginSurvey {
  PluginSurvey(const Job& job, const Program& program, int architecture);

  std::vector<Compilation> kernels;
  bool multiplies = false;
  /// The most values that the bf16 copies of one product's operands take, for each trial.
  std::int64_t rounded_values = 0;
};

/// The values of a product's operand once it is rounded, with rows that start on 16 bytes.
inline std::int64_t rounded_size(std::int64_t rows, std::int64_t columns) {
  return round_up(rows, 8) * round_up(columns, 8);
}

}  // namespace lamina
