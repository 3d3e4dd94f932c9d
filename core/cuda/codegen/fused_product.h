#pragma once

#include <optional>

#include "cuda/codegen/program.h"

namespace lamina {

/// The product of [rows, terms] and [terms, columns], for each trial. Throughout the back end, `terms` is a GEMM's
/// inner dimension, K.
struct ProductSize {
  int trials = 1;
  int rows = 0;
  int columns = 0;
  int terms = 0;
};

/// The tiling of a FusedProduct.
struct ProductShape {
  int height = 0;
  int width = 0;
  int depth = 0;
  int stages = 0;
  int blocks = 0;
  int shared_bytes = 0;
};

/// The quickest tiling, or nothing where cuBLASLt would be quicker still.
std::optional<ProductShape> choose_product_shape(const GpuTraits& gpu, const ProductSize& size);

}  // namespace lamina
