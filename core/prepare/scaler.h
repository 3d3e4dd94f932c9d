#pragma once

#include <span>

#include "base/value.h"
#include "metrics/summary.h"
#include "prepare/preprocessing.h"

namespace lamina {

/// The full form of `data.normalize` or `data.normalize_target`, checked.
Value resolve_normalizer(const Value& given);

/// Whether the normalizer looks at the values at all.
bool needs_fitting(const Value& normalizer);

/// `values` has no NaN, and may be reordered. Constant values never give a divisor of 0.
Scaler fit_scaler(const Value& normalizer, std::span<double> values);

/// The same from a summary of the values. `some` of them are needed only for quantiles.
Scaler fit_scaler(const Value& normalizer, const Summary& summary, std::span<double> some);

}  // namespace lamina
