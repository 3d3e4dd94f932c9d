#pragma once

#include <limits>
#include <vector>

#include "export/graph.h"

namespace lamina {

/// A value of a graph with the usual operators, so that a formula reads as it does on the CPU. Its constants are
/// float64.
struct Tensor {
  static constexpr double to_end = std::numeric_limits<int>::max();

  Graph* graph;
  int value;

  Tensor constant(const std::vector<double>& values) const {
    return {graph, graph->vector(values, Graph::Type::float64)};
  }
  Tensor op(const char* name) const { return {graph, graph->op(name, {value})}; }
  Tensor op(const char* name, Tensor other) const { return {graph, graph->op(name, {value, other.value})}; }
  Tensor op(const char* name, double other) const { return op(name, constant({other})); }
  Tensor cast(Graph::Type type) const { return {graph, graph->cast(value, type)}; }

  /// 1 where it is below `bound`, and otherwise 0.
  Tensor below(double bound) const { return op("Less", bound).cast(Graph::Type::float64); }
  /// A negative extent takes what is left.
  Tensor reshaped(double rows, double columns) const { return op("Reshape", whole({rows, columns})); }
  /// A negative place counts from the end.
  Tensor rows(double first, double end) const {
    return {graph, graph->op("Slice", {value, whole({first}).value, whole({end}).value, whole({0}).value})};
  }
  Tensor rows_at(const std::vector<double>& places) const { return op("Gather", whole(places)); }
  Tensor columns(const std::vector<double>& places) const { return {graph, graph->columns(value, places)}; }
  Tensor column_sums() const { return op("ReduceSum", whole({0})); }
  Tensor running_sums() const { return op("CumSum", Tensor{graph, graph->constant(true, {}, {0})}); }

  Tensor whole(const std::vector<double>& values) const { return {graph, graph->vector(values, Graph::Type::int64)}; }
};

/// One below the other for axis 0, and side by side for axis 1.
inline Tensor joined(const std::vector<Tensor>& parts, int axis) {
  std::vector<int> values;
  for (const Tensor& part : parts) values.push_back(part.value);
  return {parts.front().graph, parts.front().graph->node("Concat", values, {{"axis", axis}})};
}

template <class Other> Tensor operator+(Tensor a, Other b) { return a.op("Add", b); }
template <class Other> Tensor operator-(Tensor a, Other b) { return a.op("Sub", b); }
template <class Other> Tensor operator*(Tensor a, Other b) { return a.op("Mul", b); }
template <class Other> Tensor operator/(Tensor a, Other b) { return a.op("Div", b); }

}  // namespace lamina
