#include <lamina/general.h>

using lamina::View;

/// Row i belongs to member i % members, and each member has its own row of the bias.
template <class S> struct AddBias {
  View<S> output;
  View<S> bias;
  int members;

  void operator()(int trial, int row, int column) const {
    output(trial, row, column) += bias(trial, row % members, column);
  }
};

/// What a row adds to the bias of one member.
template <class S> struct BiasTerm {
  View<const S> dy;
  int member, members;

  S operator()(int trial, int row, int column) const { return row % members == member ? dy(trial, row, column) : 0; }
};

#if LAMINA_HOST
/// Lamina runs these passes only with `train.fusion: false`, as the reference for its own products.
template <bool PerMember> struct Affine {
  LAMINA_WIDTH(units, "Outputs");
  LAMINA_OPTION(bias, true, "Whether to add a trained bias");
  LAMINA_INITIALIZER(init, "Starting weights; by default uniform within 1 / sqrt(inputs) of zero");
  LAMINA_INITIALIZER(bias_init, "Starting bias; by default uniform within 1 / sqrt(inputs) of zero");
  LAMINA_TRAITS(lamina::affine | lamina::backward_needs_input | (PerMember ? lamina::per_member : std::uint64_t{0}));

  enum Tensor { weight_tensor, bias_tensor };
  int inputs = 0;
  int members = 1;

  void setup(lamina::Setup& setup) {
    inputs = setup.input_width();
    members = PerMember ? setup.members() : 1;
    const auto shaped = [&](std::vector<lamina::Index> shape) {
      if (PerMember) shape.insert(shape.begin(), members);
      return shape;
    };
    const double bound = 1 / std::sqrt(inputs);
    const auto start = lamina::Start::uniform(-bound, bound);
    setup.output(units);
    setup.parameter("weight", shaped({units, inputs}), start.unless(init, inputs, units));
    if (bias) setup.parameter("bias", shaped({units}), start.unless(bias_init, inputs, units));
  }

  template <class S> void forward(const lamina::Pass<S>& pass) const {
    for (int member = 0; member < members; ++member) {
      pass.product(pass.rows() / members, units, inputs, rows_of(pass.input(), member), false,
                   pass.tensor(weight_tensor, member), true, rows_of(pass.output(), member));
    }
    if (bias) pass.for_each(pass.rows(), units, AddBias<S>{pass.output(), pass.tensor(bias_tensor), members});
  }

  template <class S> void backward(const lamina::Pass<S>& pass) const {
    const int rows = pass.rows() / members;
    for (int member = 0; member < members; ++member) {
      const auto dy = rows_of(pass.output_gradient(), member);
      pass.product(units, inputs, rows, dy, true, rows_of(pass.input(), member), false,
                   pass.gradient(weight_tensor, member));
      if (bias)
        pass.sum_rows(units, BiasTerm<S>{pass.output_gradient(), member, members}, pass.gradient(bias_tensor, member));
      if (const auto dx = pass.input_gradient())
        pass.product(rows, inputs, units, dy, false, pass.tensor(weight_tensor, member), false, rows_of(dx, member));
    }
  }

  lamina::Traced trace(lamina::Traced x, std::vector<lamina::Traced> tensors) const {
    using lamina::Traced;
    if (!PerMember) {
      tensors.insert(tensors.begin(), x);
      return Traced::node("Gemm", tensors, {{"transB", 1}});
    }
    const auto reshaped = [](Traced value, const std::vector<lamina::Index>& shape) {
      return Traced::node("Reshape", {value, Traced::integers(shape)});
    };
    const Traced y = reshaped(Traced::node("MatMul", {tensors[weight_tensor], reshaped(x, {-1, members, inputs, 1})}),
                              {-1, members, units});
    return reshaped(bias ? y + tensors[bias_tensor] : y, {-1, units});
  }

  template <class T> View<T> rows_of(View<T> all, int member) const {
    return all.part(member * all.row_stride, members * all.row_stride);
  }
};

struct Linear : Affine<false> {};
LAMINA_GENERAL(Linear, "x W' + b, with W stored as [outputs, inputs]");

struct MemberLinear : Affine<true> {};
LAMINA_GENERAL(MemberLinear, "A Linear for each member, with W stored as [members, outputs, inputs]");
#endif
