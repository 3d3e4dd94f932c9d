#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace lamina {

struct Scalar {
  std::string_view tag;
  double value;
};

/// The record that opens a TensorBoard event file.
std::string tensorboard_header();

/// A record of the scalars of one step.
std::string tensorboard_event(std::int64_t step, std::span<const Scalar> scalars);

}  // namespace lamina
