#pragma once

#include <memory>
#include <span>
#include <string>

#include "engine/engine.h"

namespace lamina {

std::unique_ptr<Device> open_cpu();

/// Repeats some steps of one trial on the CPU, unfused, from the given state, and says where the first value that is
/// not finite arises: "the output of layer '2' (Linear)". Empty where every value stays finite.
/// `state` holds the trial's `training_slots`.
std::string find_first_fault(const Job& job, int trial, std::shared_ptr<const Samples> train,
                             std::span<const Weights> state, std::int64_t first_step, std::span<const Rates> rates);

}  // namespace lamina
