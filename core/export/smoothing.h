#pragma once

#include <span>

#include "export/tensor.h"
#include "series/window.h"

namespace lamina {

/// Each row's place from 0, for a float64 matrix of one column.
Tensor row_numbers(Tensor column);

/// The matrix shifted down by `rows`, with zeros shifted in.
Tensor delayed(Tensor matrix, int rows, int columns);

/// `series::Smoothing` over a whole past, which is [rows, 1], and its forecast, which is [horizon, 1].
Tensor trace_smoothing(Tensor past, const Window& window, std::span<const double> preferences);

}  // namespace lamina
