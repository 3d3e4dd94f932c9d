#pragma once

// Owners of the CUDA runtime's resources.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "cuda/compiler.h"

namespace lamina {

/// Throws a RunError that says what was being done.
void check(cudaError_t status, const char* action);

template <auto Destroy> struct Destroyer {
  template <class Handle> void operator()(Handle handle) const { Destroy(handle); }
};

template <class Handle, auto Destroy> using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

class Stream {
 public:
  Stream();

  operator cudaStream_t() const { return stream_.get(); }
  void wait() const;

 private:
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
};

/// A point in one stream's work that another stream can wait for.
class Event {
 public:
  Event();

  void record(cudaStream_t stream) const;
  /// What is put on `stream` from now on waits for the latest `record`, if there was one.
  void hold_back(cudaStream_t stream) const;

 private:
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

/// Host memory that the device copies from while the host goes on.
using PinnedMemory = Owned<void*, cudaFreeHost>;
PinnedMemory allocate_pinned(std::int64_t bytes);

/// Zeroed device memory, taken and given back in a stream's order so that other streams never wait for it.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(std::int64_t bytes, cudaStream_t stream);

  template <class T> static DeviceMemory of(std::span<const T> values, cudaStream_t stream) {
    DeviceMemory memory(values.size_bytes(), stream);
    memory.write(0, values.data(), values.size_bytes());
    return memory;
  }

  template <class T = char> T* as() const { return reinterpret_cast<T*>(data_.get()); }
  std::int64_t bytes() const { return bytes_; }

  void write(std::int64_t offset, const void* source, std::int64_t bytes) const;
  /// Waits for the stream.
  void read(std::int64_t offset, void* target, std::int64_t bytes) const;
  void copy_from(const DeviceMemory& source, std::int64_t offset, std::int64_t bytes) const;

 private:
  struct Free {
    cudaStream_t stream;
    bool is_pooled;
    void operator()(char* data) const;
  };

  cudaStream_t stream() const { return data_.get_deleter().stream; }

  std::unique_ptr<char, Free> data_{nullptr, Free{nullptr, false}};
  std::int64_t bytes_ = 0;
};

/// Numbers of a job's Real type, which is double or float.
DeviceMemory upload_reals(std::span<const double> values, bool is_double, cudaStream_t stream);
std::vector<double> download_reals(const DeviceMemory& memory, std::int64_t count, bool is_double);

/// Whether LAMINA_PORTABLE=1 asks to do without all that some GPUs lack.
bool is_portable_asked();

/// Compiles the source, or finds it in a cache, and returns one of its kernels: `name`, or else the compilation's own.
cudaKernel_t load_kernel(const Compilation& compilation, const std::string& name = {});

struct LaunchShape {
  dim3 grid;
  dim3 block;
  int shared_bytes = 0;
  /// The kernel calls await_previous_kernel, so it may start early.
  bool starts_early = false;
  /// Neighbouring blocks along x that run as one cluster.
  int cluster = 1;
};

void launch_kernel(cudaKernel_t kernel, const LaunchShape& shape, void** arguments, cudaStream_t stream);

}  // namespace lamina
