#pragma once

// Making a Layer from a plugin of the embedding kind: its columns, its tensors, and what is fitted to the data.

#include <lamina/abi.h>

#include <span>
#include <vector>

#include "model/model.h"

namespace lamina {

/// Whether the layer passes on the columns that it does not embed. It need not be instantiated yet.
bool keeps_other_columns(Layer layer);

/// Fills in `layer.embedding` and the operands, adds its tensors to the model, and returns its output columns.
std::vector<LaminaColumn> set_up_embedding(Layer& layer, Model& model, const std::vector<LaminaColumn>& input);

bool is_fitted_embedding(const Layer& layer);

/// Fits the edges of bins, and clears each table's first row. `inputs` are training rows of `width` numbers, as the
/// model's first layer takes them.
void fit_embedding(const Layer& layer, std::span<const double> inputs, int width, Weights& weights);
/// The same, with the edges that another trial has `fitted` to those rows.
void fit_embedding_like(const Layer& layer, const Weights& fitted, Weights& weights);

}  // namespace lamina
