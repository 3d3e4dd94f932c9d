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
    outputs_ = {input};
    for (int i = 0; i < std::ssize(model_.layers); ++i) {
      const Layer& layer = model_.layers[i];
      outputs_.push_back(!model_.runs(i)       ? -1
                         : !layer.runs.empty() ? side_by_side(layer.runs)
                         : layer.embedding     ? embed(layer, *layer.embedding)
                                               : trace(layer, arguments(layer)));
    }
    std::vector<int> each;
    for (const Head& head : model_.heads) {
      if (head.first_output >= 0) each.push_back(mean_over_members(head.loss, predictions(head.loss)));
    }
    return each.size() == 1 ? each.front() : builder_.node("Concat", each, {{"axis", 1}});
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
  int output_of(int layer) const { return outputs_[layer + 1]; }
  int tensor(int index) { return builder_.constant(false, model_.tensors[index].shape, weights_[index]); }
  template <class Whole = std::int64_t> int integers(const std::vector<Whole>& values) {
    return builder_.constant(true, {std::ssize(values)}, {values.begin(), values.end()});
  }
  int node(const char* op, const std::vector<int>& inputs) { return builder_.node(op, inputs, {}); }
  int reshaped(int x, const std::vector<std::int64_t>& shape) { return node("Reshape", {x, integers(shape)}); }
  int picked(int x, const std::vector<int>& columns) {
    return builder_.node("Gather", {x, integers(columns)}, {{"axis", 1}});
  }
  int sliced(int x, int first, int count) {
    return node("Slice", {x, integers({first}), integers({first + count}), integers({1})});
  }

  int side_by_side(const std::vector<ColumnRun>& runs) {
    std::vector<int> parts;
    parts.reserve(runs.size());
    for (const auto& [source, first, count] : runs) parts.push_back(sliced(output_of(source), first, count));
    return builder_.node("Concat", parts, {{"axis", 1}});
  }

  /// [rows, width] becomes [rows * members, width].
  int repeated(int x, int width, int members) {
    if (members == 1) return x;
    return reshaped(node("Expand", {reshaped(x, {-1, 1, width}), integers({1, members, 1})}), {-1, width});
  }

  /// A loss with several outputs for each target orders its columns by output. Predictions are ordered by target.
  int predictions(const Layer& loss) {
    const int y = output_of(loss.source);
    if (loss.parts() == 1) return trace(loss, {y});
    std::vector<int> order(loss.input_width);
    for (int i = 0; i < loss.input_width; ++i) order[i] = i % loss.parts() * loss.output_width + i / loss.parts();
    return picked(trace(loss, with_operands(loss, sliced(y, 0, loss.output_width), y)), order);
  }

  int mean_over_members(const Layer& loss, int y) {
    const int members = loss.members;
    if (members == 1) return y;
    const int sum =
        builder_.node("ReduceSum", {reshaped(y, {-1, members, loss.input_width}), integers({1})}, {{"keepdims", 0}});
    return node("Div", {sum, builder_.constant(false, {}, {static_cast<double>(members)})});
  }

  /// `x` is the layer's input, with a row for each member.
  int operand_value(const Layer& layer, const Operand& operand, int x) {
    const int width = layer.output_width;
    switch (operand.kind) {
      case Operand::Kind::constant:
        return builder_.constant(false, {std::ssize(operand.values)}, operand.values);
      case Operand::Kind::layer_output:
        return output_of(operand.index);
      case Operand::Kind::model_input:
        return repeated(sliced(output_of(input_layer), operand.index, width), width, layer.members);
      case Operand::Kind::part:
        return sliced(x, operand.index * width, width);
      case Operand::Kind::bin_start:
      case Operand::Kind::bin_end:
        return sliced(tensor(operand.index), operand.kind == Operand::Kind::bin_end ? 1 : 0,
                      layer.embedding.value().terms);
      case Operand::Kind::table_rows:
        return table_rows(layer.embedding.value());
      default:
        if (!model_.tensors[operand.index].per_member) return tensor(operand.index);
        const int shape = node("Shape", {reshaped(sliced(x, 0, width), {-1, layer.members, width})});
        return reshaped(node("Expand", {tensor(operand.index), shape}), {-1, width});
    }
  }

  std::vector<int> with_operands(const Layer& layer, int first, int x) {
    std::vector<int> values{first};
    for (const Operand& operand : layer.operands) values.push_back(operand_value(layer, operand, x));
    return values;
  }

  std::vector<int> arguments(const Layer& layer) {
    const int x = repeated(output_of(layer.source), layer.input_width, layer.repeats_rows() ? layer.members : 1);
    std::vector<int> values = with_operands(layer, layer.parts() > 1 ? sliced(x, 0, layer.output_width) : x, x);
    if (layer.plugin.abi->kind == LAMINA_KIND_GENERAL) {
      for (const int index : layer.tensors) values.push_back(tensor(index));
    }
    return values;
  }

  int table_rows(const Embedding& embedding, int less = 0) {
    std::vector<double> rows(embedding.columns.size());
    for (std::size_t i = 0; i < rows.size(); ++i)
      rows[i] = static_cast<double>(embedding.table_starts[i + 1] - embedding.table_starts[i] - less);
    return builder_.constant(false, {std::ssize(rows)}, rows);
  }

  int embed(const Layer& layer, const Embedding& embedding) {
    const int x = output_of(layer.source);
    if (embedding.is_idle()) return x;
    const auto formula = [&](int first) { return trace(layer, with_operands(layer, first, x)); };
    const int weight = tensor(layer.tensors[Embedding::weight]);
    if (embedding.form == Embedding::Form::projections)
      return formula(builder_.node("Gemm", {x, weight}, {{"transB", 1}}));
    const std::int64_t count = std::ssize(embedding.columns);
    const int chosen = picked(x, embedding.columns);
    int embedded = 0;
    if (embedding.form == Embedding::Form::categories) {
      constexpr int onnx_int64 = 7;
      const int at_least_zero = node("Relu", {formula(chosen)});
      const int own_rows =
          builder_.node("Cast", {node("Min", {at_least_zero, table_rows(embedding, 1)})}, {{"to", onnx_int64}});
      const int rows =
          node("Add", {own_rows, integers({embedding.table_starts.begin(), embedding.table_starts.end() - 1})});
      embedded = reshaped(node("Gather", {weight, rows}), {-1, count * embedding.width});
    } else {
      const int codes = formula(node("Expand", {reshaped(chosen, {-1, count, 1}), integers({1, 1, embedding.terms})}));
      const int mixed = node("MatMul", {weight, node("Unsqueeze", {codes, integers({-1})})});
      const int z =
          node("Add", {reshaped(mixed, {-1, count * embedding.width}), tensor(layer.tensors[Embedding::bias])});
      embedded = trace(layer, {z}, &LaminaPlugin::trace_activation);
    }
    if (embedding.others.empty()) return embedded;
    return builder_.node("Concat", {embedded, picked(x, embedding.others)}, {{"axis", 1}});
  }

  int trace(const Layer& layer, const std::vector<int>& values,
            decltype(&LaminaPlugin::trace) rule = &LaminaPlugin::trace) {
    if (layer.plugin.abi->*rule == nullptr)
      refuse(layer, "Its plugin has no `trace` method, so it cannot be exported to ONNX.");
    const LaminaGraph graph{LAMINA_SIZE_THROUGH(LaminaGraph, node), this, callback<&Tracer::add_constant>,
                            callback<&Tracer::add_node>};
    int result = 0;
    const LaminaStatus failure = (layer.plugin.abi->*rule)(layer.instance.get(), &graph, values.data(),
                                                           static_cast<int>(values.size()), &result);
    if (failure != nullptr) refuse(layer, failure);
    return result;
  }

  const Model& model_;
  const Weights& weights_;
  GraphBuilder& builder_;
  /// The model's input, and then the output of each layer so far.
  std::vector<int> outputs_;
};

}  // namespace

int trace_model(const Model& model, const Weights& weights, GraphBuilder& builder, int input) {
  return Tracer(model, weights, builder).run(input);
}

}  // namespace lamina
