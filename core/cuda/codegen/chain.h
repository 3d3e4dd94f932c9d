#pragma once

// Describes a chain stage to kernels/chain.cuh: its plugins, their options and operands, and its buffers. A sink is the
// type that receives a parameter's gradient once a block has summed it over its rows.

#include <functional>

#include "cuda/codegen/program_writer.h"

namespace lamina {

/// How a chain's row is spread over threads: the arguments of Lanes.
struct RowShape {
  int group = 1;
  int chunk = 2;
  int chunks = 1;
};

inline constexpr int max_chunk = 8;

/// The shape for a row that has at most these threads to itself.
RowShape whole_row_shape(int threads, int stride);

/// Where a chain reads and writes, which each path decides in its own way.
struct ChainPlaces {
  RowShape shape;
  /// It gives nothing for -1, and for a buffer that is never stored.
  std::function<std::optional<Place>(int buffer)> buffer;
  std::function<Place(int tensor)> vector;
  /// The sink of a tensor's gradient, or nothing where the chain leaves that gradient to a product.
  std::function<std::optional<Instance>(int tensor)> sink;
  /// Where a chain that repeats its rows leaves each member's gradient.
  std::optional<Place> member_gradient = {};
};

/// Declares the chain's description, and returns its Chain type.
Instance write_chain(ProgramWriter& writer, int stage, const ChainPlaces& places);

/// The columns that have a value in one of a chain's tensors, or that share its one value.
int columns_of(const Stage& chain, int tensor);

/// The struct that makes a layer's plugin with its options. Declare it only once for each layer.
Name write_layer(ProgramWriter& writer, int layer);

/// The Statistic type of an operand that is a batch statistic.
Instance statistic_type(const ProgramWriter& writer, const Operand& operand);

/// Whether all of a chain's links are pointwise layers.
bool is_pointwise(const Model& model, const Stage& chain);
/// Whether the chain is pointwise, has no operands, and treats the rows of all members alike.
bool is_plain_pointwise(const Model& model, const Stage& chain);

}  // namespace lamina
