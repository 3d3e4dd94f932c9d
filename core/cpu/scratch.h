#pragma once

#include <cstdint>
#include <new>
#include <vector>

namespace lamina {

/// A load of a whole vector takes twice as long where it straddles two cache lines.
template <class T> struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t line{64};

  T* allocate(std::size_t count) { return static_cast<T*>(::operator new(count * sizeof(T), line)); }
  void deallocate(T* values, std::size_t /*count*/) { ::operator delete(values, line); }
  bool operator==(const CacheLineAllocator&) const = default;
};

template <class T> using AlignedVector = std::vector<T, CacheLineAllocator<T>>;

/// Memory for one tile's values, which a thread keeps from call to call.
template <class S> class Scratch {
 public:
  void reset() { used_ = 0; }

  /// The values stay where they are until the next `reset`.
  S* take(std::int64_t count) {
    if (used_ == blocks_.size()) blocks_.emplace_back();
    AlignedVector<S>& block = blocks_[used_++];
    if (std::ssize(block) < count) block.resize(count);
    return block.data();
  }

 private:
  std::vector<AlignedVector<S>> blocks_;
  std::size_t used_ = 0;
};

}  // namespace lamina
