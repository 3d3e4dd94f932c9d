#pragma once

#include <functional>

#include "../engine/fixture.h"
#include "dice.h"

namespace lamina::test {

/// The greatest sizes to draw.
struct Limits {
  int width = 40;
  int batch = 40;
  int layers = 6;
  bool general_layers = true;
  /// Added to the few that are drawn.
  int more_trials = 0;
};

/// A random job, and what its plain form gives: unfused, on the CPU, in fp64.
struct RandomJob {
  Case job;
  Outcome reference;

  /// How far a device's steps end from the reference, as a multiple of what the precision allows.
  double error_on(Device& device) const { return error_of(steps_on(device, job)); }
  double error_of(const Outcome& outcome) const;

  static Outcome steps_on(Device& device, const Case& job, double nudge = 0);
};

/// Draws until a job is valid, is `wanted`, and magnifies rounding so little that a comparison cannot fail by chance.
/// The last is judged on unfused runs alone.
RandomJob draw_job(int number, Precision precision, const Limits& limits = {},
                   const std::function<bool(const Case&)>& wanted = {});

}  // namespace lamina::test
