#pragma once

#include <cstdint>

#include "sweep/settings.h"

namespace lamina {

/// Halving cuts the trials to a third twice: after a ninth of their epochs, and after a third. The training before,
/// between and after those cuts makes three rungs. A sweep without halving has one rung.
inline constexpr std::int64_t halving_factor = 3;
inline constexpr std::int64_t halving_rungs = 3;

inline std::int64_t rung_count(const SweepSettings& settings) { return settings.halving ? halving_rungs : 1; }

inline std::int64_t after_cut(std::int64_t count) { return (count + halving_factor - 1) / halving_factor; }

inline std::int64_t last_epoch_of(std::int64_t rung, std::int64_t epochs, const SweepSettings& settings) {
  while (++rung < rung_count(settings)) epochs = after_cut(epochs);
  return epochs;
}

}  // namespace lamina
