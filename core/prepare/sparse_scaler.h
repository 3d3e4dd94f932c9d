#pragma once

#include "prepare/scaler.h"

namespace lamina {

/// `Normalizer::fit` for a column of `values` and so many `zeros`, in a time that follows the former.
Scaler fit_with_zeros(const Normalizer& normalizer, const Summary& summary, std::span<double> values,
                      std::int64_t zeros);

}  // namespace lamina
