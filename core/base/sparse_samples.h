#pragma once

namespace lamina {

/// Marks a SampleStore that holds all its samples in memory, as their cells that are not 0. Its chunks are small only
/// because larger ones would not shuffle better, so they may grow to hold a batch of any size.
struct SparseSamples {
  virtual ~SparseSamples() = default;
};

}  // namespace lamina
