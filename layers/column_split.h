#pragma once

#include <lamina/general.h>

/// An embedding's view of its input. Its output is `width` columns for each chosen one, and then the others unchanged.
struct ColumnSplit {
  std::vector<int> chosen;
  std::vector<int> others;
  int embedded_width = 0;

  ColumnSplit() = default;

  /// Chooses the columns of one LAMINA_COLUMN_ kind and declares the output. `complaint` is for an input without any.
  ColumnSplit(lamina::Setup& setup, int kind, int width, const char* complaint) {
    const auto input = setup.input_columns();
    for (int i = 0; i < setup.input_width(); ++i) (input[i].kind == kind ? chosen : others).push_back(i);
    if (chosen.empty()) throw std::invalid_argument(complaint);
    setup.output(lamina::Index{count()} * width);  // Refuses a width that is too large, before it takes memory.
    embedded_width = count() * width;
    std::vector<LaminaColumn> output(embedded_width, {LAMINA_COLUMN_DERIVED, 0, -1});
    for (const int i : others) output.push_back(input[i]);
    setup.output(output);
  }

  int count() const { return static_cast<int>(chosen.size()); }

  template <class S> void forward_others(const lamina::Pass<S>& pass) const {
    pass.gather(pass.input(), others, pass.output().from(embedded_width));
  }

  template <class S> void backward_others(const lamina::Pass<S>& pass) const {
    pass.scatter(pass.output_gradient().from(embedded_width), others, pass.input_gradient());
  }

  /// [rows, chosen].
  lamina::Traced trace_chosen(lamina::Traced x) const { return pick(x, chosen); }

  /// `embedded` is [rows, embedded_width].
  lamina::Traced trace_output(lamina::Traced embedded, lamina::Traced x) const {
    return others.empty() ? embedded : lamina::Traced::node("Concat", {embedded, pick(x, others)}, {{"axis", 1}});
  }

  lamina::Traced trace_flat(lamina::Traced embedded) const {
    return lamina::Traced::node("Reshape", {embedded, lamina::Traced::integers({-1, embedded_width})});
  }

 private:
  static lamina::Traced pick(lamina::Traced x, const std::vector<int>& columns) {
    return lamina::Traced::node("Gather", {x, lamina::Traced::integers({columns.begin(), columns.end()})},
                                {{"axis", 1}});
  }
};
