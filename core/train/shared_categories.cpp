#include "train/shared_categories.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "model/instance.h"
#include "prepare/data_kind.h"
#include "prepare/target_statistics.h"
#include "table/text.h"

namespace lamina {
namespace {

/// For each column of an output, the model's input that it stands for, or -1.
using Origins = std::vector<int>;

/// The origins of the model's input, and then those of each layer's output.
std::vector<Origins> trace_origins(const Model& model) {
  std::vector<Origins> all{Origins(model.input_width())};
  std::iota(all.front().begin(), all.front().end(), 0);
  for (const Layer& layer : model.layers) {
    const Origins& input = all[layer.source + 1];
    Origins output;
    for (const auto& [source, first, count] : layer.runs)
      output.insert(output.end(), all[source + 1].begin() + first, all[source + 1].begin() + first + count);
    if (layer.embedding) {
      for (const int column : layer.embedding->others) output.push_back(input[column]);
    } else if (layer.plugin.abi->kind != LAMINA_KIND_GENERAL && layer.parts() == 1) {
      output = input;
    }
    output.insert(output.begin(), layer.output_width - output.size(), -1);
    all.push_back(std::move(output));
  }
  return all;
}

/// One input of the model.
struct Meaning {
  const Feature* feature = nullptr;
  /// The one category of a one-hot input, or all those of an index.
  std::span<const std::string> categories = {};
  /// Under target statistics, the index that each category gets.
  std::span<const std::int32_t> indices = {};

  bool agrees_with(const Meaning& other) const {
    return categories.empty() || other.categories.empty() ||
           (std::ranges::equal(categories, other.categories) && std::ranges::equal(indices, other.indices));
  }
};

std::vector<Meaning> meanings_of(const Preprocessing& preprocessing, int inputs) {
  std::vector<Meaning> meanings(inputs);
  int first = 0;
  for (const Feature& feature : preprocessing.features) {
    const std::span categories(feature.categories);
    for (std::size_t i = 0; i < (feature.as_index ? 1 : categories.size()); ++i)
      meanings[first + i] = {&feature, feature.as_index ? categories : categories.subspan(i, 1)};
    first += feature.width();
  }
  for (std::size_t i = 0; preprocessing.statistics && i < preprocessing.statistics->sources.size(); ++i)
    meanings[preprocessing.statistics->inputs[i]].indices = preprocessing.statistics->sources[i].kept;
  return meanings;
}

}  // namespace

void check_shared_categories(const Model& model, const Preprocessing& preprocessing) {
  if (!model.shares_tensors() || preprocessing.kind->needs_all_rows() != nullptr) return;
  const std::vector<Origins> origins = trace_origins(model);
  const std::vector<Meaning> meanings = meanings_of(preprocessing, model.input_width());
  const auto weighted_inputs = [&](const Layer& layer) {
    return layer.embedding ? layer.embedding->sources : origins[layer.source + 1];
  };
  for (const Layer& layer : model.layers) {
    const auto shared = std::ranges::find_if(layer.tensors, [&](int i) { return model.tensors[i].is_shared(); });
    if (shared == layer.tensors.end() || model.tensors[*shared].transposed) continue;
    const Layer& owner = *std::ranges::find_if(model.layers, [&](const Layer& each) {
      return std::ranges::count(each.tensors, model.tensors[*shared].owner) > 0;
    });
    const Origins own = weighted_inputs(layer), theirs = weighted_inputs(owner);
    for (std::size_t i = 0; i < std::min(own.size(), theirs.size()); ++i) {
      if (own[i] < 0 || theirs[i] < 0 || meanings[own[i]].agrees_with(meanings[theirs[i]])) continue;
      const auto name = [&](int input) {
        return tables::in_quotes(preprocessing.columns[meanings[input].feature->column]);
      };
      refuse(layer,
             fmt::format("Columns {} and {} do not have the same categories in the training rows, so one shared "
                         "weight would stand for two different ones. Leave out `share`, or make the categories alike.",
                         name(own[i]), name(theirs[i])));
    }
  }
}

}  // namespace lamina
