#include "export/scaling.h"

#include <algorithm>

namespace lamina {
namespace {

using Type = Graph::Type;

/// One column, in float64: knots may lie closer together than float32 can tell.
int piecewise(Graph& graph, int column, const std::vector<double>& from, const std::vector<double>& to) {
  // Piece i begins at knot i - 1. The first piece and the last are flat.
  std::vector<double> starts = {from.front()}, levels = {to.front()}, slopes = {0};
  for (std::size_t i = 0; i < from.size(); ++i) {
    starts.push_back(from[i]);
    levels.push_back(to[i]);
    slopes.push_back(i + 1 < from.size() ? (to[i + 1] - to[i]) / (from[i + 1] - from[i]) : 0);
  }
  const int x = graph.cast(column, Type::float64);
  const int passed = graph.cast(graph.op("Less", {graph.vector(from, Type::float64), x}), Type::int64);
  const int piece = graph.op("ReduceSum", {passed, graph.vector({1}, Type::int64)});
  const auto of_piece = [&](const std::vector<double>& table) {
    return graph.op("Gather", {graph.vector(table, Type::float64), piece});
  };
  const int distance = graph.op("Sub", {x, of_piece(starts)});
  const int rise = graph.op("Mul", {distance, of_piece(slopes)});
  return graph.cast(graph.op("Add", {of_piece(levels), rise}), Type::float32);
}

int affine(Graph& graph, int matrix, std::span<const Scaler> scalers, bool inverts) {
  // An offset is kept as the sum of two floats, since it may be far larger than the spread around it.
  std::vector<double> offsets, remainders, divisors;
  for (const Scaler& scaler : scalers) {
    offsets.push_back(static_cast<float>(scaler.offset));
    remainders.push_back(scaler.offset - offsets.back());
    divisors.push_back(scaler.divisor);
  }
  const auto step = [&](const char* op, const std::vector<double>& operands, double neutral) {
    if (std::ranges::count(operands, neutral) < std::ssize(operands))
      matrix = graph.op(op, {matrix, graph.vector(operands)});
  };
  if (inverts) step("Mul", divisors, 1);
  step(inverts ? "Add" : "Sub", inverts ? remainders : offsets, 0);
  step(inverts ? "Add" : "Sub", inverts ? offsets : remainders, 0);
  if (!inverts) step("Div", divisors, 1);
  return matrix;
}

/// For scalers that have no knots, and all the same curve.
int curved(Graph& graph, int matrix, std::span<const Scaler> scalers, bool inverts) {
  const auto with = [&](const char* op, int value, double Scaler::*field) {
    std::vector<double> operands;
    for (const Scaler& scaler : scalers) operands.push_back(scaler.*field);
    return graph.op(op, {value, graph.vector(operands)});
  };
  if (scalers.front().curve == Scaler::Curve::logarithm) {
    if (inverts) return with("Sub", graph.op("Exp", {affine(graph, matrix, scalers, true)}), &Scaler::shift);
    matrix = graph.op("Log", {with("Max", with("Add", matrix, &Scaler::shift), &Scaler::least)});
  }
  const int scaled = affine(graph, matrix, scalers, inverts);
  if (scalers.front().curve != Scaler::Curve::smooth_clip) return scaled;
  const int z = graph.op("Min", {graph.op("Max", {scaled, graph.vector({-1e9})}), graph.vector({1e9})});
  const int share = graph.op("Div", {z, graph.vector({Scaler::bound})});
  return graph.op("Div",
                  {z, graph.op("Sqrt", {graph.op("Add", {graph.op("Mul", {share, share}), graph.vector({1})})})});
}

int trace(Graph& graph, int matrix, std::span<const Scaler> scalers, bool inverts) {
  const auto is_alike = [&](const Scaler& scaler) { return scaler.knots.empty() && scaler.curve == scalers[0].curve; };
  if (std::ranges::all_of(scalers, is_alike)) return curved(graph, matrix, scalers, inverts);
  std::vector<int> columns;
  for (const Scaler& scaler : scalers) {
    const int column = graph.columns(matrix, {static_cast<double>(columns.size())});
    if (scaler.knots.empty()) {
      columns.push_back(curved(graph, column, std::span(&scaler, 1), inverts));
    } else {
      columns.push_back(
          piecewise(graph, column, inverts ? scaler.levels : scaler.knots, inverts ? scaler.knots : scaler.levels));
    }
  }
  return graph.side_by_side(columns);
}

}  // namespace

int trace_scaling(Graph& graph, int matrix, std::span<const Scaler> scalers) {
  return trace(graph, matrix, scalers, false);
}

int trace_unscaling(Graph& graph, int matrix, std::span<const Scaler> scalers) {
  return trace(graph, matrix, scalers, true);
}

}  // namespace lamina
