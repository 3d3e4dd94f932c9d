#pragma once

// A loss gives a value for each output. A row's loss is their mean, and a batch's is the weighted mean of its rows.
// Class labels arrive as one-hot targets.
//
//   struct Quartic {
//     template <class T> T operator()(T output, T target) const {
//       const T square = (output - target) * (output - target);
//       return square * square;
//     }
//   };
//   LAMINA_LOSS(Quartic, "The mean fourth power of the error");
//
// Operands follow the target. A loss that uses row_sum, row_mean or row_max also has `T gradient(T output, T target,
// operands...)`, the derivative of the row's summed values. `T predict(T output)`, if present, turns the model's output
// into a prediction, and may use those three as well.

#include <lamina/declare.h>
#include <lamina/math.h>

#define LAMINA_LOSS(Plugin, help) LAMINA_EXPORT(LossKind, Plugin, help)

namespace lamina::detail {

template <class Loss, class... T>
concept HasGradient = requires(Loss loss, T... arguments) {
  loss.gradient(arguments...);
};

template <class Loss, class T> LAMINA_INLINE T link([[maybe_unused]] const Loss& loss, const T& output) {
  if constexpr (requires { loss.predict(output); }) {
    return loss.predict(output);
  } else {
    return output;
  }
}

}  // namespace lamina::detail

#if LAMINA_HOST
#include <lamina/detail/formula.h>

namespace lamina::detail {

template <class Plugin> struct LossKind : FormulaKind<Plugin> {
  using Base = FormulaKind<Plugin>;
  using Arguments = typename Base::Arguments;

  template <class S, int... I> static void losses(const Plugin& loss, const LaminaFormulaCall& call, Indices<I...>) {
    if constexpr (HasGradient<Plugin, Tile<S>, std::conditional_t<(I >= 0), Tile<S>, void>...>) {
      const auto work = [&](Index offset, auto output, auto... operands) {
        const auto target = Tile<S>::of(call.given, offset);
        loss(output, target, operands...).store(call.result, offset);
        if (call.slope != nullptr) loss.gradient(output, target, operands...).store(call.slope, offset);
      };
      for_each_tile<S>(call, work, Arguments{});
    } else {
      const auto formula = [&loss](auto target, auto output, auto... operands) {
        return loss(output, target, operands...);
      };
      forward_elements<S, false>(call, formula, Arguments{});
    }
  }

  static LaminaStatus forward(const void* instance, const LaminaFormulaCall* call) {
    return with_scalar_type(*call, [&]<class S>(S) {
      const Plugin& loss = Base::self(instance);
      if (call->mode != LAMINA_MODE_PREDICT) return losses<S>(loss, *call, Arguments{});
      const auto work = [&](Index offset, auto output) { link(loss, output).store(call->result, offset); };
      for_each_tile<S>(*call, work, Indices<0>{});
    });
  }

  static LaminaStatus trace(const void* instance, const LaminaGraph* graph, const std::int32_t* arguments,
                            std::int32_t count, std::int32_t* result) {
    return Traced::run(graph, arguments, count, result,
                       [&](const std::vector<Traced>& values) { return link(Base::self(instance), values.at(0)); });
  }

  static constexpr bool is_well_formed() {
    if constexpr (operand_count<Plugin>() > 0) {
      static_assert(!decltype(std::declval<Plugin>().lamina_operands())::has_parameter,
                    "A loss cannot have parameters. Put the trained value in the model's last layer.");
    }
    if constexpr (!check_method<Plugin, CallFormula, 2>()) {
      return false;
    } else if constexpr (accepts<CallGradient, Plugin>(IndicesTo<2 + operand_count<Plugin>()>{})) {
      return check_method<Plugin, CallGradient, 2>();
    }
    return true;
  }

  static void bind(LaminaPlugin& plugin) {
    Base::bind(plugin, LAMINA_KIND_LOSS);
    if constexpr (is_well_formed()) {
      plugin.formula_forward = forward;
      plugin.trace = trace;
    }
  }
};

}  // namespace lamina::detail
#endif
