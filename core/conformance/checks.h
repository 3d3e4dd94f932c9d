#pragma once

// Each check returns if the plugin passes. Otherwise it throws, with a message that names the fault.

#include <cstdint>
#include <stdexcept>

#include "engine/engine.h"

namespace lamina::conformance {

/// A gradient check tries only some values of a large tensor, this far apart and wrapping around. It is a prime, so
/// that they fall in different rows and columns.
inline constexpr std::int64_t probe_stride = 1'000'003;

/// Thrown by a check that cannot run here.
class Skipped : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// These call the plugin directly, on the CPU.
void check_guard_bands(const Plugin& plugin);
void check_odd_shapes(const Plugin& plugin);
void check_gradients(const Plugin& plugin);
void check_extreme_inputs(const Plugin& plugin);
void check_isolation(const Plugin& plugin);

// These do the same for an optimizer.
void check_unused_weights(const Plugin& plugin, const Registry& registry);
void check_descent(const Plugin& plugin, const Registry& registry);
void check_tiny_gradients(const Plugin& plugin, const Registry& registry);

/// Whether the formula uses `straight_through`, so that its gradient is not that of its value.
bool has_surrogates(const Plugin& plugin);

// These train a small model that holds the plugin.

/// Applies where Lamina computes part of the gradient itself: for an embedding's tensors, and for a formula that takes
/// parts, batch statistics or members.
void check_model_gradients(const Plugin& plugin, const Registry& registry);
void check_fusion(const Plugin& plugin, const Registry& registry);
void check_gpu_compilation(const Plugin& plugin, const Registry& registry);
void check_gpu_against_cpu(const Plugin& plugin, const Registry& registry, Device* gpu);

}  // namespace lamina::conformance
