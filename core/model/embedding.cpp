#include "model/embedding.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/parallel.h"
#include "model/instance.h"

namespace lamina {
namespace {

using Form = Embedding::Form;

// A thread of a GPU holds all the codes of its terms in registers.
constexpr int max_codes = 4;

LaminaEmbedding declared_embedding(const Layer& layer) {
  LaminaEmbedding declared{};
  declared.size = LAMINA_SIZE_THROUGH(LaminaEmbedding, deviation);
  if (const LaminaStatus failure = layer.plugin.abi->embedding(layer.instance.get(), &declared)) refuse(layer, failure);
  return declared;
}

bool is_edge(const Operand& operand) {
  return operand.kind == Operand::Kind::bin_start || operand.kind == Operand::Kind::bin_end;
}

/// Its errors have no location. `set_up_embedding` adds that of the layer.
class EmbeddingSetup {
 public:
  EmbeddingSetup(Layer& layer, Model& model, const LaminaEmbedding& declared)
      : layer_(layer),
        model_(model),
        declared_(declared),
        embedding_(layer.embedding.emplace(
            Embedding{static_cast<Form>(declared.form), declared.width, declared.terms, declared.codes})) {}

  std::vector<LaminaColumn> run(const std::vector<LaminaColumn>& input) {
    check_declaration();
    if (embedding_.form != Form::projections) choose_columns(input);
    if (embedding_.is_idle()) return input;
    const std::int64_t embedded = embedding_.form == Form::projections
                                      ? std::int64_t{embedding_.terms} * embedding_.codes
                                      : count() * embedding_.width;
    check_width(embedded + std::ssize(embedding_.others));
    add_weights(input);
    for (const LaminaOperand& operand : declared_operands(layer_)) layer_.operands.push_back(bind(operand));
    std::vector<LaminaColumn> output(embedded, {LAMINA_COLUMN_DERIVED, 0, -1});
    for (const int column : embedding_.others) output.push_back(input[column]);
    return output;
  }

 private:
  std::int64_t count() const { return std::ssize(embedding_.columns); }

  void check_declaration() const {
    const bool looks_up = embedding_.form == Form::categories;
    if (embedding_.form != Form::projections && embedding_.width < 1) throw InputError("Its width must be at least 1.");
    if (embedding_.terms < (looks_up ? 0 : 1)) throw InputError("It must have at least one term.");
    if (embedding_.codes > max_codes) throw InputError(fmt::format("Its formula gives over {} codes.", max_codes));
    if (looks_up && embedding_.codes > 1) throw InputError("Its formula must give one row of the table.");
    if (looks_up && !layer_.has(LAMINA_TRAIT_CATEGORY_INDICES))
      throw InputError("It embeds categories, so it must have the trait `category_indices`.");
  }

  void choose_columns(const std::vector<LaminaColumn>& input) {
    const bool looks_up = embedding_.form == Form::categories;
    for (int i = 0; i < std::ssize(input); ++i) {
      const bool chosen = input[i].kind == (looks_up ? LAMINA_COLUMN_CATEGORY : LAMINA_COLUMN_NUMBER);
      (chosen ? embedding_.columns : embedding_.others).push_back(i);
      if (chosen) embedding_.sources.push_back(input[i].source);
    }
    if (!embedding_.is_idle()) return;
    // A table may lack such columns, but after another layer every table does, and the config is then a mistake.
    const Layer* hiding = nullptr;
    for (int i = layer_.source; i != input_layer && model_.layers[i].runs.empty(); i = model_.layers[i].source) {
      const Layer& earlier = model_.layers[i];
      if (!earlier.embedding || earlier.embedding->form == Form::projections) hiding = &earlier;
    }
    if (hiding == nullptr) return;
    throw InputError(fmt::format("It has no {} column to embed. It must come before {}, at the start of the model.",
                                 looks_up ? "categorical" : "numeric", hiding->label()));
  }

  void add_weights(const std::vector<LaminaColumn>& input) {
    const std::int64_t width = embedding_.width;
    if (embedding_.form == Form::projections) {
      add_tensor(layer_, model_,
                 {declared_.name, {embedding_.terms, layer_.input_width}, {true, 0, declared_.deviation}, false});
    } else if (embedding_.form == Form::numbers) {
      const std::int64_t codes = std::int64_t{embedding_.terms} * embedding_.codes;
      const double bound = 1 / std::sqrt(codes);
      add_tensor(layer_, model_, {"weight", {count(), width, codes}, {false, -bound, 2 * bound}});
      add_tensor(layer_, model_, {"bias", {count() * width}, {false, -bound, 2 * bound}});
    } else {
      std::vector<std::int64_t>& starts = embedding_.table_starts;
      starts = {0};
      for (const int column : embedding_.columns) {
        const int categories = input[column].categories;
        starts.push_back(starts.back() + (embedding_.terms > 0 ? std::min(categories, embedding_.terms) : categories));
      }
      if (starts.back() * width > std::numeric_limits<int>::max())
        throw InputError("Its table would hold more than 2^31 values. Give it fewer outputs for each column.");
      const Distribution start = chosen_start(layer_, {true, 0, 1}, declared_.initializer, width, starts.back());
      add_tensor(layer_, model_, {"weight", {starts.back(), width}, start});
    }
  }

  Operand bind(const LaminaOperand& operand) {
    if (operand.kind == LAMINA_OPERAND_CONSTANT && operand.list.count == 0)
      return {Operand::Kind::constant, 0, {operand.value}};
    if (embedding_.form == Form::categories && operand.kind == LAMINA_OPERAND_TABLE_ROWS)
      return {Operand::Kind::table_rows};
    if (embedding_.form == Form::numbers && operand.kind == LAMINA_OPERAND_PARAMETER) {
      const Distribution start{operand.deviation > 0, operand.value, operand.deviation};
      return {Operand::Kind::parameter, add_tensor(layer_, model_, {operand.name, {count(), embedding_.terms}, start})};
    }
    if (embedding_.form == Form::numbers && operand.kind == LAMINA_OPERAND_BIN_START)
      return {Operand::Kind::bin_start, edges(operand.name)};
    if (embedding_.form == Form::numbers && operand.kind == LAMINA_OPERAND_BIN_END)
      return {Operand::Kind::bin_end, edges(operand.name)};
    throw InputError(
        "It has an operand that such an embedding cannot have. All take `constant`; numbers also `parameter`, "
        "`bin_start` and `bin_end`; and categories `table_rows`.");
  }

  int edges(const char* name) {
    if (std::ranges::min(embedding_.sources) < 0) throw InputError("Its numbers must be the model's own inputs.");
    const auto known = std::ranges::find_if(layer_.operands, is_edge);
    if (known != layer_.operands.end()) return known->index;
    return add_tensor(layer_, model_, {name, {count(), embedding_.terms + 1}, {}, false});
  }

  Layer& layer_;
  Model& model_;
  const LaminaEmbedding& declared_;
  Embedding& embedding_;
};

void fit_edges(const Embedding& embedding, std::span<const double> inputs, int width, std::vector<double>& edges) {
  const std::int64_t rows = std::ssize(inputs) / width;
  const std::int64_t bins = embedding.terms;
  parallel_for(std::ssize(embedding.sources), [&](std::int64_t column) {
    std::vector<double> values(rows);
    for (std::int64_t row = 0; row < rows; ++row) values[row] = inputs[row * width + embedding.sources[column]];
    std::sort(values.begin(), values.end());
    for (std::int64_t bin = 0; bin <= bins; ++bin) {
      const std::int64_t place = bin * (rows - 1);
      const double* below = &values[place / bins];
      const double between = static_cast<double>(place % bins) / static_cast<double>(bins);
      edges[column * (bins + 1) + bin] = between == 0 ? *below : std::lerp(below[0], below[1], between);
    }
  });
}

/// Training may never meet an unknown category, whose vector would then stay random.
void clear_unknown_rows(const Layer& layer, Weights& weights) {
  const Embedding& embedding = layer.embedding.value();
  for (std::size_t i = 0; i + 1 < embedding.table_starts.size(); ++i)
    std::fill_n(&weights[layer.tensors[Embedding::weight]][embedding.table_starts[i] * embedding.width],
                embedding.width, 0);
}

}  // namespace

bool keeps_other_columns(Layer layer) {
  instantiate(layer);
  return declared_embedding(layer).form != LAMINA_EMBEDS_PROJECTIONS;
}

std::vector<LaminaColumn> set_up_embedding(Layer& layer, Model& model, const std::vector<LaminaColumn>& input) {
  static_assert(static_cast<int>(Form::categories) == LAMINA_EMBEDS_CATEGORIES &&
                static_cast<int>(Form::projections) == LAMINA_EMBEDS_PROJECTIONS);
  const LaminaEmbedding declared = declared_embedding(layer);
  try {
    std::vector<LaminaColumn> output = EmbeddingSetup(layer, model, declared).run(input);
    layer.output_width = static_cast<int>(output.size());
    return output;
  } catch (const InputError& error) {
    refuse(layer, error.what());
  }
}

bool is_fitted_embedding(const Layer& layer) {
  return layer.embedding && (!layer.embedding->table_starts.empty() || std::ranges::any_of(layer.operands, is_edge));
}

void fit_embedding(const Layer& layer, std::span<const double> inputs, int width, Weights& weights) {
  const Embedding& embedding = layer.embedding.value();
  if (const auto edge = std::ranges::find_if(layer.operands, is_edge); edge != layer.operands.end())
    fit_edges(embedding, inputs, width, weights[edge->index]);
  clear_unknown_rows(layer, weights);
}

void fit_embedding_like(const Layer& layer, const Weights& fitted, Weights& weights) {
  if (const auto edge = std::ranges::find_if(layer.operands, is_edge); edge != layer.operands.end())
    weights[edge->index] = fitted[edge->index];
  clear_unknown_rows(layer, weights);
}

}  // namespace lamina
