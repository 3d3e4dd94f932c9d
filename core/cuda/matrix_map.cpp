#include "cuda/matrix_map.h"

#include <cuda.h>
#include <fmt/core.h>

#include <array>
#include <bit>

#include "base/error.h"
#include "cuda/runtime.h"

namespace lamina {

MatrixMap map_matrix(const LaminaView& view, int trials, int rows) {
  // The driver is not linked, so the runtime finds the function.
  static const auto encode = [] {
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault),
          "find its driver's functions");
    if (function == nullptr) throw RunError("The GPU's driver is too old for tensor copies.");
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  constexpr cuuint64_t value_bytes = 2;
  const auto size = [](std::int64_t count) { return static_cast<cuuint64_t>(count); };
  const bool is_common = view.trial_stride == 0;
  const std::array sizes{size(view.row_stride), size(rows), size(is_common ? 1 : trials)};
  const std::array strides{size(view.row_stride) * value_bytes,
                           size(is_common ? rows * view.row_stride : view.trial_stride) * value_bytes};
  const std::array<cuuint32_t, 3> square{square_side, square_side, 1};
  const std::array<cuuint32_t, 3> steps{1, 1, 1};
  CUtensorMap map;
  const CUresult result =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, sizes.size(), view.data, sizes.data(), strides.data(),
             square.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) {
    throw RunError(fmt::format("The GPU's driver cannot describe a matrix of {} by {}: error {}.", rows,
                               view.row_stride, static_cast<int>(result)));
  }
  return std::bit_cast<MatrixMap>(map);
}

}  // namespace lamina
