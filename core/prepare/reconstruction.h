#pragma once

// `data.task: reconstruction`: a regression of a table without target columns, whose targets are its encoded inputs.

#include "prepare/data_kind.h"

namespace lamina {

std::shared_ptr<const DataKind> reconstruction_kind();
inline bool reconstructs(const Preprocessing& preprocessing) { return preprocessing.kind == reconstruction_kind(); }

inline constexpr const char* reconstruction_source = "reconstruction";

/// Sets a target for each input of the features. Its mean is still 0.
void name_input_targets(Preprocessing& fitted);
void set_target_means(Preprocessing& fitted, const Part& train);

/// Makes the inputs, which are one plain matrix, the targets too. Returns them as `Part::truth`.
std::vector<double> target_inputs(Samples& samples);

}  // namespace lamina
