#include "cpu/orthogonalize.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/product.h"
#include "engine/newton_schulz.h"

namespace lamina {

template <class S>
void cpu_orthogonalize(const LaminaNewtonSchulz& settings, S* matrix, std::int64_t rows, std::int64_t columns,
                       bool bf16_products) {
  const std::int64_t size = rows * columns, side = std::min(rows, columns);
  double squares = 0;
  for (std::int64_t i = 0; i < size; ++i) squares += static_cast<double>(matrix[i]) * matrix[i];
  const S norm = static_cast<S>(std::max(std::sqrt(squares), settings.eps));
  for (std::int64_t i = 0; i < size; ++i) matrix[i] /= norm;

  std::vector<S> spare(size + 2 * side * side);
  const NewtonSchulzViews views{
      {matrix, 0, columns}, {spare.data(), 0, columns}, {&spare[size], 0, side}, {&spare[size + side * side], 0, side}};
  const LaminaView result = iterate_newton_schulz(
      settings, views, rows, columns, [&](const LaminaProduct& product, const std::optional<Addend>& addend) {
        cpu_product<S>(product, bf16_products);
        if (!addend) return;
        S* sums = static_cast<S*>(product.c.data);
        const S* added = static_cast<const S*>(addend->matrix.data);
        const S alpha = static_cast<S>(addend->product_factor), beta = static_cast<S>(addend->factor);
        for (std::int64_t i = 0; i < product.m * product.n; ++i) sums[i] = alpha * sums[i] + beta * added[i];
      });
  const S* values = static_cast<const S*>(result.data);
  for (std::int64_t i = 0; i < size; ++i) matrix[i] = static_cast<S>(settings.scale) * values[i];
}

template void cpu_orthogonalize(const LaminaNewtonSchulz&, float*, std::int64_t, std::int64_t, bool);
template void cpu_orthogonalize(const LaminaNewtonSchulz&, double*, std::int64_t, std::int64_t, bool);

}  // namespace lamina
