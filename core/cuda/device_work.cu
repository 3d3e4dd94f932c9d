#include <cuda_bf16.h>
#include <curand_philox4x32_x.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include <cub/block/block_reduce.cuh>

#include "cuda/device_work.h"
#include "cuda/kernels/split_weight.h"
#include "cuda/runtime.h"
#include "engine/portable/streams.h"

namespace lamina {
namespace {

constexpr int sum_threads = 256;

struct CurandPhilox {
  __host__ __device__ RandomBits operator()([[maybe_unused]] RandomBits counter, [[maybe_unused]] Seed seed) const {
    uint4 bits{};
#ifdef __CUDA_ARCH__
    bits = curand_Philox4x32_10({counter[0], counter[1], counter[2], counter[3]},
                                {static_cast<unsigned>(seed), static_cast<unsigned>(seed >> 32)});
#endif
    return {bits.x, bits.y, bits.z, bits.w};
  }
};

/// Hides from the compiler that a value is the same for all elements. It would otherwise write out Thrust's loop for
/// every combination of types and layouts, which takes a minute to compile.
template <class T> __device__ T opaque(T value) {
  auto bits = static_cast<int>(value);
  asm volatile("" : "+r"(bits));
  return static_cast<T>(bits);
}

__device__ Index place_in(const DeviceMatrix& m, Index trial, Index row, Index column) {
  return trial * m.view.trial_stride +
         (opaque(m.transposed) ? column * m.view.row_stride + row : row * m.view.row_stride + column);
}

__device__ double get(const DeviceMatrix& m, Index trial, Index row, Index column) {
  const Index i = place_in(m, trial, row, column);
  const Element element = opaque(m.element);
  if (opaque(m.divide_by > 0)) return static_cast<const unsigned char*>(m.view.data)[i] / m.divide_by;
  if (element == Element::bf16) return __bfloat162float(static_cast<const __nv_bfloat16*>(m.view.data)[i]);
  return element == Element::f64 ? static_cast<const double*>(m.view.data)[i]
                                 : static_cast<const float*>(m.view.data)[i];
}

__device__ void put(const DeviceMatrix& m, Index trial, Index row, Index column, double value) {
  const Index i = place_in(m, trial, row, column);
  const Element element = opaque(m.element);
  if (element == Element::f64) static_cast<double*>(m.view.data)[i] = value;
  if (element == Element::f32) static_cast<float*>(m.view.data)[i] = static_cast<float>(value);
  if (element == Element::bf16)
    static_cast<__nv_bfloat16*>(m.view.data)[i] = __float2bfloat16_rn(static_cast<float>(value));
}

template <class Work> void for_each_index(Index count, cudaStream_t stream, Work work) {
  thrust::for_each_n(thrust::cuda::par_nosync.on(stream), thrust::counting_iterator<Index>(0), count, work);
}

/// A block adds up `term(block, i)` in a fixed order, which Thrust's segmented reductions do not promise.
template <class Term, class Finish> __global__ void sum_kernel(int count, Term term, Finish finish) {
  using Reduce = cub::BlockReduce<double, sum_threads>;
  __shared__ typename Reduce::TempStorage storage;
  double sum = 0;
#pragma unroll 8
  for (int i = threadIdx.x; i < count; i += sum_threads) sum += term(blockIdx.x, i);
  sum = Reduce(storage).Sum(sum);
  if (threadIdx.x == 0) finish(blockIdx.x, sum);
}

template <class Term, class Finish> void sum_each(int sums, int count, cudaStream_t stream, Term term, Finish finish) {
  sum_kernel<<<sums, sum_threads, 0, stream>>>(count, term, finish);
  check(cudaGetLastError(), "launch a kernel");
}

__global__ void advance_kernel(Cursor* cursor, int steps) { *cursor = {cursor->step + steps, cursor->slot + steps}; }

}  // namespace

void convert(const DeviceMatrix& from, const DeviceMatrix& to, int trials, std::int64_t rows, std::int64_t columns,
             cudaStream_t stream, double factor) {
  for_each_index(trials * rows * columns, stream, [=] __device__(Index i) {
    const Index line = i / columns;
    put(to, line / rows, line % rows, i % columns, factor * get(from, line / rows, line % rows, i % columns));
  });
}

void accumulate(const DeviceMatrix& from, const DeviceMatrix& to, int trials, std::int64_t rows, std::int64_t columns,
                cudaStream_t stream) {
  for_each_index(trials * rows * columns, stream, [=] __device__(Index i) {
    const Index trial = i / columns / rows, row = i / columns % rows, column = i % columns;
    put(to, trial, row, column, get(to, trial, row, column) + get(from, trial, row, column));
  });
}

void split_weights(const TensorViews& tensors, const TensorPlace& place, int trials, std::int64_t trial_stride,
                   bool joins, cudaStream_t stream) {
  for_each_index(trials * place.size, stream, [=] __device__(Index i) {
    const Index at = (trials > 1 ? i / place.size * trial_stride + i % place.size : i) + place.offset;
    float& weight = static_cast<float*>(tensors.weights)[at];
    auto& rounded = static_cast<unsigned short*>(tensors.rounded)[at];
    auto& remainder = static_cast<unsigned short*>(tensors.remainders)[at];
    if (joins) {
      weight = join_weight(unsigned{rounded} << 16 | remainder);
    } else {
      rounded = split_weight(weight) >> 16;
      remainder = split_weight(weight) & 0xFFFF;
    }
  });
}

void draw_start(const DeviceMatrix& to, int tensor, const TensorPlace& place, int trials, const Seed* seeds,
                const Distribution* distributions, cudaStream_t stream) {
  const Index columns = place.columns;
  const Index size = place.members * place.rows * columns;
  const Index padded_rows = place.member_size() / place.stride;
  for_each_index(trials * size, stream, [=] __device__(Index i) {
    const Index trial = i / size;
    const Index element = i % size;
    const Distribution start = distributions[trial];
    const RandomBits bits = start_bits<CurandPhilox>(seeds[trial], tensor, element);
    const Index row = element / columns;
    put(to, trial, row / place.rows * padded_rows + row % place.rows, element % columns,
        start_value(bits, element, start.is_normal, start.offset, start.scale));
  });
}

void draw_order(const OrderRequest& request, int* order, cudaStream_t stream) {
  const Index per_epoch = ceil_div(request.samples, request.batch_size);
  for_each_index(Index{request.steps} * request.orders * request.stride, stream, [=] __device__(Index i) {
    const auto batch = static_cast<unsigned>(i / request.stride);
    const auto row = static_cast<int>(i - Index{batch} * request.stride);
    const Index step = request.first_step + batch / request.orders;
    const Index epoch = step / per_epoch;
    const Index first = (step - epoch * per_epoch) * request.batch_size;
    const bool inside = row < request.batch_size && first + row < request.samples;
    auto sample = static_cast<unsigned>(inside ? first + row : first);
    if (request.shuffle)
      sample = Shuffle(CurandPhilox{}, request.seeds[batch % request.orders], epoch, request.samples)(sample);
    sample += request.first_sample;
    order[i] = static_cast<int>(inside ? sample : ~sample);
  });
}

void scale_batches(const int* order, int batches, int stride, const double* shares, const DeviceMatrix& scales,
                   cudaStream_t stream) {
  const auto finish = [=] __device__(Index batch, double sum) { put(scales, 0, batch, 0, sum > 0 ? 1 / sum : 0); };
  if (shares != nullptr) {
    return sum_each(
        batches, stride, stream,
        [=] __device__(Index batch, int row) {
          const int sample = order[batch * stride + row];
          return sample < 0 ? 0 : shares[sample];
        },
        finish);
  }
  // The batch's own rows come first, so a search counts them.
  for_each_index(batches, stream, [=] __device__(Index batch) {
    int low = 0;
    for (int high = stride; low < high;) {
      const int middle = low + (high - low) / 2;
      order[batch * stride + middle] >= 0 ? low = middle + 1 : high = middle;
    }
    finish(batch, low);
  });
}

void divide_by_norm(const DeviceMatrix& from, const DeviceMatrix& to, int trials, std::int64_t count, double least,
                    double* squares, cudaStream_t stream) {
  const auto each = static_cast<int>(ceil_div(count, norm_parts));
  double* parts = squares + trials;
  sum_each(
      trials * norm_parts, each, stream,
      [=] __device__(unsigned part, int i) {
        const Index place = Index{part % norm_parts} * each + i;
        const double value = place < count ? get(from, part / norm_parts, 0, place) : 0;
        return value * value;
      },
      [=] __device__(Index part, double sum) { parts[part] = sum; });
  weighted_sums({{parts, norm_parts, 1}, Element::f64}, trials, norm_parts, nullptr, squares, stream);
  for_each_index(trials * count, stream, [=] __device__(Index i) {
    const Index trial = i / count, place = i - trial * count;
    put(to, trial, 0, place, get(from, trial, 0, place) / fmax(sqrt(squares[trial]), least));
  });
}

void weighted_sums(const DeviceMatrix& values, int trials, int count, const double* weights, double* sums,
                   cudaStream_t stream) {
  sum_each(
      trials, count, stream,
      [=] __device__(Index trial, int i) { return get(values, trial, i, 0) * (weights != nullptr ? weights[i] : 1); },
      [=] __device__(Index trial, double sum) { sums[trial] = sum; });
}

void advance_cursor(Cursor* cursor, int steps, cudaStream_t stream) {
  advance_kernel<<<1, 1, 0, stream>>>(cursor, steps);
  check(cudaGetLastError(), "launch a kernel");
}

}  // namespace lamina
