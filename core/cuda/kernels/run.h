#pragma once

// The arguments of the generated kernels. The host and NVRTC both compile this file.

#include <lamina/detail/platform.h>

namespace lamina {

/// The first step of the graph that is running. A slot is a step's place in the tables of the current call.
struct Cursor {
  Index step;
  Index slot;
};

struct DeviceSegment {
  const void* values;
  /// Null for a matrix, whose rows are `stride` apart and padded with zeros.
  const Index* starts;
  int width;
  int stride;
};

/// Samples on the device. Inputs have the type of the plan's first buffer; targets and weights are Real.
struct SampleViews {
  /// The inputs where they are one matrix, and otherwise `segments`.
  const void* matrix;
  const DeviceSegment* segments;
  int segment_count;
  int count;
  DeviceSegment targets;
  const int* labels;
  const void* weights;
};

/// Each is [trial][tensor layout], but `state` is [trial][state][tensor layout]. `rounded` holds the matrices as bf16,
/// and `transposed` some of them the other way round. `remainders` is explained in split_weight.h.
struct TensorViews {
  void* weights;
  void* gradients;
  void* state;
  void* rounded;
  void* transposed;
  void* remainders;
};

struct Run {
  char* arena;
  TensorViews tensors;
  /// [trial][option], then the formulas' per-column constants, then a seed for each trial.
  const void* options;
  const void* constants;
  const Seed* seeds;
  SampleViews samples;
  int rows;

  // Training.
  int step_offset;
  int steps;
  /// Where ranks share the batch, the place in it of this rank's row 0, and its rows on all of them.
  int first_batch_row;
  int total_rows;
  /// 1 where all trials take the same batches, and otherwise their number.
  int orders;
  const Cursor* cursor;
  /// [slot][order][row]: the sample. A row past the batch's end holds the complement of a sample that is in it.
  const int* order;
  /// [slot][order][head]: one over the sum of the batch's shares.
  const void* scales;
  /// [slot][trial] StepRule.
  const void* rules;

  /// In training [slot][trial], and at inference [trial][sample][head].
  void* losses;

  // Inference.
  int first_sample;
  /// [trial][sample][output], or null.
  void* predictions;
};

/// The argument of the kernel that fills Run::rules.
struct StepRuleTables {
  /// For each trial: the norm to clip to, the average's decay, and for each group its `lr_scale` and its options.
  const double* settings;
  /// [step][trial] Rates.
  const double* rates;
  void* rules;
  Index first_step;
  int steps;
  int trials;
};

/// A CUtensorMap of a bf16 matrix for each trial, which is copied in squares of `square_side`.
struct alignas(64) MatrixMap {
  Array<Index, 16> opaque;
};
inline constexpr int square_side = 64;

/// The second argument of the kernels that multiply by tensor copies.
struct ProductMaps {
  MatrixMap left;
  MatrixMap right;
  bool left_is_common;
};

}  // namespace lamina
