#pragma once

// The `loss` section: one loss, or a list of losses that each name an output and their targets.

#include "model/model.h"

namespace lamina {

/// The keys that an entry of a list of losses has beside its plugin's options.
std::span<const OptionSpec> listed_loss_specs();

/// What a loss asks of its targets, going by its traits.
TargetNeeds needs_of(const Layer& loss);
std::vector<ListedLoss> inspect_listed_losses(const Registry& registry, const Value& losses);

/// A layer's name or position, or null for the last, with the width that a loss needs of it.
struct WantedOutput {
  Value layer;
  int width = 0;
};

/// Gives the model its heads, which are not yet joined to any layer.
std::vector<WantedOutput> make_heads(const Registry& registry, const Value& loss, Model& model);

/// Joins each head to its `loss.source`, once the layers are built, and fills in `loss_config`.
void attach_heads(Model& model, std::span<const WantedOutput> wanted);

}  // namespace lamina
