#pragma once

#include <array>

#include "cuda/kernels/run.h"
#include "cuda/runtime.h"
#include "engine/chunk_feed.h"

namespace lamina {

/// Streamed training samples on the device: one matrix with room for two chunks. While the steps read one, the next
/// comes from pinned memory into the other, on a stream of its own, and is converted to the plan's types there.
class DeviceChunks {
 public:
  /// `model` and `training`, the stream of the steps, must outlive it.
  DeviceChunks(const Samples& samples, const ChunkOrder& order, const Model& model, const Plan& plan,
               const Stream& training);
  ~DeviceChunks();

  static std::int64_t bytes_needed(const SampleForm& form, const ChunkOrder& order, const Plan& plan);

  SampleViews views() const;
  /// For each sample of `views`, or null where all are 1.
  const double* shares() const { return shares_.as<double>(); }

  /// Makes the training stream wait for a chunk. Returns where it starts among the samples of `views`.
  int begin(std::int64_t chunk);
  /// Call it after enqueueing the launches that read the chunk. It starts the upload of the next one.
  void end(std::int64_t chunk);

 private:
  struct Place {
    std::int64_t chunk = -1;
    Event filled;
    Event used;
  };

  std::vector<SampleBuffers> pin_slots();
  void upload(std::int64_t chunk);
  void upload_matrix(const void* values, Element stored, RowRange rows, int width, const DeviceMemory& to,
                     Element element, int stride);
  Place& place_of(std::int64_t chunk) { return places_[chunk % places_.size()]; }
  std::int64_t first_row(std::int64_t chunk) const { return chunk % std::ssize(places_) * capacity_; }

  std::shared_ptr<const SampleStore> store_;
  ChunkOrder order_;
  const Model& model_;
  Element input_element_;
  Element real_;
  std::int64_t capacity_;
  const Stream& training_;
  Stream copying_;
  DeviceMemory staging_, inputs_, targets_, labels_, weights_, shares_;
  std::array<Place, 2> places_;
  std::vector<PinnedMemory> pinned_;
  PinnedMemory host_shares_;
  std::vector<SampleBuffers> slots_;
  ChunkFeed feed_;
};

}  // namespace lamina
