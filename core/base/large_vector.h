#pragma once

#include <cstddef>
#include <vector>

namespace lamina {

/// Has the kernel back this unused memory now, on all threads and with huge pages where it offers them. Page faults on
/// one thread would take several times as long as filling the memory does. It does nothing for a small block.
void prefault(void* start, std::size_t bytes);

/// An empty vector with room for `count` elements, nearly all of which the caller will add.
template <class T> std::vector<T> reserved_vector(std::size_t count) {
  std::vector<T> values;
  values.reserve(count);
  prefault(values.data(), count * sizeof(T));
  return values;
}

/// The same as `std::vector<T>(count)`, and faster where that takes many megabytes.
template <class T> std::vector<T> large_vector(std::size_t count) {
  std::vector<T> values = reserved_vector<T>(count);
  values.resize(count);
  return values;
}

}  // namespace lamina
