#pragma once

// Wide loads and stores that convert to and from Real, and ordering between kernels.

#include "plan/padding.h"

namespace lamina {

struct Bf16 {
  unsigned short bits;
};

template <class A, class B> inline constexpr bool is_same = false;
template <class A> inline constexpr bool is_same<A, A> = true;

/// Stands for a buffer or a tensor that a stage does not have.
struct None {};
template <class T> inline constexpr bool exists = !is_same<T, None>;

template <class... T> struct List {};

LAMINA_INLINE constexpr int ceil_div(Index a, Index b) { return static_cast<int>((a + b - 1) / b); }

LAMINA_INLINE constexpr int smaller(int a, int b) { return a < b ? a : b; }

template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack { T items[N]; };

LAMINA_INLINE unsigned round_pair(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

LAMINA_INLINE Real widen(Real value) { return value; }
LAMINA_INLINE Real widen(Bf16 value) { return __uint_as_float(unsigned{value.bits} << 16); }

LAMINA_INLINE void narrow(Real* target, Real value) { *target = value; }
LAMINA_INLINE void narrow(Bf16* target, Real value) {
  target->bits = static_cast<unsigned short>(round_pair(value, 0));
}

template <int N> LAMINA_INLINE void widen_pairs(const unsigned* pairs, Real* values) {
#pragma unroll
  for (int i = 0; i < N / 2; ++i) {
    values[2 * i] = __uint_as_float(pairs[i] << 16);
    values[2 * i + 1] = __uint_as_float(pairs[i] & 0xFFFF0000);
  }
}

/// N neighbours, from an address that is aligned to all of them.
template <int N, class T> LAMINA_INLINE void load(const T* source, Real* values) {
  if constexpr (is_same<T, Bf16>) {
    const auto pairs = *reinterpret_cast<const Pack<unsigned, N / 2>*>(source);
    widen_pairs<N>(pairs.items, values);
  } else {
    const auto pack = *reinterpret_cast<const Pack<T, N>*>(source);
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = pack.items[i];
  }
}

template <int N, class T> LAMINA_INLINE void store(T* target, const Real* values) {
  if constexpr (is_same<T, Bf16>) {
    Pack<unsigned, N / 2> pairs;
#pragma unroll
    for (int i = 0; i < N / 2; ++i) pairs.items[i] = round_pair(values[2 * i], values[2 * i + 1]);
    *reinterpret_cast<Pack<unsigned, N / 2>*>(target) = pairs;
  } else {
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack.items[i] = values[i];
    *reinterpret_cast<Pack<T, N>*>(target) = pack;
  }
}

/// The first `count` of N neighbours, and zeros for the rest. If they are `Whole`, all N are there and aligned.
template <int N, bool Whole, class T> LAMINA_INLINE void load_some(const T* source, int count, Real* values) {
  if constexpr (Whole) return load<N>(source, values);
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = i < count ? widen(source[i]) : 0;
}

template <int N, bool Whole, class T> LAMINA_INLINE void store_some(T* target, int count, const Real* values) {
  if constexpr (Whole) return store<N>(target, values);
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (i < count) narrow(target + i, values[i]);
  }
}

LAMINA_INLINE void copy16(void* target, const void* source) {
  *static_cast<uint4*>(target) = *static_cast<const uint4*>(source);
}

LAMINA_INLINE unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// Starts a copy of 16 bytes to shared memory, or of zeros where the source is not `valid`.
LAMINA_INLINE void copy16_async(void* target, const void* source, bool valid = true) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(target)), "l"(source),
               "r"(valid ? 16 : 0)
               : "memory");
#else
  *static_cast<uint4*>(target) = valid ? *static_cast<const uint4*>(source) : uint4{};
#endif
}

/// Where a bf16 matrix without gaps between its rows keeps the eight values from `column` on, so that eight rows of
/// one column lie in different banks. Gaps would do that too, but make each asynchronous copy twice the work.
LAMINA_INLINE int swizzled(unsigned row, unsigned column, unsigned width) {
  return row * width + (column ^ (width >= 64 ? row % 8 : row * width / 64 % (width / 8)) * 8);
}

LAMINA_INLINE void end_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all of this thread's copies except its latest `Pending` groups.
template <int Pending> LAMINA_INLINE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

LAMINA_INLINE void prefetch(const void* address) { asm volatile("prefetch.global.L1 [%0];" ::"l"(address)); }

/// From sm_90 a kernel may start while the one before it still runs (programmatic dependent launch). It must call this
/// before it touches what that one reads or writes. The next kernel may start only after this call, so the one before
/// last has always ended.
LAMINA_INLINE void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  if constexpr (job::overlaps_launches) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
  }
#endif
}

/// A barrier for the block's first `Threads` threads.
template <int Threads> LAMINA_INLINE void sync_first() { asm volatile("bar.sync 1, %0;" ::"n"(Threads) : "memory"); }

LAMINA_INLINE Real warp_sum(Real value) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

/// Each task has some of the grid's blocks. Calls `run` with a null pointer to this block's task, and its number
/// in that.
template <class... Tasks, class Run> LAMINA_INLINE void run_own_task(Run run) {
  int block = blockIdx.x;
  const auto offer = [&]<class Task>(Task* task) {
    if (block >= 0 && block < Task::blocks) run(task, block);
    block -= Task::blocks;
  };
  (offer(static_cast<Tasks*>(nullptr)), ...);
}

extern __shared__ __align__(16) char shared_memory[];

/// Every thread gets the sum. Uses the start of shared memory.
LAMINA_INLINE Real block_sum(Real value) {
  Real* sums = reinterpret_cast<Real*>(shared_memory);
  value = warp_sum(value);
  __syncthreads();
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
  __syncthreads();
  return warp_sum(threadIdx.x % 32 < blockDim.x / 32 ? sums[threadIdx.x % 32] : 0);
}

}  // namespace lamina
