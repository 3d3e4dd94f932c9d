#include "cpu/blas.h"

#include <cblas.h>

#include <cstdint>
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

SharedLibrary open_library() {
  // OpenBLAS reads these when it loads. Lamina's own pool does the threading.
  if (const char* kernels = kernels_by_instruction_set()) setenv("OPENBLAS_CORETYPE", kernels, 0);
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
  SharedLibrary library("libopenblas.so.0", LAMINA_OPENBLAS_FOLDER);
  LAMINA_IMPORT(library, openblas_get_corename);
  if (kernels_by_instruction_set() != nullptr && std::string(openblas_get_corename()) == "Prescott") {
    warn(
        "OpenBLAS takes this processor for a Prescott and runs its slowest kernels. Unset OPENBLAS_CORETYPE, or "
        "install a newer OpenBLAS.");
  }
  return library;
}

struct OpenBlas {
  SharedLibrary library = open_library();
  LAMINA_IMPORT(library, cblas_sgemm);
  LAMINA_IMPORT(library, cblas_dgemm);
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

void blas_product(const LaminaProduct& product, float /*type*/) { call<float>(open_blas().cblas_sgemm, product); }
void blas_product(const LaminaProduct& product, double /*type*/) { call<double>(open_blas().cblas_dgemm, product); }

}  // namespace lamina
