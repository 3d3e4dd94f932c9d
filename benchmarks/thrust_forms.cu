#include <thrust/execution_policy.h>
#include <thrust/fill.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/reduce.h>

#include <future>
#include <vector>

#include "thrust_forms.h"

namespace lamina {
namespace {

struct RowOf {
  int columns;
  __host__ __device__ int operator()(int element) const { return element / columns; }
};

/// One element's part of its row's loss.
struct ErrorOf {
  LabelledRows data;
  __host__ __device__ float operator()(int element) const {
    const float target = data.labels[element / data.columns] == element % data.columns ? 1 : 0;
    const float error = data.values[element] - target;
    return error * error / data.columns;
  }
};

template <class Function> auto each_element(Function function) {
  return thrust::make_transform_iterator(thrust::counting_iterator<int>(0), function);
}

}  // namespace

void mse_by_atomic_adds(LabelledRows data, float* losses, cudaStream_t stream) {
  const auto policy = thrust::cuda::par_nosync.on(stream);
  thrust::fill_n(policy, losses, data.rows, 0.F);
  thrust::for_each_n(policy, thrust::counting_iterator<int>(0), data.rows * data.columns,
                     [=] __device__(int i) { atomicAdd(losses + i / data.columns, ErrorOf{data}(i)); });
}

void mse_by_key(LabelledRows data, float* losses, cudaStream_t stream) {
  const auto rows = each_element(RowOf{data.columns});
  thrust::reduce_by_key(thrust::cuda::par_nosync.on(stream), rows, rows + data.rows * data.columns,
                        each_element(ErrorOf{data}), thrust::make_discard_iterator(), losses);
}

void mse_by_reductions(LabelledRows data, float* losses, int threads) {
  const auto reduce_rows = [=](int first) {
    for (int row = first; row < data.rows; row += threads) {
      const auto errors = each_element(ErrorOf{data}) + row * data.columns;
      losses[row] = thrust::reduce(thrust::cuda::par.on(cudaStreamPerThread), errors, errors + data.columns, 0.F);
    }
  };
  std::vector<std::future<void>> running;
  for (int thread = 0; thread < threads; ++thread)
    running.push_back(std::async(std::launch::async, reduce_rows, thread));
  for (std::future<void>& thread : running) thread.get();
}

}  // namespace lamina
