#pragma once

#include <map>
#include <optional>
#include <set>

#include "cuda/codegen/chain.h"

namespace lamina {

inline constexpr int warpgroup_rows = 64;

/// Where a block keeps one tile of rows and its copies of the weights: in shared memory or in registers.
class TileMemory {
 public:
  /// The plan has a tile's rows. With `strips`, warpgroups multiply, and every matrix must be kept.
  TileMemory(const ProgramWriter& writer, int threads, bool strips);

  int threads() const { return threads_; }
  bool has_strips() const { return strips_; }

  /// Takes shared memory, and returns its offset.
  int reserve(std::int64_t bytes);
  int used_bytes() const { return used_; }

  /// Gives the tensor a copy in shared memory. A matrix without one is read from the cache.
  void keep(int tensor);
  bool keeps(int tensor) const { return copies_.contains(tensor); }
  int copy_bytes(int tensor) const;
  const Place& copy_of(int tensor) const { return copies_.at(tensor); }

  /// The buffer has this place outside the block, and takes no shared memory.
  void place_outside(int buffer, const std::optional<Place>& place);

  /// The tile's buffers come last in shared memory. `buffer` and `scratch` are valid only after `place_buffers`.
  int buffer_bytes() const;
  void place_buffers();
  std::optional<Place> buffer(int index) const;
  const Place& scratch() const { return scratch_; }

  /// Whether a chain runs on the sums of the product before it, and in backward on those of the product after it.
  bool in_epilogue(int chain) const;
  bool backward_in_epilogue(int chain) const;

  bool is_held(int index) const { return held_.contains(index); }
  int held_fragments() const { return held_fragments_; }

  /// Whether warpgroups sum a product stage's weight gradient as its transpose, which then takes fewer registers.
  bool transposes_gradient(int stage) const;
  /// With strips, the registers that each thread needs for the weight gradients.
  std::int64_t gradient_registers() const;

 private:
  bool in_strips(int index) const;
  int stride_of(int index) const;
  int bytes_of(int index) const;
  std::optional<Place> stored_buffer(int index) const;
  std::int64_t gradient_sums(int stage, bool transposed) const;
  void hold(int index);
  void hold_fragments();

  const ProgramWriter& writer_;
  const Plan& plan_;
  int threads_;
  bool strips_;
  int used_ = 0;
  std::map<int, Place> copies_;
  /// `unstored_` has the buffers that stay in registers. `aliases_` maps a slope to the gradient whose memory it
  /// shares.
  std::set<int> unstored_;
  std::map<int, int> aliases_;
  std::map<int, std::optional<Place>> outside_;
  /// The first fragment of each buffer that is Held.
  std::map<int, int> held_;
  int held_fragments_ = 0;
  int slope_registers_ = 0;
  std::map<int, int> offsets_;
  int scratch_bytes_ = 0;
  Place scratch_;
};

}  // namespace lamina
