#pragma once

// The products of sm_90 (WGMMA), which a warpgroup of four warps starts on operands in shared memory and later waits
// for.

#include "cuda/kernels/mma.cuh"

namespace lamina {

/// The shuffle shows the compiler that the result is the same in all of a warp's threads.
LAMINA_INLINE int own_warpgroup() { return __shfl_sync(~0U, threadIdx.x / 128, 0); }

/// Where a product finds an operand. It has a row for each result, or for each term where it is `ByTerms`.
/// The distances are in bytes, and the layout decides their meaning.
template <bool ByTerms> struct Descriptor {
  static constexpr int by_terms = ByTerms;
  unsigned low;
  unsigned high;

  LAMINA_INLINE Descriptor(unsigned address, unsigned leading_distance, unsigned stride_distance, bool swizzled)
      : low((address & 0x3FFFF) / 16 + (leading_distance / 16 << 16)), high(stride_distance / 16 | swizzled << 30) {}

  /// The same matrix, so many bytes on.
  LAMINA_INLINE Descriptor operator+(unsigned bytes) const {
    Descriptor moved = *this;
    moved.low += bytes / 16;
    return moved;
  }

  LAMINA_INLINE unsigned long long bits() const {
    unsigned long long both;
    asm("mov.b64 %0, {%1, %2};" : "=l"(both) : "r"(low), "r"(high));
    return both;
  }
};

#define LAMINA_PLACES_4 "%0, %1, %2, %3"
#define LAMINA_PLACES_8 LAMINA_PLACES_4 ", %4, %5, %6, %7"
#define LAMINA_PLACES_16 LAMINA_PLACES_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define LAMINA_PLACES_32 \
  LAMINA_PLACES_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define LAMINA_PLACES_64                                                                                           \
  LAMINA_PLACES_32                                                                                                 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53" \
  ", %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define LAMINA_SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define LAMINA_SUMS_8(i) LAMINA_SUMS_4(i), LAMINA_SUMS_4(i + 4)
#define LAMINA_SUMS_16(i) LAMINA_SUMS_8(i), LAMINA_SUMS_8(i + 8)
#define LAMINA_SUMS_32(i) LAMINA_SUMS_16(i), LAMINA_SUMS_16(i + 16)
#define LAMINA_SUMS_64(i) LAMINA_SUMS_32(i), LAMINA_SUMS_32(i + 32)
#define LAMINA_WGMMA(width, count) \
  "wgmma.mma_async.sync.aligned.m64n" #width "k16.f32.bf16.bf16 {" LAMINA_PLACES_##count "}, "
#define LAMINA_PRODUCT(width, count, from_memory, from_registers)                                                   \
  if constexpr (Width == width && is_same<Left, Operand16>) {                                                       \
    asm volatile(LAMINA_WGMMA(width, count) from_registers ";"                                                      \
                 : LAMINA_SUMS_##count(0)                                                                           \
                 : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right.bits()), "n"(int{Adds}),       \
                   "n"(Right::by_terms));                                                                           \
  } else if constexpr (Width == width) {                                                                            \
    asm volatile(LAMINA_WGMMA(width, count) from_memory ";"                                                         \
                 : LAMINA_SUMS_##count(0)                                                                           \
                 : "l"(left.bits()), "l"(right.bits()), "n"(int{Adds}), "n"(Left::by_terms), "n"(Right::by_terms)); \
  }

/// Starts to add 16 terms to 64 rows of `Width` sums, a power of two from 8 to 128. Each warp has 16 of the rows, as
/// the Sums16 of one fragment after another. Unless it `Adds`, the sums start from zero.
/// `left` is a Descriptor, or the warp's own Operand16.
template <int Width, bool Adds = true, class Left, class Right>
LAMINA_INLINE void start_product(float* sums, Left left, Right right){
    LAMINA_PRODUCT(8, 4, "%4, %5, %6, 1, 1, %7, %8", "{%4, %5, %6, %7}, %8, %9, 1, 1, %10")
        LAMINA_PRODUCT(16, 8, "%8, %9, %10, 1, 1, %11, %12", "{%8, %9, %10, %11}, %12, %13, 1, 1, %14")
            LAMINA_PRODUCT(32, 16, "%16, %17, %18, 1, 1, %19, %20", "{%16, %17, %18, %19}, %20, %21, 1, 1, %22")
                LAMINA_PRODUCT(64, 32, "%32, %33, %34, 1, 1, %35, %36", "{%32, %33, %34, %35}, %36, %37, 1, 1, %38")
                    LAMINA_PRODUCT(128, 64, "%64, %65, %66, 1, 1, %67, %68",
                                   "{%64, %65, %66, %67}, %68, %69, 1, 1, %70")}

/// Comes before a group of products.
LAMINA_INLINE void begin_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
LAMINA_INLINE void end_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits for all but the latest `Pending` groups.
template <int Pending> LAMINA_INLINE void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// The compiler does not know that a product is asynchronous. This keeps it from moving reads and writes of the sums
/// past this point.
template <int Count> LAMINA_INLINE void pin(Array<float, Count>& sums) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

/// A barrier after which the products, too, see what the block has written to shared memory.
LAMINA_INLINE void share_operands() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
}

/// The same for what this warpgroup has written.
LAMINA_INLINE void share_operands_in_warpgroup() {
  asm volatile("fence.proxy.async.shared::cta; bar.sync %0, 128;" ::"r"(2 + threadIdx.x / 128) : "memory");
}

}  // namespace lamina
