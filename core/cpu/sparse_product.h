#pragma once

// The first product of a model on sparse inputs, which are never made dense.

#include "cpu/batch.h"

namespace lamina {

/// If the samples are sparse and only a product reads the model's input, takes the room for that out of the plan.
void leave_inputs_sparse(Plan& plan, const Samples& samples);

inline bool has_sparse_inputs(const Plan& plan) { return plan.buffers[plan.stages.front().input].stride == 0; }

/// The first stage of such a plan.
template <class S> void run_sparse_product(const CpuBatch<S>& batch, bool backward);

}  // namespace lamina
