#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "model/model.h"

namespace lamina {

/// Receives an ONNX graph of opset 17, whose values it numbers.
class GraphBuilder {
 public:
  virtual ~GraphBuilder() = default;

  /// A float32 tensor, or an int64 one.
  virtual int constant(bool is_int64, const std::vector<std::int64_t>& shape, const std::vector<double>& values) = 0;

  /// An operator with one output and integer attributes.
  virtual int node(const std::string& op, const std::vector<int>& inputs,
                   const std::vector<std::pair<std::string, std::int64_t>>& attributes) = 0;
};

/// Adds the model's inference, including the loss's `predict`, from `input` [rows, inputs], and returns its
/// predictions. A layer without a rule for export is named in an InputError.
int trace_model(const Model& model, const Weights& weights, GraphBuilder& builder, int input);

}  // namespace lamina
