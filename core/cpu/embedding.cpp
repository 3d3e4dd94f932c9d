// A stage of embeddings on the CPU. A thread takes one column through all the rows, so each gradient has one owner.

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "base/parallel.h"
#include "cpu/batch.h"
#include "cpu/gemm.h"
#include "cpu/product.h"
#include "cpu/scratch.h"
#include "cpu/simd.h"
#include "model/instance.h"

namespace lamina {
namespace {

using Form = Embedding::Form;

constexpr int tile_rows = 64;
/// The rows of a tile are a multiple of this, so that its loops run on whole vectors.
constexpr int line_multiple = 16;

/// Adds the sum of each of `count` lines to its place in `sums`.
template <class S> LAMINA_VECTORISED void add_line_sums(const S* lines, int count, int length, S* sums) {
  for (int i = 0; i < count; ++i) {
    std::array<S, line_multiple> partial{};
    for (int done = 0; done < length; done += line_multiple, lines += line_multiple) {
      for (int lane = 0; lane < line_multiple; ++lane) partial[lane] += lines[lane];
    }
    for (int half = line_multiple / 2; half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane) partial[lane] += partial[lane + half];
    }
    sums[i] += partial[0];
  }
}

/// Each line is filled with its own value, or with one for all where `stride` is 0.
template <class S> LAMINA_VECTORISED void fill_lines(const S* values, int stride, int count, int length, S* lines) {
  for (std::int64_t i = 0; i < count; ++i) {
    const S value = values[i * stride];
    for (int done = 0; done < length; done += line_multiple, lines += line_multiple)
      std::fill_n(lines, line_multiple, value);
  }
}

/// Copies rows of `width` values. Each side has its own stride, which is 0 to repeat one row.
template <class S>
LAMINA_VECTORISED void copy_rows(const S* from, std::int64_t from_stride, int rows, int width, S* to,
                                 std::int64_t to_stride) {
  for (int row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    // Pieces of a fixed size need no call of memcpy.
    int done = 0;
    for (; done + 8 <= width; done += 8) std::memcpy(to + done, from + done, 8 * sizeof(S));
    for (; done < width; ++done) to[done] = from[done];
  }
}

/// The rows of `a` and `b` lie `stride` apart, and those of the product side by side. Each is also added to `sums`.
template <class S>
LAMINA_VECTORISED void multiply_rows(const S* a, const S* b, std::int64_t stride, int rows, int width,
                                     S* __restrict product, S* __restrict sums) {
  for (int row = 0; row < rows; ++row, a += stride, b += stride, product += width) {
    for (int i = 0; i < width; ++i) sums[i] += product[i] = a[i] * b[i];
  }
}

/// What the forms of embedding share: the buffers, and the calls of the formula.
template <class S> class EmbeddingRun {
 protected:
  EmbeddingRun(const CpuBatch<S>& batch, const Stage& stage, const EmbeddedColumns& columns)
      : batch_(batch),
        layer_(batch.model().layers[columns.layer]),
        embedding_(layer_.embedding.value()),
        rows_(batch.rows() * stage.members),
        inputs_(batch.plan.buffers[stage.input].stride),
        outputs_(batch.plan.buffers[stage.output].stride),
        scratch_(thread_scratch()),
        arguments_(thread_arguments()) {
    scratch_.reset();
    arguments_.clear();
  }

  S* tensor(S* flat, int number) const { return flat + batch_.layout.places[layer_.tensors[number]].offset; }

  /// Adds an argument of the formula, for the caller to fill.
  S* add_argument(std::int64_t count) {
    S* values = scratch_.take(count);
    arguments_.push_back(values);
    return values;
  }

  void add_constant(std::int64_t count, S value) { std::fill_n(add_argument(count), count, value); }

  LaminaFormulaCall call(int rows, int width) const {
    LaminaFormulaCall result = formula_call(batch_, rows, width);
    result.arguments = arguments_.data();
    return result;
  }

  void run_formula(int rows, int width, S* result, S* slope = nullptr) const {
    LaminaFormulaCall forward = call(rows, width);
    forward.result = result;
    forward.slope = slope;
    expect_success(layer_, layer_.plugin.abi->formula_forward(layer_.instance.get(), &forward));
  }

  const CpuBatch<S>& batch_;
  const Layer& layer_;
  const Embedding& embedding_;
  int rows_;
  /// The widths of the stage's input and output.
  std::int64_t inputs_;
  std::int64_t outputs_;
  Scratch<S>& scratch_;
  std::vector<const void*>& arguments_;

 private:
  static Scratch<S>& thread_scratch() {
    thread_local Scratch<S> scratch;
    return scratch;
  }
  static std::vector<const void*>& thread_arguments() {
    thread_local std::vector<const void*> arguments;
    return arguments;
  }
};

/// Where one embedded column lies in the stage's buffers. Those that the pass lacks are null.
template <class S> struct ColumnPlaces {
  ColumnPlaces(const CpuBatch<S>& batch, const Stage& stage, int input, int output) {
    const auto from = [&](int buffer, int column) { return buffer < 0 ? nullptr : batch.at(buffer) + column; };
    x = from(stage.input, input);
    dx = from(stage.input_gradient, input);
    y = from(stage.output, output);
    slope = from(stage.slope, output);
    dy = from(stage.output_gradients.empty() ? -1 : stage.output_gradients[0], output);
  }

  S *x, *dx, *y, *slope, *dy;
};

/// One categorical column.
template <class S> class Lookup : EmbeddingRun<S> {
  using Base = EmbeddingRun<S>;
  using Base::batch_, Base::layer_, Base::embedding_, Base::rows_, Base::inputs_, Base::outputs_, Base::scratch_;

 public:
  Lookup(const CpuBatch<S>& batch, const Stage& stage, const EmbeddedColumns& columns, int index)
      : Base(batch, stage, columns),
        places_(batch, stage, columns.inputs[index], columns.first_output + index * embedding_.width),
        first_(embedding_.table_starts[index]),
        count_(embedding_.table_starts[index + 1] - first_),
        chosen_(scratch_.take(rows_)) {
    S* x = this->add_argument(rows_);
    for (int row = 0; row < rows_; ++row) x[row] = places_.x[row * inputs_];
    for (const Operand& operand : layer_.operands)
      this->add_constant(rows_, operand.kind == Operand::Kind::table_rows ? S(count_) : S(operand.values[0]));
    this->run_formula(rows_, 1, chosen_);
  }

  void forward() const {
    for (int row = 0; row < rows_; ++row)
      std::copy_n(vector_of(batch_.weights, row), embedding_.width, places_.y + row * outputs_);
  }

  void backward() const {
    S* table = this->tensor(batch_.gradients, Embedding::weight);
    std::fill_n(table + first_ * embedding_.width, count_ * embedding_.width, S(0));
    for (int row = 0; row < rows_; ++row) {
      S* sum = vector_of(batch_.gradients, row);
      std::transform(sum, sum + embedding_.width, places_.dy + row * outputs_, sum, std::plus<>());
      if (places_.dx != nullptr) places_.dx[row * inputs_] = 0;
    }
  }

 private:
  S* vector_of(S* flat, int row) const {
    const S chosen = chosen_[row];
    const std::int64_t own = chosen >= S(count_) ? count_ - 1 : chosen > 0 ? static_cast<std::int64_t>(chosen) : 0;
    return this->tensor(flat, Embedding::weight) + (first_ + own) * embedding_.width;
  }

  ColumnPlaces<S> places_;
  std::int64_t first_;
  std::int64_t count_;
  S* chosen_;
};

/// One numeric column. The formula's arrays are transposed: each has a line of a tile's rows for every term or code.
template <class S> class Encoding : EmbeddingRun<S> {
  using Base = EmbeddingRun<S>;
  using Base::batch_, Base::layer_, Base::embedding_, Base::rows_, Base::inputs_, Base::outputs_, Base::scratch_;

 public:
  Encoding(const CpuBatch<S>& batch, const Stage& stage, const EmbeddedColumns& columns, int index)
      : Base(batch, stage, columns),
        places_(batch, stage, columns.inputs[index], columns.first_output + index * embedding_.width),
        index_(index),
        terms_(embedding_.terms),
        codes_(terms_ * embedding_.codes),
        width_(embedding_.width),
        line_(static_cast<int>(std::min<std::int64_t>(round_up(rows_, line_multiple), tile_rows))),
        x_(this->add_argument(std::int64_t{terms_} * line_)),
        weight_(own_weight(batch.weights)),
        encoded_(lines(codes_)) {
    for (const Operand& operand : layer_.operands) {
      const bool is_constant = operand.kind == Operand::Kind::constant;
      const S constant = is_constant ? S(operand.values[0]) : S(0);
      fill_lines(is_constant ? &constant : of_column(batch.weights, operand), is_constant ? 0 : 1, terms_, line_,
                 this->add_argument(std::int64_t{terms_} * line_));
    }
    if (batch.plan.bf16_products) {
      S* copy = scratch_.take(std::int64_t{width_} * codes_);
      std::copy_n(weight_, std::int64_t{width_} * codes_, copy);
      weight_ = round_if_asked(copy, std::int64_t{width_} * codes_);
    }
  }

  void forward() {
    S* turned = scratch_.take(std::int64_t{codes_} * width_);
    transpose(weight_, codes_, width_, codes_, turned, width_);
    S* z = lines(width_);
    S* y = lines(width_);
    S* slope = places_.slope != nullptr ? lines(width_) : nullptr;
    const S* bias = this->tensor(batch_.weights, Embedding::bias) + std::int64_t{index_} * width_;
    const void* argument = z;
    LaminaFormulaCall activation = formula_call(batch_, line_, width_);
    activation.arguments = &argument;
    activation.result = y;
    activation.slope = slope;
    for (int first = 0; first < rows_; first += line_) {
      const int rows = encode(first);
      copy_rows(bias, 0, line_, width_, z, width_);
      gemm<S>({0, 1, 0, line_, width_, codes_, {encoded_, 0, line_}, {turned, 0, width_}, {z, 0, width_}}, true);
      expect_success(layer_, layer_.plugin.abi->activate(layer_.instance.get(), &activation));
      copy_rows(y, width_, rows, width_, places_.y + first * outputs_, outputs_);
      if (slope != nullptr) copy_rows(slope, width_, rows, width_, places_.slope + first * outputs_, outputs_);
    }
  }

  void backward() {
    S* turned_gradient = scratch_.take(std::int64_t{codes_} * width_);
    S* bias_gradient = this->tensor(batch_.gradients, Embedding::bias) + std::int64_t{index_} * width_;
    std::fill_n(turned_gradient, std::int64_t{codes_} * width_, S(0));
    std::fill_n(bias_gradient, width_, S(0));
    bool reaches_formula = places_.dx != nullptr;
    for (const Operand& operand : layer_.operands) {
      if (operand.kind != Operand::Kind::parameter) continue;
      std::fill_n(of_column(batch_.gradients, operand), terms_, S(0));
      reaches_formula = true;
    }
    S* dz = lines(width_);
    S* code_gradients = lines(codes_);
    thread_local std::vector<void*> gradients;
    gradients.resize(this->arguments_.size());
    for (void*& gradient : gradients) gradient = lines(terms_);
    for (int first = 0; first < rows_; first += line_) {
      const int rows = encode(first);
      if (rows < line_) std::fill_n(dz, width_ * line_, S(0));
      multiply_rows(places_.dy + first * outputs_, places_.slope + first * outputs_, outputs_, rows, width_, dz,
                    bias_gradient);
      const LaminaView by_rows{round_if_asked(dz, width_ * line_), 0, width_};
      gemm<S>({0, 0, 0, codes_, width_, line_, {encoded_, 0, line_}, by_rows, {turned_gradient, 0, width_}}, true);
      if (!reaches_formula) continue;
      gemm<S>({0, 1, 1, codes_, line_, width_, {weight_, 0, codes_}, by_rows, {code_gradients, 0, line_}});
      back_through_formula(first, rows, code_gradients, gradients);
    }
    transpose(turned_gradient, width_, codes_, width_, own_weight(batch_.gradients), codes_);
  }

 private:
  S* lines(int count) { return scratch_.take(std::int64_t{count} * line_); }
  S* own_weight(S* flat) const {
    return this->tensor(flat, Embedding::weight) + std::int64_t{index_} * width_ * codes_;
  }

  S* of_column(S* flat, const Operand& operand) const {
    const TensorPlace& place = batch_.layout.places[operand.index];
    return flat + place.row_offset(index_) + (operand.kind == Operand::Kind::bin_end ? 1 : 0);
  }

  S* round_if_asked(S* values, std::int64_t count) const {
    if (batch_.plan.bf16_products)
      std::transform(values, values + count, values, [](S value) { return to_bf16(static_cast<float>(value)); });
    return values;
  }

  /// Returns the tile's rows. The lines are filled up with its last row, which has finite codes if any row has.
  int encode(int first) {
    const int rows = std::min(line_, rows_ - first);
    for (int row = 0; row < line_; ++row) x_[row] = places_.x[(first + std::min(row, rows - 1)) * inputs_];
    copy_rows(x_, 0, terms_ - 1, line_, x_ + line_, line_);
    this->run_formula(terms_, line_, encoded_);
    round_if_asked(encoded_, std::int64_t{codes_} * line_);
    return rows;
  }

  void back_through_formula(int first, int rows, const S* code_gradients, const std::vector<void*>& gradients) const {
    LaminaFormulaCall backward = this->call(terms_, line_);
    backward.result_gradient = code_gradients;
    backward.gradients = gradients.data();
    expect_success(layer_, layer_.plugin.abi->formula_backward(layer_.instance.get(), &backward));
    for (std::size_t i = 0; i < layer_.operands.size(); ++i) {
      const Operand& operand = layer_.operands[i];
      if (operand.kind == Operand::Kind::parameter)
        add_line_sums(static_cast<const S*>(gradients[i + 1]), terms_, line_, of_column(batch_.gradients, operand));
    }
    for (int row = 0; places_.dx != nullptr && row < rows; ++row) {
      S sum = 0;
      for (int term = 0; term < terms_; ++term) sum += static_cast<const S*>(gradients[0])[term * line_ + row];
      places_.dx[(first + row) * inputs_] = sum;
    }
  }

  ColumnPlaces<S> places_;
  int index_;
  int terms_;
  /// Of all terms together.
  int codes_;
  int width_;
  int line_;
  S* x_;
  S* weight_;
  S* encoded_;
};

/// Some rows of projections. Their products are never rounded to bf16, which would scramble the phases of waves.
template <class S> class Projection : EmbeddingRun<S> {
  using Base = EmbeddingRun<S>;
  using Base::batch_, Base::layer_, Base::embedding_, Base::rows_, Base::inputs_, Base::outputs_, Base::scratch_;

 public:
  Projection(const CpuBatch<S>& batch, const Stage& stage, const EmbeddedColumns& columns, int tile)
      : Base(batch, stage, columns),
        places_(batch, stage, 0, 0),
        first_(std::int64_t{tile} * tile_rows),
        count_(static_cast<int>(std::min<std::int64_t>(tile_rows, rows_ - first_))),
        terms_(embedding_.terms),
        matrix_{this->tensor(batch.weights, Embedding::weight), 0, inputs_} {}

  void forward() {
    S* projected = scratch_.take(std::int64_t{count_} * terms_);
    const LaminaView x{places_.x + first_ * inputs_, 0, inputs_};
    cpu_product<S>({0, 0, 1, count_, terms_, inputs_, x, matrix_, {projected, 0, terms_}}, false);
    this->arguments_.push_back(nullptr);
    for (const Operand& operand : layer_.operands) this->add_constant(terms_, S(operand.values[0]));
    for (int row = 0; row < count_; ++row) {
      const std::int64_t at = (first_ + row) * outputs_;
      this->arguments_[0] = projected + std::int64_t{row} * terms_;
      this->run_formula(1, terms_, places_.y + at, places_.slope != nullptr ? places_.slope + at : nullptr);
    }
  }

  void backward() {
    S* gradient = scratch_.take(std::int64_t{count_} * terms_);
    std::fill_n(gradient, std::int64_t{count_} * terms_, S(0));
    for (std::int64_t row = 0; row < count_; ++row) {
      const std::int64_t at = (first_ + row) * outputs_;
      for (int i = 0; i < outputs_; ++i)
        gradient[row * terms_ + i % terms_] += places_.dy[at + i] * places_.slope[at + i];
    }
    const LaminaView dx{places_.dx + first_ * inputs_, 0, inputs_};
    cpu_product<S>({0, 0, 0, count_, inputs_, terms_, {gradient, 0, terms_}, matrix_, dx}, false);
  }

 private:
  ColumnPlaces<S> places_;
  std::int64_t first_;
  int count_;
  int terms_;
  LaminaView matrix_;
};

template <class Part, class S>
void run_parts(const CpuBatch<S>& batch, const Stage& stage, const EmbeddedColumns& columns, bool backward,
               std::int64_t parts) {
  const auto run = [&](std::int64_t index) {
    Part part(batch, stage, columns, static_cast<int>(index));
    backward ? part.backward() : part.forward();
  };
  // Neighbouring columns share cache lines in every row, so each thread takes one stretch of them.
  const bool is_large = std::int64_t{batch.rows()} * batch.plan.buffers[stage.output].width >= min_thread_values;
  const std::int64_t stretches = is_large ? std::min<std::int64_t>(parts, free_threads()) : 1;
  parallel_for(stretches, [&](std::int64_t stretch) {
    for (std::int64_t index = parts * stretch / stretches; index < parts * (stretch + 1) / stretches; ++index)
      run(index);
  });
}

template <class S> void copy_columns(const CpuBatch<S>& batch, const Stage& stage, bool backward) {
  const std::int64_t inputs = batch.plan.buffers[stage.input].width;
  const std::int64_t outputs = batch.plan.buffers[stage.output].width;
  const ColumnPlaces<S> places(batch, stage, 0, static_cast<int>(outputs - std::ssize(stage.copied)));
  if (backward && places.dx == nullptr) return;
  for (std::int64_t row = 0; row < batch.rows() * stage.members; ++row) {
    for (std::int64_t i = 0; i < std::ssize(stage.copied); ++i) {
      const std::int64_t from = row * inputs + stage.copied[i];
      backward ? places.dx[from] = places.dy[row * outputs + i] : places.y[row * outputs + i] = places.x[from];
    }
  }
}

}  // namespace

template <class S> void run_embedding(const CpuBatch<S>& batch, const Stage& stage, bool backward) {
  for (const EmbeddedColumns& columns : stage.embedded) {
    const Layer& layer = batch.model().layers[columns.layer];
    if (backward && layer.frozen && stage.input_gradient < 0) continue;
    const Form form = layer.embedding.value().form;
    const std::int64_t count = std::ssize(columns.inputs);
    if (form == Form::categories) run_parts<Lookup<S>>(batch, stage, columns, backward, count);
    if (form == Form::numbers) run_parts<Encoding<S>>(batch, stage, columns, backward, count);
    if (form == Form::projections)
      run_parts<Projection<S>>(batch, stage, columns, backward, ceil_div(batch.rows() * stage.members, tile_rows));
  }
  copy_columns(batch, stage, backward);
}

template void run_embedding(const CpuBatch<float>&, const Stage&, bool);
template void run_embedding(const CpuBatch<double>&, const Stage&, bool);

}  // namespace lamina
