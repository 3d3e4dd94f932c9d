#pragma once

// The Newton-Schulz iteration, which brings a matrix near to an orthogonal one, as a series of products.

#include <lamina/abi.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace lamina {

/// With an addend, a product gives `product_factor * a b + factor * matrix`. `matrix` has the layout of the result.
struct Addend {
  double product_factor;
  double factor;
  LaminaView matrix;
};

/// `x` holds the matrix, and `next` is scratch space of the same shape. `gram` and `polynomial` are scratch space for
/// square matrices whose side is the shorter side of `x`.
struct NewtonSchulzViews {
  LaminaView x;
  LaminaView next;
  LaminaView gram;
  LaminaView polynomial;
};

/// Calls `multiply(product, optional addend)` for each product, and returns the view that holds the result.
template <class Multiply>
LaminaView iterate_newton_schulz(const LaminaNewtonSchulz& settings, NewtonSchulzViews views, std::int64_t rows,
                                 std::int64_t columns, const Multiply& multiply) {
  auto& [x, next, gram, polynomial] = views;
  const bool is_tall = rows > columns;
  const std::int64_t side = std::min(rows, columns);
  for (int step = 0; step < settings.steps; ++step) {
    multiply({0, is_tall, !is_tall, side, side, std::max(rows, columns), x, x, gram}, std::nullopt);
    multiply({0, 0, 0, side, side, side, gram, gram, polynomial}, Addend{settings.c, settings.b, gram});
    multiply({0, 0, 0, rows, columns, side, is_tall ? x : polynomial, is_tall ? polynomial : x, next},
             Addend{1, settings.a, x});
    std::swap(x, next);
  }
  return x;
}

}  // namespace lamina
