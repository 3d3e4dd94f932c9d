#include <lamina/general.h>

using lamina::View;

/// One categorical column. Index 0 stands for a missing or unknown category, and for anything that is no index.
template <class S> struct Categories {
  View<const S> x;
  int count;

  int operator()(int trial, int row) const {
    const S value = x(trial, row, 0);
    return value >= 0 && value < S(count) ? static_cast<int>(value) : 0;
  }
};

template <class S> struct LookUp {
  Categories<S> category;
  View<S> table, y;

  void operator()(int trial, int row, int column) const {
    y(trial, row, column) = table(trial, category(trial, row), column);
  }
};

/// What a row adds to one place of the table's gradient.
template <class S> struct TableTerm {
  Categories<S> category;
  View<const S> dy;
  int width;

  S operator()(int trial, int row, int place) const {
    return category(trial, row) == place / width ? dy(trial, row, place % width) : 0;
  }
};

template <class S> struct Clear {
  View<S> values;

  void operator()(int trial, int row, int column) const { values(trial, row, column) = 0; }
};

#if LAMINA_HOST
#include "column_split.h"

struct Embedding {
  LAMINA_OPTION(embedding_dim, 8, "Outputs for each categorical column", .min = 1, .max = 4096);
  LAMINA_INITIALIZER(init, "Starting vectors; by default standard normal. That of an unknown category starts at 0");
  LAMINA_TRAITS(lamina::category_indices | lamina::backward_needs_input);

  ColumnSplit split;
  /// The columns' tables stand one below another in one tensor. This has the first row of each, and then the end.
  std::vector<lamina::Index> starts{0};

  void setup(lamina::Setup& setup) {
    split = {setup, LAMINA_COLUMN_CATEGORY, embedding_dim,
             "It has no categorical column to embed. It must be the first layer, and a column of numbers counts only "
             "if `data.categorical` names it."};
    for (const int column : split.chosen) starts.push_back(starts.back() + setup.input_columns()[column].categories);
    if (starts.back() * embedding_dim > std::numeric_limits<int>::max()) {
      throw std::invalid_argument("Its table would hold more than 2^31 values. Lower `embedding_dim`.");
    }
    setup.parameter("weight", {starts.back(), embedding_dim},
                    lamina::Start::normal(0, 1).unless(init, embedding_dim, starts.back()));
  }

  // Training may never meet an unknown category, whose vector would then stay random.
  void fit(const lamina::Fit& fit) const {
    for (int i = 0; i < split.count(); ++i) {
      for (int column = 0; column < embedding_dim; ++column) fit.tensor(0)[starts[i] * embedding_dim + column] = 0;
    }
  }

  template <class S> void forward(const lamina::Pass<S>& pass) const {
    for (int i = 0; i < split.count(); ++i) {
      pass.for_each(pass.rows(), embedding_dim,
                    LookUp<S>{categories(pass, i), table(pass.tensor(0), i), pass.output().from(i * embedding_dim)});
    }
    split.forward_others(pass);
  }

  template <class S> void backward(const lamina::Pass<S>& pass) const {
    for (int i = 0; i < split.count(); ++i) {
      const TableTerm<S> term{categories(pass, i), pass.output_gradient().from(i * embedding_dim), embedding_dim};
      sum_table(pass, term, table(pass.gradient(0), i));
    }
    if (const View<S> dx = pass.input_gradient()) {
      for (const int column : split.chosen) pass.for_each(pass.rows(), 1, Clear<S>{dx.from(column)});
      split.backward_others(pass);
    }
  }

  lamina::Traced trace(lamina::Traced x, const std::vector<lamina::Traced>& tensors) const {
    using lamina::Traced;
    const Traced first_rows = Traced::integers({starts.begin(), starts.end() - 1});
    const Traced rows = Traced::node("Add", {split.trace_chosen(x).to_int64(), first_rows});
    return split.trace_output(split.trace_flat(Traced::node("Gather", {tensors[0], rows})), x);
  }

  /// Without atomic adds, a GPU has each place of the table look through the batch. A CPU can go row by row.
  template <class S> void sum_table(const lamina::Pass<S>& pass, const TableTerm<S>& term, View<S> sums) const {
    if (pass.on_gpu()) return pass.sum_rows(term.category.count * embedding_dim, term, sums);
    pass.for_each(term.category.count, embedding_dim, Clear<S>{sums});
    pass.for_each(pass.rows(), embedding_dim, [&](int trial, int row, int column) {
      sums(trial, term.category(trial, row), column) += term.dy(trial, row, column);
    });
  }

  template <class S> Categories<S> categories(const lamina::Pass<S>& pass, int i) const {
    return {pass.input().from(split.chosen[i]), static_cast<int>(starts[i + 1] - starts[i])};
  }

  template <class S> View<S> table(View<S> all, int i) const { return all.from(starts[i] * embedding_dim); }
};
LAMINA_GENERAL(Embedding,
               "A trained vector for each category of each categorical column, followed by the other columns");
#endif
