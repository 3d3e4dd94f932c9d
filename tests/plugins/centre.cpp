// A general layer that looks across the rows of a batch, and so across the ranks that share it.

#include <lamina/general.h>

template <class S> struct Element {
  lamina::View<const S> values;

  S operator()(int trial, int row, int column) const { return values(trial, row, column); }
};

template <class S> struct LessMean {
  lamina::View<const S> values;
  lamina::View<S> sums, result;
  S rows;

  void operator()(int trial, int row, int column) const {
    result(trial, row, column) = values(trial, row, column) - sums(trial, 0, column) / rows;
  }
};

#if LAMINA_HOST
struct Centre {
  int width = 0;

  void setup(lamina::Setup& setup) {
    width = setup.input_width();
    setup.workspace(width);
  }

  template <class S> void forward(const lamina::Pass<S>& pass) const { centre(pass, pass.input(), pass.output()); }

  template <class S> void backward(const lamina::Pass<S>& pass) const {
    if (pass.input_gradient()) centre(pass, pass.output_gradient(), pass.input_gradient());
  }

  template <class S> void centre(const lamina::Pass<S>& pass, lamina::View<const S> from, lamina::View<S> to) const {
    pass.sum_rows(width, Element<S>{from}, pass.workspace());
    if (pass.training()) pass.sum_across_ranks(pass.workspace(), width);
    const S rows = S(pass.training() ? pass.total_rows() : pass.rows());
    pass.for_each(pass.rows(), width, LessMean<S>{from, pass.workspace(), to, rows});
  }
};
LAMINA_GENERAL(Centre, "Subtracts each column's mean over the batch");
#endif
