#include "model/trace.h"

#include <numeric>

#include "model/callback.h"
#include "model/instance.h"

namespace lamina {
namespace {

class Tracer {
 public:
  Tracer(const Model& model, const Weights& weights, GraphBuilder& builder)
      : model_(model), weights_(weights), builder_(builder) {}

  int run(int input) {
    inputs_ = {input};
    const std::size_t count = model_.layers.size() - (model_.loss_absorbs_last_layer ? 1 : 0);
    for (std::size_t i = 0; i < count; ++i) inputs_.push_back(trace(model_.layers[i], arguments(model_.layers[i])));
    return trace(model_.loss, {inputs_.back()});
  }

  void add_constant(std::int32_t dtype, const std::int64_t* shape, std::int32_t rank, const double* values,
                    std::int32_t* result) {
    const std::int64_t size = std::accumulate(shape, shape + rank, std::int64_t{1}, std::multiplies<>());
    *result = builder_.constant(dtype == LAMINA_INT64, {shape, shape + rank}, {values, values + size});
  }

  void add_node(const char* op, const std::int32_t* inputs, std::int32_t input_count, const char* const* names,
                const std::int64_t* values, std::int32_t attribute_count, std::int32_t* result) {
    std::vector<std::pair<std::string, std::int64_t>> attributes(attribute_count);
    for (int i = 0; i < attribute_count; ++i) attributes[i] = {names[i], values[i]};
    *result = builder_.node(op, {inputs, inputs + input_count}, attributes);
  }

 private:
  int tensor(int index) { return builder_.constant(false, model_.tensors[index].shape, weights_[index]); }
  int integer(int value) { return builder_.constant(true, {1}, {static_cast<double>(value)}); }

  int operand_value(const Operand& operand, int width) {
    if (operand.kind == Operand::Kind::parameter) return tensor(operand.index);
    if (operand.kind == Operand::Kind::constant) return builder_.constant(false, {width}, operand.values);
    if (operand.kind == Operand::Kind::block_input) return inputs_[operand.index];
    return builder_.node("Slice", {inputs_.front(), integer(operand.index), integer(operand.index + width), integer(1)},
                         {});
  }

  std::vector<int> arguments(const Layer& layer) {
    std::vector<int> values{inputs_.back()};
    if (layer.plugin.abi->kind == LAMINA_KIND_GENERAL) {
      for (const int index : layer.tensors) values.push_back(tensor(index));
    }
    for (const Operand& operand : layer.operands) values.push_back(operand_value(operand, layer.input_width));
    return values;
  }

  int trace(const Layer& layer, const std::vector<int>& values) {
    if (layer.plugin.abi->trace == nullptr)
      refuse(layer, "Its plugin has no `trace` method, so it cannot be exported to ONNX.");
    const LaminaGraph graph{LAMINA_SIZE_THROUGH(LaminaGraph, node), this, callback<&Tracer::add_constant>,
                            callback<&Tracer::add_node>};
    int result = 0;
    const LaminaStatus failure =
        layer.plugin.abi->trace(layer.instance.get(), &graph, values.data(), static_cast<int>(values.size()), &result);
    if (failure != nullptr) refuse(layer, failure);
    return result;
  }

  const Model& model_;
  const Weights& weights_;
  GraphBuilder& builder_;
  /// The input of each layer so far, and then of the next.
  std::vector<int> inputs_;
};

}  // namespace

int trace_model(const Model& model, const Weights& weights, GraphBuilder& builder, int input) {
  return Tracer(model, weights, builder).run(input);
}

}  // namespace lamina
