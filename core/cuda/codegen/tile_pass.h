#pragma once

#include <functional>
#include <string>

#include "cuda/codegen/tile_memory.h"

namespace lamina {

/// The tiled and resident paths differ in how the rows and the weights get to a block, and in what becomes of each
/// weight gradient.
struct TileHooks {
  /// Code to run before the barrier that precedes a product stage's forward.
  std::function<std::string(int stage)> before_forward;
  /// Code for a product stage's weight gradient, given the places of its input and of its output's gradient.
  std::function<std::string(int stage, const Place& x, const Place& dy)> weight_gradient;
  /// The sink for the gradient of a chain's parameter, which has this width.
  std::function<Instance(int tensor, int width)> sink;
  /// The pass has a TileFeed, named `feed`.
  bool is_fed = false;
};

/// A block's pass over one tile of rows, forward and backward.
struct TilePass {
  /// The statements that follow the gather. They may use the Context `c`.
  std::string statements;
  Instance loss_chain;
};

/// Also places the tile's buffers.
TilePass write_tile_pass(ProgramWriter& writer, Program& program, TileMemory& memory, const TileHooks& hooks);

}  // namespace lamina
