#pragma once

#include "cuda/codegen/program.h"
#include "cuda/device_work.h"
#include "cuda/runtime.h"

namespace lamina {

/// What a job's programs share on the device: each trial's weights, their bf16 copies, its options and its seed.
class DeviceModel {
 public:
  /// `training` says which further copies to keep, and may be null.
  DeviceModel(const Job& job, const Program* training, cudaStream_t stream);

  int trials() const { return trials_; }
  bool is_double() const { return real_ == Element::f64; }
  /// The size of one trial's tensors.
  std::int64_t trial_bytes() const { return layout_.size * size_of(real_); }
  const DeviceMemory& weights() const { return weights_; }

  /// A zeroed array that lies like the weights.
  DeviceMemory like_weights() const { return {trials_ * trial_bytes(), stream_}; }
  Weights read(const DeviceMemory& array, int trial) const;
  void write(const DeviceMemory& array, int trial, const Weights& values) const;

  void draw_starting_weights(const Job& job);
  /// Takes the trained tensors from the last of each trial's `states` in `state`, and the others from `live`.
  void take_average(const DeviceModel& live, const DeviceMemory& state, int states);

  /// After the weights changed without their copies, `refresh_copies` makes those again.
  void mark_copies_stale() { stale_ = true; }
  void refresh_copies();
  /// After training, puts the halves of split matrices together again.
  void join_halves() const;

  /// A Run with the fields that this class owns.
  Run run() const;

 private:
  DeviceMatrix matrix(const DeviceMemory& array, Element element, const TensorPlace& place) const;

  int trials_;
  Element real_;
  TensorLayout layout_;
  std::vector<int> transposed_tensors_;
  std::vector<int> split_tensors_;
  cudaStream_t stream_;
  DeviceMemory weights_;
  DeviceMemory rounded_;
  DeviceMemory transposed_;
  DeviceMemory remainders_;
  DeviceMemory options_;
  DeviceMemory constants_;
  DeviceMemory seeds_;
  bool stale_ = true;
};

}  // namespace lamina
