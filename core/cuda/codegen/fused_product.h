#pragma once

#include <optional>

#include "cuda/codegen/program.h"

namespace lamina {

/// The tiling of a FusedProduct.
struct ProductShape {
  int height = 0;
  int width = 0;
  int depth = 0;
  int stages = 0;
  int blocks = 0;
  int shared_bytes = 0;
};

/// The quickest tiling of [rows, terms] by [terms, columns], or nothing where cuBLASLt would be quicker still.
std::optional<ProductShape> choose_product_shape(const GpuTraits& gpu, int trials, int rows, int columns, int terms);

}  // namespace lamina
