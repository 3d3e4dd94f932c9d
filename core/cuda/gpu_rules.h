#pragma once

// Choices that follow from what a GPU reports. They need no CUDA, so they are tested for GPUs that are not at hand.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace lamina {

/// The newest of a compiler's architectures whose code runs on this one: it must have the same major version.
inline std::optional<int> architecture_to_compile_for(int architecture, std::span<const int> supported) {
  std::optional<int> best;
  for (const int offered : supported) {
    if (offered <= architecture && offered / 10 == architecture / 10) best = std::max(best.value_or(0), offered);
  }
  return best;
}

/// A GPU that shares the host's memory counts the page cache as used, although the kernel gives that up on demand.
inline std::int64_t usable_gpu_bytes(std::int64_t reported_free, bool is_integrated, std::int64_t host_available) {
  return is_integrated ? std::max(reported_free, host_available) : reported_free;
}

/// Why NCCL cannot join the ranks' GPUs, as words that follow "since", or null.
inline const char* obstacle_to_nccl(std::span<const std::string> uuids, std::span<const std::string> names) {
  if (std::ranges::any_of(uuids, [&](const std::string& uuid) { return std::ranges::count(uuids, uuid) > 1; }))
    return "some of them share a GPU";
  // The runtime shows a MIG slice only by its name, such as "NVIDIA A100-SXM4-40GB MIG 3g.20gb".
  if (std::ranges::any_of(names, [](const std::string& name) { return name.find(" MIG ") != std::string::npos; }))
    return "NCCL does not support MIG slices";
  return nullptr;
}

}  // namespace lamina
