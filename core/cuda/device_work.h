#pragma once

// Device work outside the step, by Thrust and cuRAND. nvcc compiles it ahead of time. Nothing here waits.

#include <cuda_runtime_api.h>
#include <lamina/abi.h>

#include "cuda/kernels/run.h"
#include "model/initializer.h"
#include "plan/plan.h"

namespace lamina {

/// Numbers in device memory, as [trial, row, column].
struct DeviceMatrix {
  LaminaView view;
  Element element;
  /// Where it is positive, the numbers are bytes that stand for `byte / divide_by`.
  double divide_by = 0;
  bool transposed = false;
};

void convert(const DeviceMatrix& from, const DeviceMatrix& to, int trials, std::int64_t rows, std::int64_t columns,
             cudaStream_t stream, double factor = 1);

/// As `convert`, but adds to what `to` holds.
void accumulate(const DeviceMatrix& from, const DeviceMatrix& to, int trials, std::int64_t rows, std::int64_t columns,
                cudaStream_t stream);

/// Splits a tensor's fp32 weights into their two halves, or with `joins` puts them together again. The trials lie
/// `trial_stride` apart.
void split_weights(const TensorViews& tensors, const TensorPlace& place, int trials, std::int64_t trial_stride,
                   bool joins, cudaStream_t stream);

/// Fills tensor number `tensor` of each trial from that trial's seed and distribution.
void draw_start(const DeviceMatrix& to, int tensor, const TensorPlace& place, int trials, const Seed* seeds,
                const Distribution* distributions, cudaStream_t stream);

struct OrderRequest {
  std::int64_t first_step;
  int steps;
  int orders;
  int stride;
  int samples;
  int batch_size;
  bool shuffle;
  const Seed* seeds;
  /// This is added to each sample's index.
  int first_sample;
};

/// Fills Run::order.
void draw_order(const OrderRequest& request, int* order, cudaStream_t stream);

/// Fills one head's column of Run::scales for `batches` rows of the order. `shares` has one for each sample, or is null
/// where all are 1.
void scale_batches(const int* order, int batches, int stride, const double* shares, const DeviceMatrix& scales,
                   cudaStream_t stream);

/// `divide_by_norm` adds up each trial's squares in so many parts.
inline constexpr int norm_parts = 64;

/// Divides each trial's one row of `count` values by its norm, or by `least` if that is larger. `squares` has room for
/// the parts and their sum in each trial.
void divide_by_norm(const DeviceMatrix& from, const DeviceMatrix& to, int trials, std::int64_t count, double least,
                    double* squares, cudaStream_t stream);

/// sums[trial] = the sum of the `count` values in that trial's one column, each times its weight, if there are weights.
void weighted_sums(const DeviceMatrix& values, int trials, int count, const double* weights, double* sums,
                   cudaStream_t stream);

void advance_cursor(Cursor* cursor, int steps, cudaStream_t stream);

}  // namespace lamina
