#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "model/trace.h"

namespace lamina {

/// An ONNX graph as plain data. Its values are numbered in the order in which they are made.
class Graph : public GraphBuilder {
 public:
  /// The numbers are ONNX's own.
  enum class Type { float32 = 1, int64 = 7, text = 8, float64 = 11 };

  using Attribute = std::variant<std::int64_t, std::vector<std::int64_t>, std::vector<float>, std::vector<std::string>>;

  /// An input or an output, of the shape [rows, columns].
  struct Port {
    int value;
    std::string name;
    Type type;
    std::vector<std::string> columns;
    /// The name of the first extent.
    std::string rows = "rows";
  };

  struct Constant {
    int value;
    Type type;
    std::vector<std::int64_t> shape;
    std::string bytes;
  };

  struct Node {
    int value;
    std::string op;
    std::vector<int> inputs;
    std::vector<std::pair<std::string, Attribute>> attributes = {};
    /// Of the domain ai.onnx.ml.
    bool is_ml = false;
    /// For a Scan: the nodes of one step, of which the last gives the new state, and the values that they take.
    std::vector<Node> body = {};
    std::vector<int> body_inputs = {};
  };

  int constant(bool is_int64, const std::vector<std::int64_t>& shape, const std::vector<double>& values) override;
  int node(const std::string& op, const std::vector<int>& inputs,
           const std::vector<std::pair<std::string, std::int64_t>>& attributes) override;

  int input(std::string name, Type type, std::vector<std::string> columns);
  void output(int value, std::string name, std::vector<std::string> columns, std::string rows = "rows",
              Type type = Type::float32);

  int op(const std::string& name, const std::vector<int>& inputs) { return node(name, inputs, {}); }
  /// A constant of one dimension.
  int vector(const std::vector<double>& values, Type type = Type::float32);
  int cast(int value, Type type) { return node("Cast", {value}, {{"to", static_cast<int>(type)}}); }
  /// These columns of a matrix, in this order.
  int columns(int matrix, const std::vector<double>& places);
  int side_by_side(const std::vector<int>& matrices);
  /// The int64 `codes[i]` where an element equals `keys[i]`, and 0 where it equals none.
  int look_up(int value, Attribute keys, std::vector<std::int64_t> codes);

  /// The text at each int64 element's place in `names`.
  int name_of(int places, std::vector<std::string> names);

  /// The last state, where `step` gives the next from a state and a row of `rows`. All are float64.
  int scan(int first_state, int rows, const std::function<int(int state, int row)>& step);

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  const std::vector<Constant>& constants() const { return constants_; }
  const std::vector<Node>& nodes() const { return nodes_; }

  /// For each value's number, whether an output depends on that value.
  std::vector<bool> needed() const;

 private:
  int add_constant(Type type, const std::vector<std::int64_t>& shape, const std::vector<double>& values);

  int values_ = 0;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Constant> constants_;
  std::vector<Node> nodes_;
};

/// The bytes of an ONNX file. In a build without libonnx it is an InputError that says so.
std::string to_onnx(const Graph& graph);

}  // namespace lamina
