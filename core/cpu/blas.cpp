#include "cpu/blas.h"

#include <cblas.h>

#include <cstdlib>
#include <string>

#include "base/log.h"
#include "base/shared_library.h"

namespace lamina {
namespace {

/// OpenBLAS takes a processor that is newer than itself for a Prescott, and then runs its slowest kernels.
const char* kernels_by_instruction_set() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) return "SkylakeX";
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return "Haswell";
#endif
  return nullptr;
}

struct OpenBlas {
  decltype(&cblas_sgemm) sgemm;
  decltype(&cblas_dgemm) dgemm;

  OpenBlas() {
    // OpenBLAS reads these when it loads. Lamina's own pool does the threading.
    const char* kernels = kernels_by_instruction_set();
    if (kernels != nullptr) setenv("OPENBLAS_CORETYPE", kernels, 0);
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    const SharedLibrary library("libopenblas.so.0", LAMINA_OPENBLAS_FOLDER);
    sgemm = LAMINA_SYMBOL(library, cblas_sgemm);
    dgemm = LAMINA_SYMBOL(library, cblas_dgemm);
    if (kernels != nullptr && std::string(LAMINA_SYMBOL(library, openblas_get_corename)()) == "Prescott") {
      warn(
          "OpenBLAS takes this processor for a Prescott and runs its slowest kernels. Unset OPENBLAS_CORETYPE, or "
          "install a newer OpenBLAS.");
    }
  }
};

const OpenBlas& open_blas() {
  static const OpenBlas blas;
  return blas;
}

template <class S, class Gemm> void call(Gemm gemm, const LaminaProduct& p) {
  const auto size = [](std::int64_t value) { return static_cast<blasint>(value); };
  gemm(CblasRowMajor, p.transpose_a != 0 ? CblasTrans : CblasNoTrans, p.transpose_b != 0 ? CblasTrans : CblasNoTrans,
       size(p.m), size(p.n), size(p.k), 1, static_cast<const S*>(p.a.data), size(p.a.row_stride),
       static_cast<const S*>(p.b.data), size(p.b.row_stride), 0, static_cast<S*>(p.c.data), size(p.c.row_stride));
}

}  // namespace

void blas_product(const LaminaProduct& product, float /*type*/) { call<float>(open_blas().sgemm, product); }
void blas_product(const LaminaProduct& product, double /*type*/) { call<double>(open_blas().dgemm, product); }

}  // namespace lamina
