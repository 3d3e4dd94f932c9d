#pragma once

// Runs plugins' formulas back to back on values in registers. A Site says where those values are: on a row
// (row_site.cuh) or on a fragment of a matrix product (fragment_site.cuh).
//
// A link's `run` takes its input and a function from its output to that output's gradient, and returns its input's
// gradient. So one nest of calls is forward and backward, and the compiler drops whichever part goes unused.

#include <lamina/detail/dual.h>
#include <lamina/loss.h>
#include <lamina/row.h>

#include "cuda/kernels/row_site.cuh"

namespace lamina {

/// A value for each column. `Sum` gathers its gradient, or is -1.
template <class Place, int Sum> struct PerColumn {
  template <class Site> LAMINA_INLINE static auto get(const Site& site) { return site.template get<Place>(); }
  template <class Site> LAMINA_INLINE static void take(Site& site, const typename Site::Values& gradient) {
    if constexpr (Sum >= 0) site.template add<Sum>(gradient);
  }
};

template <class Place, int Sum> struct OneForAll : PerColumn<Place, Sum> {
  template <class Site> LAMINA_INLINE static auto get(const Site& site) {
    return site.collect([value = *Place::row(site.c, 0)](int) { return value; });
  }
};

/// An operand that is the same constant in every column. `Bits` is that double's bit pattern.
template <Index Bits> struct Literal : PerColumn<None, -1> {
  template <class Site> LAMINA_INLINE static auto get(const Site&) {
    return typename Site::Values(__longlong_as_double(Bits));
  }
};

template <class Place, class Gradient> struct LayerOutput {
  template <class Site> LAMINA_INLINE static auto get(const Site& site) { return site.template get<Place>(); }
  template <class Site> LAMINA_INLINE static void take(Site& site, const typename Site::Values& gradient) {
    if constexpr (exists<Gradient>) site.template put<Gradient>(gradient);
  }
};

template <class Place, int First> struct ModelInput : PerColumn<Place, -1> {
  template <class Site> LAMINA_INLINE static auto get(const Site& site) {
    return site.collect(
        [values = Place::row(site.c, site.row)](int column) { return widen(*(values + (First + column))); });
  }
};

/// A further part of the chain's input. Each place is a PartOf, and `Bias` and `Gradient` may be None.
template <class Place, class Bias, class Gradient> struct NextPart {
  template <class Site> LAMINA_INLINE static auto get(const Site& site) {
    if constexpr (exists<Bias>) return site.template get<Place>() + Bias::get(site);
    return site.template get<Place>();
  }
  template <class Site> LAMINA_INLINE static void take(Site& site, const typename Site::Values& gradient) {
    if constexpr (exists<Bias>) Bias::take(site, gradient);
    if constexpr (exists<Gradient>) site.template put<Gradient>(gradient);
  }
};

/// The formula's result, then its derivative by each argument.
template <class Values, class Formula, int... I>
LAMINA_INLINE Array<Values, 1 + sizeof...(I)> differentiate(Formula formula, const Values& given,
                                                            const Array<Values, sizeof...(I)>& arguments,
                                                            detail::Indices<I...>) {
  using T = detail::Dual<Real, sizeof...(I)>;
  constexpr int unroll = Values::unroll;
  Array<Values, 1 + sizeof...(I)> results;
#pragma unroll unroll
  for (int i = 0; i < Values::count; ++i) {
    const T y = formula(T(given.values[i], -1), T(arguments[I].values[i], I)...);
    results[0].values[i] = y.value;
    ((results[1 + I].values[i] = y.slopes[I]), ...);
  }
  return results;
}

enum class NoiseKind { none, uniform, normal };

/// `Layer::make` gives the plugin's struct with this trial's options.
template <class Layer, NoiseKind Noise, unsigned Stream, class... Operands> struct Pointwise {
  template <bool Backward, class Site, class Values, class Rest>
  LAMINA_INLINE static Values run(Site& site, const Values& x, Rest rest) {
    const auto plugin = Layer::make(site.c);
    const auto formula = [&](auto noise, auto input, auto... operands) {
      if constexpr (Noise == NoiseKind::none) {
        return plugin(input, operands...);
      } else {
        return plugin.training(input, noise, operands...);
      }
    };
    Values noise;
    if constexpr (Noise != NoiseKind::none) noise = site.template noise<Noise == NoiseKind::normal>(Stream);
    const auto results =
        differentiate(formula, noise, {x, Operands::get(site)...}, detail::IndicesTo<1 + sizeof...(Operands)>{});
    const Values dy = rest(results[0]);
    [[maybe_unused]] int operand = 2;
    if constexpr (Backward) (Operands::take(site, dy * results[operand++]), ...);
    return dy * results[1];
  }
};

template <class Layer, class... Operands> struct RowFormula {
  template <bool Backward, class Site, class Values, class Rest>
  LAMINA_INLINE static Values run(Site& site, const Values& x, Rest rest) {
    const auto plugin = Layer::make(site.c);
    const Values dy = rest(plugin(x, Operands::get(site)...));
    if constexpr (Backward) {
      const Array<Values, 1 + sizeof...(Operands)> gradients =
          detail::as_gradients(plugin.backward(dy, x, Operands::get(site)...));
      [[maybe_unused]] int operand = 1;
      (Operands::take(site, gradients[operand++]), ...);
      return gradients[0];
    } else {
      return dy;
    }
  }
};

/// All that a loss reads of a row's sample: its targets and weights. `fetch` only issues the loads, so it does not wait
/// for memory. `Head` is generated, and says where the loss's targets and predictions lie.
template <class Head, class Values> struct Truth {
  int marked;
  int label;
  /// With a list of losses, the head's first target: a value, the number of a class, or NaN for none.
  Real first;
  Values dense;
  Real scale;
  Real weight;

  template <class Site> LAMINA_INLINE void fetch(const Site& site) {
    const SampleViews& samples = site.c.run.samples;
    const int sample = Context::unmark(marked);
    if constexpr (job::training) {
      scale = site.c.loss_scale(Head::index);
      weight = samples.weights != nullptr ? __ldg(static_cast<const Real*>(samples.weights) + sample) : 1;
    }
    if constexpr (job::targets == 0) {
      label = __ldg(samples.labels + sample);
    } else {
      const Real* values = segment_row<Real>(samples.targets, sample) + Head::first_target;
      if constexpr (job::has_listed_losses) first = __ldg(values);
      if constexpr (Head::targets > 0) {
        constexpr int repeats = Values::width / Head::targets;
        dense = repeats == 1 && Head::targets == job::targets && is_matrix(samples.targets)
                    ? site.read(values)
                    : site.collect([values](int column) { return __ldg(values + column / repeats); });
      }
    }
  }

  LAMINA_INLINE bool is_given() const { return !job::has_listed_losses || !isnan(first); }

  template <class Site> LAMINA_INLINE Values target(const Site& site) const {
    if constexpr (Head::targets > 0) return dense;
    const int own = (job::has_listed_losses ? static_cast<int>(first) : label) - Head::first_class;
    return site.collect([own](int column) { return Real(own == column); });
  }
};

template <class Head, class Site> LAMINA_INLINE auto truth_of(const Site& site) {
  if constexpr (requires { site.truth; }) {
    return site.truth;
  } else {
    Truth<Head, typename Site::Values> truth;
    truth.marked = site.c.marked_sample(site.row);
    truth.fetch(site);
    return truth;
  }
}

/// Each target has `Outputs` of the model, and as many predictions.
template <class Layer, class OwnHead, int Outputs, class... Operands> struct LossFormula {
  using Head = OwnHead;

  /// What the sum of a row's elements is multiplied by. The trials may give a listed loss different weights.
  LAMINA_INLINE static Real element_weight(const Context& c) {
    if constexpr (job::has_listed_losses) return Real(Head::element_weight) * c.options[Head::weight_option];
    return Real(Head::element_weight);
  }

  /// Each element's loss, and the derivative of their sum: by the output, and without `gradient` by each operand too.
  template <class Site, class Values>
  LAMINA_INLINE static auto evaluate(Site& site, const Values& output, const Values& target) {
    const auto loss = Layer::make(site.c);
    if constexpr (detail::HasGradient<decltype(loss), Values, Values, decltype(Operands::get(site))...>) {
      const Values elements = loss(output, target, Operands::get(site)...);
      if constexpr (job::training)
        return Array<Values, 2>{elements, loss.gradient(output, target, Operands::get(site)...)};
      return Array<Values, 2>{elements, elements};
    } else {
      const auto formula = [&](auto given, auto x, auto... operands) { return loss(x, given, operands...); };
      return differentiate(formula, target, {output, Operands::get(site)...},
                           detail::IndicesTo<1 + sizeof...(Operands)>{});
    }
  }

  template <class Site, class Values> LAMINA_INLINE static Values predict(Site& site, const Values& output, int which) {
    if constexpr (Outputs == 1) {
      return detail::link(Layer::make(site.c), output);
    } else {
      return Layer::make(site.c).predict(which, output, Operands::get(site)...);
    }
  }

  /// Adds the row to the batch's loss, and returns the gradient of that loss.
  template <class Site, class Values> LAMINA_INLINE static Values train(Site& site, const Values& output) {
    const auto truth = truth_of<Head>(site);
    const Real weight = element_weight(site.c) * truth.scale * truth.weight;
    const auto results = evaluate(site, output, truth.target(site));
    const bool counts = site.active && truth.marked >= 0 && truth.is_given();
    site.c.loss += counts ? results[0].own_sum() * weight : 0;
    if constexpr (Outputs > 1) {
      int operand = 2;
      (Operands::take(site, select(Values() + counts, results[operand++] * weight, 0)), ...);
    }
    return select(Values() + counts, results[1] * weight, 0);
  }

  template <class Site, class Values> LAMINA_INLINE static Values infer(Site& site, const Values& output) {
    const Run& run = site.c.run;
    const int marked = site.c.marked_sample(site.row);
    const bool counts = site.active && marked >= 0;
    const Index place = Index{site.c.trial} * run.samples.count + marked;
    // One thread takes a row through each member in turn.
    const auto add = [&](void* results, Index index, Real value) {
      Real& result = static_cast<Real*>(results)[index];
      result = site.c.member == 0 ? value : result + value;
    };
    if (run.losses != nullptr) {
      const auto truth = truth_of<Head>(site);
      const Real loss = evaluate(site, output, truth.target(site))[0].row_sum().values[0];
      if (counts && Values::column(0) == 0)
        add(run.losses, place * job::heads + Head::index, truth.is_given() ? loss * element_weight(site.c) : 0);
    }
#pragma unroll
    for (int which = 0; which < Outputs; ++which) {
      if (Head::first_output < 0 || run.predictions == nullptr) break;
      const Values predictions = predict(site, output, which);
      constexpr int unroll = Values::unroll;
#pragma unroll unroll
      for (int i = 0; i < Values::count; ++i) {
        if (counts && Values::within(i, Values::width))
          add(run.predictions, place * job::outputs + Head::first_output + Values::column(i) * Outputs + which,
              predictions.values[i] / site.c.spread);
      }
    }
    return output;
  }
};

template <bool Backward, class Site, class Values, class Tail>
LAMINA_INLINE Values through(List<>, Site&, const Values& x, Tail tail) {
  return tail(x);
}

template <bool Backward, class First, class... Rest, class Site, class Values, class Tail>
LAMINA_INLINE Values through(List<First, Rest...>, Site& site, const Values& x, Tail tail) {
  return First::template run<Backward>(
      site, x, [&](const Values& y) { return through<Backward>(List<Rest...>{}, site, y, tail); });
}

/// A Stage of kind chain. `Spec` is generated, and names its Links, its Loss, its Bias and the places of its buffers.
template <class Spec> struct Chain : Spec {
  template <class Site, class Values> LAMINA_INLINE static void forward(Site& site, const Values& input) {
    const Values x = with_bias(site, input);
    if constexpr (exists<typename Spec::Loss> && job::training) {
      const auto loss = [&](const Values& y) { return Spec::Loss::train(site, y); };
      finish(site, through<Spec::runs_backward>(typename Spec::Links{}, site, x, loss));
    } else if constexpr (exists<typename Spec::Loss>) {
      through<false>(typename Spec::Links{}, site, x, [&](const Values& y) { return Spec::Loss::infer(site, y); });
    } else {
      const Values slope = through<false>(typename Spec::Links{}, site, x, [&](const Values& y) {
        site.template put<typename Spec::Output>(y);
        return Values(1);
      });
      if constexpr (exists<typename Spec::Slope>) site.template put<typename Spec::Slope>(slope);
    }
  }

  /// `gradient` is the next stage's. Those of skips are added here.
  template <class Site, class Values> LAMINA_INLINE static void backward(Site& site, const Values& gradient) {
    finish(site, input_gradient(site, gradient));
  }

  /// The chain's input with the bias added.
  template <class Site> LAMINA_INLINE static auto input(const Site& site) {
    return with_bias(site, site.template get<typename Spec::Input>());
  }

  template <class Site, class Values> LAMINA_INLINE static Values input_gradient(Site& site, const Values& gradient) {
    const Values dy = with_skips(typename Spec::SkipGradients{}, site, gradient);
    if constexpr (exists<typename Spec::Slope>) {
      return dy * site.template get<typename Spec::Slope>();
    } else if constexpr (is_same<typename Spec::Links, List<>>) {
      return dy;
    } else {
      return through<true>(typename Spec::Links{}, site, input(site), [&](const Values&) { return dy; });
    }
  }

  template <class Site, class Values> LAMINA_INLINE static void finish(Site& site, const Values& dx) {
    if constexpr (exists<typename Spec::Bias>) Spec::Bias::take(site, dx);
    if constexpr (exists<typename Spec::InputGradient>) site.template put<typename Spec::InputGradient>(dx);
  }

 private:
  template <class Site, class Values> LAMINA_INLINE static Values with_bias(const Site& site, const Values& x) {
    if constexpr (exists<typename Spec::Bias>) {
      return x + Spec::Bias::get(site);
    } else {
      return x;
    }
  }

  template <class... Skips, class Site, class Values>
  LAMINA_INLINE static Values with_skips(List<Skips...>, const Site& site, const Values& gradient) {
    return (gradient + ... + site.template get<Skips>());
  }
};

/// Where a block leaves its part of a parameter's gradient, for the optimizer kernel to add up.
template <class Place> struct BlockPartial {
  LAMINA_INLINE static void take(const Context& c, int column, Real total) {
    Place::row(c, blockIdx.x - c.first_row)[column] = total;
  }
};

/// The sink of a block that adds up the gradient over all its own tiles.
template <class Place> struct RunningSum {
  LAMINA_INLINE static void take(const Context& c, int column, Real total) { Place::row(c, 0)[column] += total; }
};

/// The sink for one part of a bias, from column `First` on.
template <class Sink, int First, int Width> struct PartSink {
  LAMINA_INLINE static void take(const Context& c, int column, Real total) {
    if (column < Width) Sink::take(c, First + column, total);
  }
};

template <int Threads, class Site, class... Sinks, int... I>
LAMINA_INLINE void flush_sums([[maybe_unused]] const Site& site, [[maybe_unused]] Real* scratch, List<Sinks...>,
                              detail::Indices<I...>) {
  (site.template flush<I, Threads>(scratch, [&](int column, Real total) { Sinks::take(site.c, column, total); }), ...);
}

template <class Chain> using SiteOf = RowSite<typename Chain::Row, Chain::sums>;

/// The site of a loss that fetches its row's Truth while the layers before it run.
template <class Chain> struct EarlySite : SiteOf<Chain> {
  Truth<typename Chain::Loss::Head, typename Chain::Row> truth;

  LAMINA_INLINE EarlySite(Context& c, int marked) : SiteOf<Chain>(c) { truth.marked = marked; }
  LAMINA_INLINE void fetch() { truth.fetch(*this); }
};

/// Runs a chain on the rows from `first` on, a pass of the block at a time, with `step` rows between passes.
template <class Chain, bool Backward, int Threads, class Site>
LAMINA_INLINE void chain_on_rows(Site site, int first, int step, int rows, Real* scratch) {
  using Row = typename Chain::Row;
  for (; first < rows; first += step) {
    // A whole warp may sit a pass out, unless its group needs the block's barriers.
    if (Row::group <= 32 && first + threadIdx.x / 32 * 32 / Row::group >= rows) break;
    const int row = first + threadIdx.x / Row::group;
    site.active = row < rows;
    site.row = smaller(row, rows - 1);
    if constexpr (Backward) {
      Chain::backward(site, site.template get<typename Chain::OutputGradient>());
    } else {
      Chain::forward(site, site.template get<typename Chain::Input>());
    }
  }
  if constexpr (Backward || exists<typename Chain::Loss>) {
    flush_sums<Threads>(site, scratch, typename Chain::Sinks{}, detail::IndicesTo<Chain::sums>{});
  }
}

/// Leaves each warp's part of the loss in `Place`, for the optimizer kernel to add up.
template <class Place, int Threads> LAMINA_INLINE void leave_loss(const Context& c) {
  const Real sum = warp_sum(c.loss);
  if (threadIdx.x % 32 == 0) Place::row(c, 0)[blockIdx.x * (Threads / 32) + threadIdx.x / 32] = sum;
}

}  // namespace lamina
