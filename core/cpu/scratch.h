#pragma once

#include <cstdint>
#include <vector>

namespace lamina {

/// Memory for one tile's values, which a thread keeps from call to call.
template <class S> class Scratch {
 public:
  void reset() { used_ = 0; }

  /// The values stay where they are until the next `reset`.
  S* take(std::int64_t count) {
    if (used_ == blocks_.size()) blocks_.emplace_back();
    std::vector<S>& block = blocks_[used_++];
    if (std::ssize(block) < count) block.resize(count);
    return block.data();
  }

 private:
  std::vector<std::vector<S>> blocks_;
  std::size_t used_ = 0;
};

}  // namespace lamina
