#pragma once

// What a thread knows of its trial and step, and the kinds of place where values live. Generated code defines Real
// and the constants in `job` before this file.

#include "cuda/kernels/memory.cuh"
#include "cuda/kernels/run.h"
#include "engine/portable/streams.h"

namespace lamina {

struct Context {
  const Run& run;
  int trial;
  Index step = 0;
  Index slot = 0;
  Seed seed;
  /// The batch row of this block's row 0.
  int first_row = 0;
  /// A block that works for one member sees only that member's rows, which lie `spread` apart. Any other sees them all.
  int member = 0;
  int spread = 1;
  /// This thread's part of the batch's weighted loss.
  Real loss = 0;
  Array<Real, job::options + 1> options;
  /// The fragments of the places that are Held.
  Array<Array<unsigned, 4>, job::held_fragments + 1> held;

  LAMINA_INLINE explicit Context(const Run& run) : run(run), trial(blockIdx.y), seed(__ldg(run.seeds + trial)) {
    if constexpr (job::training) {
      step = run.cursor->step + run.step_offset;
      slot = run.cursor->slot + run.step_offset;
    }
#pragma unroll
    for (int i = 0; i < job::options; ++i)
      options[i] = __ldg(static_cast<const Real*>(run.options) + trial * job::options + i);
  }

  /// Shares out blocks among the members, and returns this block's number among those of its member.
  template <int Members> LAMINA_INLINE int take_member(unsigned block) {
    member = block % Members;
    spread = Members;
    return block / Members;
  }

  LAMINA_INLINE Index order_index() const { return slot * run.orders + (run.orders > 1 ? trial : 0); }

  /// The index of a row's sample. A row past the batch's end gives the bitwise complement of a real index, so that it
  /// can be recognised and still computes on valid values.
  LAMINA_INLINE int marked_sample(int row) const {
    row += first_row;
    if constexpr (job::training) return __ldg(run.order + order_index() * job::order_stride + row);
    return row < run.rows ? run.first_sample + row : ~run.first_sample;
  }

  /// Noise follows from a row's place in the whole batch, whichever rank has it.
  LAMINA_INLINE int noise_row(int row) const {
    return (first_row + row + (job::has_ranks ? run.first_batch_row : 0)) * spread + member;
  }

  LAMINA_INLINE static int unmark(int sample) { return sample < 0 ? ~sample : sample; }

  LAMINA_INLINE Real loss_scale(int head) const {
    return __ldg(static_cast<const Real*>(run.scales) + order_index() * job::heads + head);
  }

  template <class T> LAMINA_INLINE T* of_trial(void* tensors) const {
    return static_cast<T*>(tensors) + trial * job::tensor_size;
  }
};

/// Rows in the trial's arena, or in the first trial's where all share them. There are `Members` for each row of the
/// batch.
template <class T, Index Offset, int Stride, bool Common = false, int Members = 1> struct InArena {
  using Element = T;
  static constexpr int members = Members;
  static constexpr int stride = Stride;
  LAMINA_INLINE static T* row(const Context& c, int row) {
    return reinterpret_cast<T*>(c.run.arena + (Common ? 0 : c.trial * job::arena_bytes) + Offset) +
           Index{Members > 1 ? (c.first_row + row) * c.spread + c.member : c.first_row + row} * Stride;
  }
};

/// A tile's rows in shared memory. With a stride of 0, one vector for all rows.
template <class T, int Offset, int Stride> struct InShared {
  using Element = T;
  static constexpr int stride = Stride;
  LAMINA_INLINE static T* row(const Context&, int row) {
    return reinterpret_cast<T*>(shared_memory + Offset) + row * Stride;
  }
};

/// A bf16 matrix in shared memory as strips of eight columns, `Distance` values apart. A warpgroup product can read it
/// either way round.
template <int Offset, int Distance> struct InStrips {
  using Element = Bf16;
  static constexpr int distance = Distance;

  struct Row {
    Bf16* first;
    LAMINA_INLINE Bf16* operator+(unsigned column) const { return first + column / 8 * Distance + column % 8; }
  };
  LAMINA_INLINE static Row row(const Context&, int row) {
    return {reinterpret_cast<Bf16*>(shared_memory + Offset) + row * 8};
  }
};

/// A bf16 matrix whose fragments stay in the registers of the warps that computed them, from `First` on in
/// Context::held. It is also stored in `Place`, unless that is None.
template <int First, class Place> struct Held : Place { static constexpr int first_fragment = First; };

template <class Place> inline constexpr bool is_in_strips = requires { Place::distance; };
template <class Place> inline constexpr bool is_held = requires { Place::first_fragment; };

template <class T, void* TensorViews::*Array, Index Offset, int Stride, Index MemberStride = 0> struct InTensors {
  using Element = T;
  static constexpr int stride = Stride;
  LAMINA_INLINE static T* row(const Context& c, int row) {
    return c.of_trial<T>(c.run.tensors.*Array) + Offset + c.member * MemberStride + Index{row} * Stride;
  }
};

/// Part `Number` of rows that are cut into `Parts`. Only a RowSite reads and writes one.
template <class Place, int Number, int Parts> struct PartOf {
  using Whole = Place;
  static constexpr int part = Number;
  static constexpr int parts = Parts;
};

template <class Place> inline constexpr bool is_part = requires { Place::part; };

/// The rows that a task works on: at most `Most`, or with `Exact` always as many. Otherwise it has `Repeats` for each
/// row of the batch.
template <int Most, bool Exact, int Repeats> struct TaskRows {
  static constexpr int most = Most;
  LAMINA_INLINE static int count(const Context& c) { return Exact ? Most : c.run.rows * Repeats; }
};

template <Index Offset> struct InConstants {
  LAMINA_INLINE static const Real* row(const Context& c, int) {
    return static_cast<const Real*>(c.run.constants) + Offset;
  }
};

/// Starts to copy Rows by Columns of a bf16 matrix with `rows` rows to shared memory, swizzled. Whatever
/// lies outside the matrix becomes zero.
template <class Source, int Rows, int Columns, int Threads>
LAMINA_INLINE void stage_window(const Context& c, Bf16* target, int first_row, int first_column, int rows) {
  constexpr int pieces = Columns / 8;
  const int column = threadIdx.x % pieces * 8;
#pragma unroll
  for (int pass = 0; pass < Rows; pass += Threads / pieces) {
    const int row = pass + threadIdx.x / pieces;
    const bool valid = first_row + row < rows && first_column + column < Source::stride;
    if (Rows % (Threads / pieces) != 0 && row >= Rows) break;
    copy16_async(target + swizzled(row, column, Columns),
                 Source::row(c, valid ? first_row + row : 0) + (valid ? first_column + column : 0), valid);
  }
}

// The code for windows of a series is left out where possible. It costs time even when it is skipped, because its loads
// share the hardware's scoreboard counters with the other loads.
#ifdef LAMINA_PLAIN_SAMPLES
inline constexpr bool may_have_windows = false;
#else
inline constexpr bool may_have_windows = true;
#endif

LAMINA_INLINE bool is_matrix(const DeviceSegment& segment) { return !may_have_windows || segment.starts == nullptr; }

template <class T> LAMINA_INLINE const T* segment_row(const DeviceSegment& segment, int sample) {
  return static_cast<const T*>(segment.values) +
         (is_matrix(segment) ? Index{sample} * segment.stride : __ldg(segment.starts + sample));
}

LAMINA_INLINE Real gather_one(const SampleViews& samples, int sample, int column) {
  if (!may_have_windows || samples.matrix != nullptr)
    return __ldg(static_cast<const Real*>(samples.matrix) + Index{sample} * padded(job::inputs) + column);
  const DeviceSegment* segment = samples.segments;
  for (; column >= segment->width; ++segment) column -= segment->width;
  return segment_row<Real>(*segment, sample)[column];
}

/// The 16 bytes of a sample's input from `column` on.
template <class T> LAMINA_INLINE uint4 gather16(const SampleViews& samples, int sample, int column) {
  constexpr int count = 16 / sizeof(T);
  if (!may_have_windows || samples.matrix != nullptr) {
    return __ldg(reinterpret_cast<const uint4*>(static_cast<const T*>(samples.matrix) +
                                                Index{sample} * padded(job::inputs) + column));
  }
  Pack<T, count> pack{};
#pragma unroll 1
  for (int s = 0; s < samples.segment_count; ++s) {
    const DeviceSegment segment = samples.segments[s];
    if (column + count > 0 && column < segment.width) {
      const T* values = segment_row<T>(segment, sample);
#pragma unroll
      for (int i = 0; i < count; ++i) {
        if (column + i >= 0 && column + i < segment.width) pack.items[i] = values[column + i];
      }
    }
    column -= segment.width;
  }
  uint4 bytes;
  memcpy(&bytes, &pack, sizeof bytes);
  return bytes;
}

}  // namespace lamina
