#include "cpu/update.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>

#include "cpu/orthogonalize.h"
#include "cpu/simd.h"
#include "engine/portable/update.h"

namespace lamina {
namespace {

/// The moments of a unit that gets no gradient decay into subnormal numbers, which are many times slower.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

template <class S>
LAMINA_VECTORISED void move_average(const S* __restrict weights, S* __restrict average, S gain, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) average[i] += (weights[i] - average[i]) * gain;
}

/// One step's calls of the optimizer's plugin.
template <class S> struct Step {
  const Trial& trial;
  const TensorLayout& layout;
  const UpdateArrays<S>& arrays;
  Rates rates;
  std::int64_t step;
  double gradient_factor;

  /// On the values from `begin` to `end`, which are of one tensor.
  void apply(int formula, int tensor, std::int64_t begin, std::int64_t end) const {
    thread_local std::vector<void*> state;
    state.clear();
    for (S* values : arrays.state) state.push_back(values + begin);
    trial.optimizer->update(trial.optimizer->tensor_groups[tensor],
                            {0, sizeof(S) == sizeof(double) ? LAMINA_FLOAT64 : LAMINA_FLOAT32, formula,
                             layout.places[tensor].decays, end - begin, step + 1, rates.lr, rates.momentum,
                             gradient_factor, arrays.weights + begin, arrays.gradients + begin, state.data()});
  }

  /// On the values from `first` to `last` of the flat arrays.
  void update(std::int64_t first, std::int64_t last) const {
    [[maybe_unused]] const FlushSubnormals flush;
    for (int tensor = 0; tensor < std::ssize(layout.places); ++tensor) {
      const TensorPlace& place = layout.places[tensor];
      const std::int64_t begin = std::max(place.offset, first), end = std::min(place.offset + place.size, last);
      if (!place.trains || begin >= end) continue;
      apply(trial.optimizer->orthogonalized.contains(tensor) ? LAMINA_UPDATE_MATRIX : LAMINA_UPDATE_WEIGHTS, tensor,
            begin, end);
      if (trial.ema)
        move_average(arrays.weights + begin, arrays.average + begin, S(average_gain(*trial.ema, step)), end - begin);
    }
  }
};

/// Calls `visit` with the place of each number of a shared tensor, and that of the same number of its owner.
template <class Visit> void for_each_shared(const TensorLayout& layout, const Visit& visit) {
  for (const TensorPlace& place : layout.places) {
    if (place.owner < 0 || !place.trains) continue;
    const TensorPlace& owner = layout.places[place.owner];
    for (std::int64_t row = 0; row < place.members * place.rows; ++row) {
      for (std::int64_t column = 0; column < place.columns; ++column) {
        visit(place.row_offset(row) + column,
              place.transposed ? owner.row_offset(column) + row : owner.row_offset(row) + column);
      }
    }
  }
}

template <class S> double squared_norm(const TensorLayout& layout, const S* gradients) {
  double sum = 0;
  for (const TensorPlace& place : layout.places) {
    for (std::int64_t i = place.offset; place.trains && place.owner < 0 && i < place.offset + place.size; ++i) {
      sum += static_cast<double>(gradients[i]) * gradients[i];
    }
  }
  return sum;
}

}  // namespace

template <class S>
void cpu_update(const Job& job, const Trial& trial, const TensorLayout& layout, Rates rates, std::int64_t step,
                const UpdateArrays<S>& arrays) {
  S* gradients = arrays.gradients;
  const auto copy_from_owners = [&] {
    for_each_shared(layout, [&](std::int64_t copy, std::int64_t owner) { gradients[copy] = gradients[owner]; });
  };
  for_each_shared(layout, [&](std::int64_t copy, std::int64_t owner) { gradients[owner] += gradients[copy]; });
  copy_from_owners();
  const double factor =
      trial.clip_norm > 0 ? clip_factor<double>(S(trial.clip_norm), squared_norm(layout, gradients)) : 1;
  const Step<S> work{trial, layout, arrays, rates, step, factor};
  for (const auto& [tensor, settings] : trial.optimizer->orthogonalized) {
    const TensorPlace& place = layout.places[tensor];
    work.apply(LAMINA_UPDATE_DIRECTION, tensor, place.offset, place.offset + place.size);
    if (place.owner < 0)
      cpu_orthogonalize(settings, gradients + place.offset, place.rows, place.columns,
                        job.precision == Precision::bf16);
  }
  if (!trial.optimizer->orthogonalized.empty()) copy_from_owners();

  share_weights(layout, [&](std::int64_t first, std::int64_t last) { work.update(first, last); });
}

template void cpu_update(const Job&, const Trial&, const TensorLayout&, Rates, std::int64_t,
                         const UpdateArrays<float>&);
template void cpu_update(const Job&, const Trial&, const TensorLayout&, Rates, std::int64_t,
                         const UpdateArrays<double>&);

}  // namespace lamina
