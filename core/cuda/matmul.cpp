#include "cuda/matmul.h"

#include <cublasLt.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>

#include "base/shared_library.h"

namespace lamina {
namespace {

struct CublasLt {
  SharedLibrary library{fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR), LAMINA_CUDA_FOLDER};
  LAMINA_IMPORT(library, cublasLtCreate);
  LAMINA_IMPORT(library, cublasLtGetStatusString);
  LAMINA_IMPORT(library, cublasLtMatmul);
  LAMINA_IMPORT(library, cublasLtMatmulAlgoGetHeuristic);
  LAMINA_IMPORT(library, cublasLtMatmulDescInit_internal);
  LAMINA_IMPORT(library, cublasLtMatmulDescSetAttribute);
  LAMINA_IMPORT(library, cublasLtMatmulPreferenceInit_internal);
  LAMINA_IMPORT(library, cublasLtMatmulPreferenceSetAttribute);
  LAMINA_IMPORT(library, cublasLtMatrixLayoutInit_internal);
  LAMINA_IMPORT(library, cublasLtMatrixLayoutSetAttribute);
};

const CublasLt& lt() {
  static const CublasLt functions;
  return functions;
}

void check_blas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw RunError(fmt::format("cuBLASLt failed: {}.", lt().cublasLtGetStatusString(status)));
}

/// The handle of the current GPU. It is never destroyed, since that synchronises the whole GPU, and so invalidates any
/// graph that another thread is recording.
cublasLtHandle_t shared_handle() {
  static std::mutex mutex;
  static std::map<int, cublasLtHandle_t> handles;
  int device = 0;
  check(cudaGetDevice(&device), "be selected");
  const std::lock_guard lock(mutex);
  cublasLtHandle_t& handle = handles[device];
  if (handle == nullptr) check_blas(lt().cublasLtCreate(&handle));
  return handle;
}

cudaDataType_t type_of(Element element) {
  return element == Element::f64 ? CUDA_R_64F : element == Element::f32 ? CUDA_R_32F : CUDA_R_16BF;
}

/// A row-major matrix is the column-major one of its transpose.
cublasLtMatrixLayoutOpaque_t layout_of(const LaminaView& view, std::int64_t rows, std::int64_t columns, bool transposed,
                                       Element element, int trials) {
  if (transposed) std::swap(rows, columns);
  cublasLtMatrixLayoutOpaque_t layout;
  check_blas(
      lt().cublasLtMatrixLayoutInit_internal(&layout, sizeof layout, type_of(element), columns, rows, view.row_stride));
  if (trials > 1) {
    check_blas(
        lt().cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &trials, sizeof trials));
    check_blas(lt().cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                                     &view.trial_stride, sizeof view.trial_stride));
  }
  return layout;
}

std::uint32_t alignment_of(const LaminaView& view, Element element) {
  const auto steps = static_cast<std::uintptr_t>((view.row_stride | view.trial_stride) * size_of(element));
  return 1U << std::countr_zero(reinterpret_cast<std::uintptr_t>(view.data) | steps | 16);
}

}  // namespace

Matmul::Matmul(cudaStream_t stream) : stream_(stream), workspace_(workspace_bytes, stream), handle_(shared_handle()) {}

void Matmul::load() { shared_handle(); }

void Matmul::run(const LaminaProduct& p, int trials, Element operands, Element result,
                 const std::optional<Addend>& addend) {
  // cuBLAS is column-major, so it computes c' = b' a'.
  auto b = layout_of(p.b, p.k, p.n, p.transpose_b != 0, operands, trials);
  auto a = layout_of(p.a, p.m, p.k, p.transpose_a != 0, operands, trials);
  auto c = layout_of(p.c, p.m, p.n, false, result, trials);
  const bool is_double = operands == Element::f64;
  cublasLtMatmulDescOpaque_t operation;
  check_blas(lt().cublasLtMatmulDescInit_internal(&operation, sizeof operation,
                                                  is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                                                  is_double ? CUDA_R_64F : CUDA_R_32F));
  for (const auto& [attribute, transposed] :
       {std::pair{CUBLASLT_MATMUL_DESC_TRANSA, p.transpose_b}, {CUBLASLT_MATMUL_DESC_TRANSB, p.transpose_a}}) {
    const cublasOperation_t form = transposed != 0 ? CUBLAS_OP_T : CUBLAS_OP_N;
    check_blas(lt().cublasLtMatmulDescSetAttribute(&operation, attribute, &form, sizeof form));
  }

  cublasLtMatmulPreferenceOpaque_t preference;
  check_blas(lt().cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference));
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    check_blas(lt().cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof value));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  // The other ways of splitting a sum round its parts, or add them in the order in which they finish.
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(p.b, operands));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(p.a, operands));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(p.c, result));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(p.c, result));
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  check_blas(lt().cublasLtMatmulAlgoGetHeuristic(handle_, &operation, &b, &a, &c, &c, &preference, 1, &best, &found));
  if (found == 0) throw RunError(fmt::format("cuBLASLt has no kernel for a product of {} by {} by {}.", p.m, p.k, p.n));

  const auto [alpha, beta, added] = addend.value_or(Addend{1, 0, p.c});
  const std::array<double, 2> doubles{alpha, beta};
  const std::array<float, 2> floats{static_cast<float>(alpha), static_cast<float>(beta)};
  const auto factor = [&](int i) { return is_double ? static_cast<const void*>(&doubles[i]) : &floats[i]; };
  check_blas(lt().cublasLtMatmul(handle_, &operation, factor(0), p.b.data, &b, p.a.data, &a, factor(1), added.data, &c,
                                 p.c.data, &c, &best.algo, workspace_.as(), workspace_bytes, stream_));
}

}  // namespace lamina
