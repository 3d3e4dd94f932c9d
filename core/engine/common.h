#pragma once

// Host-side work that both back ends share.

#include <cstdint>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "plan/plan.h"

namespace lamina {

/// How the steps divide the training rows.
struct Batches {
  Batches(std::int64_t rows, std::int64_t batch_size);
  Batches(const Job& job, const Samples& train) : Batches(train.count, job.batch_size) {}

  std::int64_t epoch(std::int64_t step) const { return step / per_epoch; }
  std::int64_t first_position(std::int64_t step) const { return step % per_epoch * size; }
  int rows(std::int64_t step) const { return step % per_epoch == per_epoch - 1 ? last_size : size; }

  std::int64_t count;
  int size;
  std::int64_t per_epoch;
  int last_size;
};

/// Whether all trials take the same batches.
bool shares_batches(const Job& job);
bool clips(const Job& job);
/// Whether the whole gradient must be stored before any weight is updated, as clipping and orthogonalization need.
bool needs_whole_gradients(const Job& job);

/// Rows for each pass of inference: enough to fill the device, within `budget` values of activations.
int inference_rows(const Job& job, std::int64_t count, int trials, std::int64_t budget);

/// Copies a sample's run of `segment.width` numbers.
template <class S> void read_segment(const Segment& segment, std::int64_t sample, S* values);
template <class S> void read_inputs(const Samples& samples, std::int64_t sample, S* values);

/// A trial's seeded starting weights, before `fit_statistics`.
Weights starting_weights(const Trial& trial);
bool needs_fit(const Model& model);
/// `twin` may be the fitted weights of another trial of the job, whose bins then need not be found again.
void fit_statistics(const Model& model, const Samples& train, Weights& weights, const Weights& twin = {});

/// These convert between unpadded tensors and a trial's flat array.
template <class S> std::vector<S> pack(const TensorLayout& layout, const Weights& weights);
template <class S> Weights unpack(const TensorLayout& layout, std::span<const S> flat);

/// Throws the RunError for a job that does not fit.
void require_memory(const Device& device, std::int64_t bytes);

}  // namespace lamina
