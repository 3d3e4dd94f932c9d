#include "cpu/update.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>

#include "base/parallel.h"
#include "cpu/simd.h"

namespace lamina {
namespace {

constexpr std::int64_t part_size = 1 << 13;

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

template <class S> struct Arrays {
  const S* gradients;
  S* weights;
  S* first;
  S* second;
};

template <UpdateRule Rule, class S>
void update_range(const UpdateScalars<S> scalars, bool decays, S factor, Arrays<S> arrays, std::int64_t begin,
                  std::int64_t end) {
  const S* __restrict gradients = arrays.gradients;
  S* __restrict weights = arrays.weights;
  S* __restrict first = arrays.first;
  S* __restrict second = arrays.second;
  for (std::int64_t i = begin; i < end; ++i) {
    S unused = 0;
    update_weight<Rule>(scalars, decays, factor * gradients[i], weights[i], first[i],
                        has_second_moment(Rule) ? second[i] : unused);
  }
}

template <class S>
LAMINA_VECTORISED void update_part(UpdateRule rule, const TensorLayout& layout, const UpdateScalars<S>& scalars,
                                   S factor, const Arrays<S>& arrays, std::int64_t part) {
  for (const TensorPlace& place : layout.places) {
    const std::int64_t begin = std::max(place.offset, part * part_size);
    const std::int64_t end = std::min(place.offset + place.size, (part + 1) * part_size);
    if (!place.trains || begin >= end) continue;
    using enum UpdateRule;
    if (rule == sgd) update_range<sgd>(scalars, place.decays, factor, arrays, begin, end);
    if (rule == sgd_nesterov) update_range<sgd_nesterov>(scalars, place.decays, factor, arrays, begin, end);
    if (rule == sgd_delta) update_range<sgd_delta>(scalars, place.decays, factor, arrays, begin, end);
    if (rule == adam) update_range<adam>(scalars, place.decays, factor, arrays, begin, end);
    if (rule == adamw) update_range<adamw>(scalars, place.decays, factor, arrays, begin, end);
    if (rule == lion) update_range<lion>(scalars, place.decays, factor, arrays, begin, end);
    if (rule == rmsprop) update_range<rmsprop>(scalars, place.decays, factor, arrays, begin, end);
  }
}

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
void cpu_update(UpdateRule rule, const TensorLayout& layout, const UpdateScalars<S>& scalars, S* gradients, S* weights,
                S* first, S* second) {
  for_each_shared(layout, [&](std::int64_t copy, std::int64_t owner) { gradients[owner] += gradients[copy]; });
  for_each_shared(layout, [&](std::int64_t copy, std::int64_t owner) { gradients[copy] = gradients[owner]; });
  const S factor =
      scalars.clip_norm > 0 ? S(clip_factor<double>(scalars.clip_norm, squared_norm(layout, gradients))) : 1;
  const Arrays<S> arrays{gradients, weights, first, second};
  if (layout.size <= part_size) {
    [[maybe_unused]] const FlushSubnormals flush;
    return update_part(rule, layout, scalars, factor, arrays, 0);
  }
  const std::int64_t parts = ceil_div(layout.size, part_size);
  const std::int64_t threads = std::min<std::int64_t>(parts, thread_count());
  parallel_for(threads, [&](std::int64_t thread) {
    [[maybe_unused]] const FlushSubnormals flush;
    for (std::int64_t part = parts * thread / threads; part < parts * (thread + 1) / threads; ++part) {
      update_part(rule, layout, scalars, factor, arrays, part);
    }
  });
}

template void cpu_update(UpdateRule, const TensorLayout&, const UpdateScalars<float>&, float*, float*, float*, float*);
template void cpu_update(UpdateRule, const TensorLayout&, const UpdateScalars<double>&, double*, double*, double*,
                         double*);

}  // namespace lamina
