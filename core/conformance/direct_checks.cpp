#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "conformance/checks.h"
#include "conformance/direct_run.h"

namespace lamina::conformance {
namespace {

std::vector<Shape> small_shapes() { return {{4, 3}, {1, 5}, {5, 1}, {3, 12}}; }
std::vector<Shape> odd_shapes() { return {{1, 1}, {3, 2}, {1, 17}, {17, 3}, {5, 12}, {129, 5}, {3, 129}, {2, 1000}}; }

void for_each_subject(const Plugin& plugin, const std::vector<Shape>& shapes,
                      const std::function<void(const Subject&)>& check) {
  for (const Subject& subject : make_subjects(plugin, shapes)) {
    try {
      check(subject);
    } catch (const std::runtime_error& fault) {
      throw RunError(fmt::format("{} Seen on {}.", fault.what(), subject.describe()));
    }
  }
}

/// Training and inference in both precisions. Only a general layer, when frozen, runs backward in inference mode.
std::vector<Call> all_calls(const Subject& subject) {
  std::vector<Call> calls;
  for (const int dtype : {LAMINA_FLOAT64, LAMINA_FLOAT32}) {
    calls.push_back({dtype, LAMINA_MODE_TRAINING});
    calls.push_back({dtype, LAMINA_MODE_INFERENCE, subject.is_general()});
  }
  return calls;
}

std::string describe(const Call& call) {
  return fmt::format("{} {}", call.dtype == LAMINA_FLOAT64 ? "fp64" : "fp32",
                     call.mode == LAMINA_MODE_INFERENCE ? "inference" : "training");
}

struct Place {
  const Matrix* matrix;
  std::int64_t index;

  double value() const { return matrix->values[index]; }
  /// "row 0, column 1 of the output is inf".
  std::string describe() const {
    return fmt::format("{} is {:.9g}", matrix->place(index), std::isnan(value()) ? NAN : value());
  }
};

std::optional<Place> first_not_finite(const Results& results) {
  for (const Matrix* matrix : results.all()) {
    const auto found = std::ranges::find_if_not(matrix->values, [](double value) { return std::isfinite(value); });
    if (found != matrix->values.end()) return Place{matrix, found - matrix->values.begin()};
  }
  return std::nullopt;
}

/// `cause` names what differed between the calls. `tolerance` is relative to the largest value.
void expect_same(const Matrix& actual, const Matrix& expected, double tolerance, const std::string& cause) {
  double largest = 1;
  for (const double value : expected.values) largest = std::max(largest, std::abs(value));
  for (std::int64_t i = 0; i < std::ssize(actual.values); ++i) {
    if (std::abs(actual.values[i] - expected.values[i]) <= tolerance * largest) continue;
    throw RunError(fmt::format("{}, {} in place of {:.9g}.", cause, Place{&actual, i}.describe(), expected.values[i]));
  }
}

void expect_same(const Results& actual, const Results& expected, const std::string& cause) {
  const std::vector<const Matrix*> matrices = actual.all();
  for (std::size_t i = 0; i < matrices.size(); ++i) expect_same(*matrices[i], *expected.all()[i], 0, cause);
}

bool is_in_domain(const Subject& subject, double x) {
  return x >= subject.abi().domain_min && x <= subject.abi().domain_max;
}

/// Compares gradients with central differences of sum(output * output gradient), under the same noise.
class GradientCheck {
 public:
  GradientCheck(const Subject& subject, Inputs inputs, int mode)
      : subject_(subject), inputs_(std::move(inputs)), mode_(mode) {}

  void run(const char* advice) {
    constexpr std::int64_t max_probes = 48;
    const Results results = run_directly(subject_, inputs_, {.mode = mode_});
    for (std::size_t argument = 0; argument < results.gradients.size(); ++argument) {
      const Matrix& gradient = results.gradients[argument];
      const std::int64_t size = std::ssize(gradient.values);
      for (std::int64_t probe = 0; probe < std::min(size, max_probes); ++probe) {
        const std::int64_t i = size <= max_probes ? probe : (size - 1 + probe * probe_stride) % size;
        if (!subject_.is_differentiable(argument, i % gradient.columns) || (argument == 0 && is_at_kink(i))) continue;
        compare(argument, {&gradient, i}, advice);
      }
    }
  }

 private:
  bool is_at_kink(std::int64_t i) const {
    const double x = inputs_.arguments[0].values[i];
    const double offset = subject_.layer().plugin.is_loss() ? inputs_.given.values[i] : 0;
    const auto [kinks, count] = subject_.abi().kinks;
    return !is_in_domain(subject_, x - 1e-4) || !is_in_domain(subject_, x + 1e-4) ||
           std::any_of(kinks, kinks + count, [&](double kink) { return std::abs(x - offset - kink) < 1e-4; });
  }

  void compare(std::size_t argument, Place place, const char* advice) {
    double shown = 0;
    // The small step gets past a sharp bend or a kink that lies near, and the large one past rounding.
    for (const double step : {1e-7, 1e-5}) {
      const auto [estimate, rounding] = difference(inputs_.arguments[argument].values[place.index], step);
      if (std::abs(estimate - place.value()) <= 1e-6 * std::abs(estimate) + rounding) return;
      shown = estimate;
    }
    throw RunError(fmt::format("Wrong gradient in {}: {}, but finite differences at {:.9g} give {:.9g}.{}",
                               describe(Call{.mode = mode_}), place.describe(),
                               inputs_.arguments[argument].values[place.index], shown, advice));
  }

  /// The estimate, and how far off rounding may leave it.
  std::pair<double, double> difference(double& value, double step) {
    const double middle = value;
    const auto output_at = [&](double x) {
      value = x;
      return run_directly(subject_, inputs_, {.mode = mode_, .backward = false}).output.values;
    };
    const std::vector<double> above = output_at(middle + step);
    const std::vector<double> below = output_at(middle - step);
    value = middle;
    double change = 0;
    double size = 1;
    for (std::size_t i = 0; i < above.size(); ++i) {
      change += inputs_.output_gradient.values[i] * (above[i] - below[i]);
      if (above[i] != below[i]) size += std::abs(inputs_.output_gradient.values[i] * above[i]);
    }
    return {change / (2 * step), 1e-14 * size / step};
  }

  const Subject& subject_;
  Inputs inputs_;
  int mode_;
};

/// Random inputs never land where formulas tend to change, so these put some there.
Inputs with_round_values(const Subject& subject, Inputs inputs) {
  const std::vector<double> round{0, 1, -1, 0.5};
  std::vector<double>& x = inputs.arguments[0].values;
  for (std::size_t i = 0; i < std::min(x.size(), round.size()); ++i) {
    const double value = round[i] + (subject.layer().plugin.is_loss() ? inputs.given.values[i] : 0);
    if (is_in_domain(subject, value)) x[i] = value;
  }
  return inputs;
}

/// With `everywhere` false, only every other input is set, so that rows and columns hold very different values.
/// With it, the columns are constant, so that they have no variance and their bins no width.
Inputs with_extreme(const Subject& subject, Inputs inputs, double value, bool everywhere) {
  const auto set = [&](std::size_t argument, int phase) {
    Matrix& x = inputs.arguments[argument];
    for (std::int64_t i = 0; i < std::ssize(x.values); ++i) {
      const bool chosen = everywhere || (i / x.columns + i % x.columns + phase) % 2 == 0;
      if (chosen && subject.is_differentiable(0, i % x.columns)) x.values[i] = value;
    }
  };
  set(0, 0);
  for (std::size_t i = 0; i < subject.operands().size(); ++i) {
    using enum Operand::Kind;
    const Operand& operand = subject.operands()[i];
    std::vector<double>& values = inputs.arguments[i + 1].values;
    if (operand.kind == part) set(i + 1, operand.index);
    if (!everywhere) continue;
    if (operand.kind == batch_mean || operand.kind == bin_start || operand.kind == bin_end)
      std::ranges::fill(values, value);
    if (operand.kind == batch_variance) std::ranges::fill(values, 0);
  }
  return inputs;
}

/// Lamina would take the nearest row of the table, and many categories would then share it unnoticed.
void expect_rows_of_table(const Subject& subject, const Inputs& inputs, const Matrix& output) {
  const std::optional<Embedding>& embedding = subject.layer().embedding;
  if (!embedding || embedding->form != Embedding::Form::categories) return;
  for (std::size_t i = 0; i < output.values.size(); ++i) {
    if (output.values[i] >= 0 && output.values[i] < table_rows(*embedding)) continue;
    throw RunError(fmt::format("For category {} it gives row {}, but the table's rows are 0 to {}.",
                               inputs.arguments[0].values[i], output.values[i], table_rows(*embedding) - 1));
  }
}

/// What to do about a result that is not finite at this input.
std::string advice_on_extreme(const Subject& subject, bool everywhere) {
  const auto has = [&](Operand::Kind kind) { return std::ranges::count(subject.operands(), kind, &Operand::kind) > 0; };
  return fmt::format(
      "Rewrite the formula, perhaps with lamina::sigmoid or lamina::softplus, or declare LAMINA_DOMAIN.{}{}",
      everywhere && has(Operand::Kind::batch_variance) ? " The variance was 0, as for a constant column." : "",
      everywhere && has(Operand::Kind::bin_end) ? " The bin's edges were equal, as where values tie." : "");
}

Inputs diverged(const Subject& subject, Inputs inputs) {
  for (std::size_t argument = 0; argument < inputs.arguments.size(); ++argument) {
    Matrix& matrix = inputs.arguments[argument];
    for (std::int64_t i = 0; i < std::ssize(matrix.values); ++i) {
      if (subject.is_differentiable(argument, i % matrix.columns)) matrix.values[i] = NAN;
    }
  }
  std::ranges::fill(inputs.output_gradient.values, NAN);
  return inputs;
}

}  // namespace

void check_guard_bands(const Plugin& plugin) {
  for_each_subject(plugin, odd_shapes(), [](const Subject& subject) {
    const std::vector trials{make_inputs(subject, 1), make_inputs(subject, 2)};
    for (const Call& call : all_calls(subject)) run_directly(subject, trials, call);
  });
}

void check_odd_shapes(const Plugin& plugin) {
  for_each_subject(plugin, odd_shapes(), [](const Subject& subject) {
    const Inputs inputs = make_inputs(subject, 1);
    const char* advice =
        subject.is_general()
            ? "Does it read out of bounds, add to a result instead of overwriting it, or lack a backward_needs_ trait?"
            : "If it is not defined for every input, declare LAMINA_DOMAIN.";
    for (Call call : all_calls(subject)) {
      const Results results = run_directly(subject, inputs, call);
      if (const auto place = first_not_finite(results)) {
        throw RunError(fmt::format("On ordinary inputs in {}, {}. {}", describe(call), place->describe(), advice));
      }
      expect_rows_of_table(subject, inputs, results.output);
      if (call.dtype == LAMINA_FLOAT32) {
        expect_same(results.output, run_directly(subject, inputs, {LAMINA_FLOAT64, call.mode, false}).output, 1e-3,
                    "In fp32, against fp64");
      } else if (subject.is_general()) {
        call.input_gradient = false;
        expect_same(run_directly(subject, inputs, call), results, "Without an input gradient to write");
      }
    }
  });
}

bool has_surrogates(const Plugin& plugin) {
  const Subject subject = make_subjects(plugin, {{16, 12}}).front();
  const Inputs inputs = make_inputs(subject, 1);
  const auto output = [&](int mode) { return run_directly(subject, inputs, {.mode = mode, .backward = false}).output; };
  return output(LAMINA_MODE_SURROGATE).values != output(LAMINA_MODE_TRAINING).values;
}

void check_gradients(const Plugin& plugin) {
  for_each_subject(plugin, small_shapes(), [](const Subject& subject) {
    const Inputs inputs = make_inputs(subject, 1);
    GradientCheck(subject, inputs, LAMINA_MODE_SURROGATE).run("");
    if (subject.is_general())
      return GradientCheck(subject, inputs, LAMINA_MODE_INFERENCE).run(" A frozen layer runs this way.");
    if (subject.abi().kind == LAMINA_KIND_ROW || subject.is_activation || !subject.variation.empty()) return;
    GradientCheck(subject, with_round_values(subject, inputs), LAMINA_MODE_SURROGATE)
        .run(" If the slope jumps there, declare LAMINA_KINKS.");
  });
}

void check_extreme_inputs(const Plugin& plugin) {
  for_each_subject(plugin, small_shapes(), [](const Subject& subject) {
    const Inputs ordinary = make_inputs(subject, 1);
    for (const double wanted : {0.0, 1e-30, -1e-30, 30.0, -30.0, 100.0, -100.0, 1000.0, -1000.0, 1e4, -1e4}) {
      const double value = std::clamp(wanted, subject.abi().domain_min, subject.abi().domain_max);
      for (const bool everywhere : {true, false}) {
        for (const Call& call : all_calls(subject)) {
          const Results results = run_directly(subject, with_extreme(subject, ordinary, value, everywhere), call);
          const auto place = first_not_finite(results);
          if (!place) continue;
          throw RunError(fmt::format("{} at inputs of {:g}: in {}, {}. {}",
                                     std::abs(value) > 1 ? "Overflow" : "No finite result", value, describe(call),
                                     place->describe(), advice_on_extreme(subject, everywhere)));
        }
      }
    }
  });
}

void check_isolation(const Plugin& plugin) {
  for_each_subject(plugin, small_shapes(), [](const Subject& subject) {
    const std::vector trials{make_inputs(subject, 1), make_inputs(subject, 2), make_inputs(subject, 3)};
    for (const Call& call : all_calls(subject)) {
      for (std::size_t watched = 0; watched < trials.size(); ++watched) {
        const Results alone = run_directly(subject, trials[watched], call);
        expect_same(run_directly(subject, trials[watched], call), alone,
                    "It keeps something from call to call, which leaks between trials: the second time");
        std::vector<Inputs> together = trials;
        const std::string cause = fmt::format("A leak between trials: in trial {} of 3", watched);
        expect_same(run_directly(subject, together, call)[watched], alone, cause);
        for (std::size_t other = 0; other < trials.size(); ++other) {
          if (other != watched) together[other] = diverged(subject, trials[other]);
        }
        expect_same(run_directly(subject, together, call)[watched], alone, cause + ", beside trials that are NaN");
      }
    }
  });
}

}  // namespace lamina::conformance
