#pragma once

#include <cstdint>
#include <span>

#include "base/options.h"

namespace lamina {

/// What a tensor's starting values are drawn from. A constant is a uniform distribution without spread.
struct Distribution {
  bool is_normal = false;
  /// Uniform: `offset + scale * u` with u in (0, 1). Normal: the mean and the deviation.
  double offset = 0;
  double scale = 0;
};

/// The components that an `init` option takes.
std::span<const ComponentSpec> initializer_specs();

/// `component` is in full form.
Distribution initializer_distribution(const Value& component, std::int64_t fan_in, std::int64_t fan_out);

}  // namespace lamina
