#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cuda/codegen/glue.h"

namespace lamina {

/// Lays out a block's shared memory and writes its pass over one tile of rows, forward and backward. The tiled and
/// resident paths differ in how the weights get there, and in what becomes of each weight gradient.
class TilePass {
 public:
  struct Hooks {
    /// Code to run before the barrier that precedes a product stage's forward.
    std::function<std::string(int stage)> before_forward;
    /// Code for a product stage's weight gradient, given the places of its input and of its output's gradient.
    std::function<std::string(int stage, const std::string& x, const std::string& dy)> weight_gradient;
    /// The sink for the gradient of a chain's parameter, which has this width.
    std::function<std::string(int tensor, int width)> sink;
  };

  /// The plan has a tile's rows.
  TilePass(Glue& glue, Program& program, int threads);

  /// Takes shared memory, and returns its offset.
  int reserve(std::int64_t bytes);
  int used_bytes() const { return used_; }

  /// What the tile's buffers need, after all else.
  int buffer_bytes() const;
  int copy_bytes(int tensor) const;

  /// Gives the tensor a copy in shared memory. A matrix without one is read from the cache.
  void keep(int tensor);
  bool keeps(int tensor) const { return copies_.contains(tensor); }
  const std::string& copy_of(int tensor) const { return copies_.at(tensor); }

  /// Places the buffers at the end of shared memory, and returns the statements of the pass, which follow the
  /// gather and have the Context `c`.
  std::string write(const Hooks& hooks);
  std::string buffer(int index) const;

 private:
  bool in_epilogue(int chain) const;
  bool backward_in_epilogue(int chain) const;
  int stride_of(int index) const;
  int bytes_of(int index) const;
  std::string describe_chain(int index, const Hooks& hooks);
  std::string product(int index, bool backward);

  Glue& glue_;
  Program& program_;
  const Plan& plan_;
  int threads_;
  int used_ = 0;
  std::map<int, std::string> copies_;
  /// Buffers that stay in registers, and slopes that lie where their gradient will.
  std::set<int> unstored_;
  std::map<int, int> aliases_;
  std::map<int, int> offsets_;
  std::vector<std::string> chains_;
  int scratch_bytes_ = 0;
};

}  // namespace lamina
