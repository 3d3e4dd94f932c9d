#include "gpu_cases.h"

namespace lamina::test {

std::vector<PathCase> graph_cases() {
  using enum Precision;
  using enum UpdateRule;
  const std::string gated =
      "[{'type': 'Linear', 'units': 40}, {'type': 'Tanh', 'name': 'trunk'}, {'type': 'Linear', 'units': 24}, "
      "{'type': 'Sigmoid', 'name': 'gate'}, {'type': 'Linear', 'units': 24, 'from': 'trunk', 'name': 'value'}, "
      "{'type': 'Multiply', 'from': ['value', 'gate'], 'name': 'gated'}, "
      "{'type': 'Linear', 'units': 24, 'from': 'input', 'name': 'wide'}, {'type': 'Add', 'from': ['gated', 'wide']}, "
      "'Linear']";
  const std::string towers =
      "[{'type': 'Embedding', 'name': 'embed'}, {'type': 'Linear', 'units': 37, 'name': 'first'}, "
      "{'type': 'Tanh', 'name': 'left'}, {'type': 'Dropout', 'p': $P, 'from': 'embed'}, "
      "{'type': 'Linear', 'share': 'first'}, {'type': 'Tanh', 'name': 'right'}, "
      "{'type': 'Concat', 'from': ['left', 'embed', 'right']}, {'type': 'Linear', 'units': 20}, 'Tanh', 'Linear']";
  const std::string joined =
      "[{'type': 'Linear', 'units': 21}, {'type': 'Tanh', 'name': 'left'}, {'type': 'Linear', 'units': 30, "
      "'from': 'input', 'name': 'right'}, {'type': 'Concat', 'from': ['left', 'input', 'right', 'left']}, "
      "{'type': 'Linear', 'units': 20}, 'Tanh', 'Linear']";
  const std::string tied =
      "[{'type': 'Linear', 'units': 50}, 'Tanh', {'type': 'Linear', 'units': 9, 'name': 'encode'}, 'Tanh', "
      "{'type': 'Linear', 'share': 'encode'}, 'Tanh', 'Linear']";
  const std::string members =
      "[{'type': 'Linear', 'units': 12}, {'type': 'Members', 'count': 3, 'name': 'rows'}, "
      "{'type': 'MemberScale', 'deviation': 0.5}, {'type': 'Tanh', 'name': 'bent'}, "
      "{'type': 'Concat', 'from': ['bent', 'rows']}, 'MemberLinear']";

  // A bias before BatchNorm has a gradient of rounding errors alone, which Adam would blow up.
  const std::string normed =
      "[{'type': 'Linear', 'units': 70, 'bias': false}, 'BatchNorm', 'Tanh', {'type': 'Linear', 'units': 20}, 'Tanh', "
      "'Linear']";
  const std::string groups = "[{'layers': [0], 'lr_scale': $P}, {'layers': 'wide', 'weight_decay': 0.5}]";

  return {
      {"resident_groups_averaged",
       "resident",
       {.layers = gated, .rows = 20, .trials = 2, .rule = adamw, .groups = groups, .averages = true},
       {"plain_product"}},
      {"resident_averaged_bf16",
       "resident",
       {.layers = gated, .rows = 100, .batch = 64, .trials = 40, .precision = bf16, .rule = adam, .averages = true},
       {"strip_product"},
       {"shared_product"}},
      {"tiled_groups_averaged",
       "tiled",
       {.layers = gated,
        .rows = 400,
        .batch = 300,
        .trials = 2,
        .precision = bf16,
        .rule = adamw,
        .groups = groups,
        .averages = true},
       {"ProductGradient"}},
      {"tiled_muon", "tiled", {.layers = gated, .trials = 3, .rule = muon, .groups = groups}, {"Direct"}},
      {"layered_muon_averaged",
       "layered",
       {.layers = normed, .rows = 230, .batch = 200, .trials = 2, .precision = fp32, .rule = muon, .averages = true},
       {"Direct"}},
      {"tiled_muon_bf16",
       "tiled",
       {.layers = towers, .rows = 230, .batch = 200, .trials = 2, .precision = bf16, .rule = muon, .categories = 13},
       {"Direct"}},
      {"tiled_muon_tied_clipped", "tiled", {.layers = tied, .trials = 2, .rule = muon, .clip_norm = 0.05}, {"Direct"}},
      {"resident_branches",
       "resident",
       {.layers = gated, .rows = 20, .batch = 8, .trials = 2, .rule = lion},
       {"plain_product"}},
      {"tiled_branches",
       "tiled",
       {.layers = gated, .loss = "'GaussianNLL'", .rows = 400, .batch = 300, .precision = bf16, .rule = adam},
       {"ThenBackward", "chain_on_tile"}},
      {"resident_branches_bf16",
       "resident",
       {.layers = gated, .rows = 100, .batch = 64, .trials = 40, .precision = bf16},
       {"strip_product"},
       {"shared_product"}},
      {"tiled_frozen_branch",
       "tiled",
       {.layers = gated, .rows = 400, .batch = 300, .freeze = "['wide']"},
       {"plain_product"}},
      {"resident_losses",
       "resident",
       with_three_losses({.layers = "", .rows = 20, .trials = 2, .weighted = true}),
       {"plain_product"}},
      {"resident_losses_bf16",
       "resident",
       with_three_losses({.layers = "", .rows = 100, .batch = 64, .trials = 40, .precision = bf16}),
       {"strip_product"},
       {"shared_product"}},
      {"tiled_losses",
       "tiled",
       with_three_losses({.layers = "", .rows = 400, .batch = 300, .trials = 2, .precision = bf16, .rule = adam}),
       {"ThenBackward"}},
      {"layered_losses",
       "layered",
       with_three_losses({.layers = "", .rows = 230, .batch = 200, .trials = 2, .fusion = false, .weighted = true}),
       {"chain_kernel"}},
      {"layered_fused_losses",
       "layered",
       with_three_losses({.layers = "", .rows = 9000, .batch = 8500, .precision = fp32}),
       {"chain_kernel"}},
      {"layered_members_joined",
       "layered",
       {.layers = members, .trials = 2, .precision = bf16},
       {"sum_members_kernel"}},
      {"tiled_shared_towers",
       "tiled",
       {.layers = towers, .rows = 230, .batch = 200, .trials = 2, .precision = bf16, .rule = adamw, .categories = 13},
       {"Keep"}},
      {"layered_tied_clipped",
       "layered",
       {.layers = tied, .loss = "'GaussianNLL'", .trials = 3, .rule = rmsprop, .fusion = false, .clip_norm = 0.05},
       {"Keep"}},
      {"resident_joined", "resident", {.layers = joined, .rows = 20, .trials = 2}, {"copy_tile_columns"}},
      {"resident_joined_bf16",
       "resident",
       {.layers = joined, .rows = 300, .batch = 128, .trials = 40, .precision = bf16},
       {"copy_tile_columns"}},
      {"tiled_joined",
       "tiled",
       {.layers = joined, .rows = 400, .batch = 300, .precision = bf16},
       {"copy_tile_columns"}},
  };
}

}  // namespace lamina::test
