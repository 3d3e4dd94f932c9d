#include "cuda/codegen/formula_tables.h"

#include <lamina/abi.h>

#include "plan/plan.h"

namespace lamina {

FormulaTables::FormulaTables(const Model& model) {
  for (int index = 0; index < std::ssize(model.layers) + std::ssize(model.heads); ++index) {
    first_options.push_back(std::ssize(options));
    first_constants.push_back(std::ssize(constants));
    const Layer& layer = layer_at(model, index);
    if (layer.plugin.abi->kind == LAMINA_KIND_GENERAL) continue;
    for (int i = 0; i < layer.plugin.abi->option_count; ++i) {
      if (layer.plugin.abi->options[i]->type == LAMINA_OPTION_REAL) options.push_back(layer.option_numbers[i]);
    }
    for (const Operand& operand : layer.operands) {
      constants.insert(constants.end(), operand.values.begin(), operand.values.end());
      constants.resize(constants.size() - operand.values.size() + padded(static_cast<int>(operand.values.size())));
    }
  }
  first_head_weight = std::ssize(options);
  for (const Head& head : model.heads) {
    if (model.has_listed_losses()) options.push_back(head.weight);
  }
}

}  // namespace lamina
