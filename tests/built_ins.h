#pragma once

// The built-in plugins and the CPU, each opened once in a process. The fuzzer uses these too, so this needs no gtest.

#include "cpu/cpu_device.h"
#include "registry/registry.h"

namespace lamina::test {

inline const Registry& registry() {
  static const Registry built_in;
  return built_in;
}

inline Device& cpu() {
  static const auto device = open_cpu();
  return *device;
}

}  // namespace lamina::test
