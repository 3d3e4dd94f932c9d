#include "cuda/runtime.h"

#include <fmt/core.h>

#include <array>
#include <map>
#include <mutex>

#include "ranks/launch.h"

namespace lamina {
namespace {

struct Module {
  std::mutex loading;
  cudaLibrary_t library = nullptr;
  std::string own_kernel;
};

/// Modules stay loaded, since a sweep comes back to the same structures. Different ones compile in parallel.
Module& load_module(const Compilation& compilation) {
  static std::mutex mutex;
  static std::map<std::string, Module> modules;
  const std::string key = cache_key(compilation);
  std::unique_lock lookup(mutex);
  Module& module = modules[key];
  lookup.unlock();
  const std::lock_guard loading(module.loading);
  if (module.library == nullptr) {
    const Cubin cubin = compile(compilation);
    check(cudaLibraryLoadData(&module.library, cubin.image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
          "load compiled kernels");
    module.own_kernel = cubin.kernel;
  }
  return module;
}

/// Fractional virtual GPUs have no memory pools.
bool has_memory_pools() {
  int index = 0;
  int supported = 0;
  check(cudaGetDevice(&index), "be selected");
  check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, index), "report its properties");
  return supported != 0 && !is_portable_asked();
}

}  // namespace

bool is_portable_asked() { return switch_named("LAMINA_PORTABLE").value_or(false); }

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw RunError(fmt::format("The GPU could not {}: {}.", action, cudaGetErrorString(status)));
}

Stream::Stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
  stream_.reset(stream);
}

void Stream::wait() const { check(cudaStreamSynchronize(*this), "finish its work"); }

Event::Event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event");
  event_.reset(event);
}

void Event::record(cudaStream_t stream) const { check(cudaEventRecord(event_.get(), stream), "record an event"); }

void Event::hold_back(cudaStream_t stream) const {
  check(cudaStreamWaitEvent(stream, event_.get(), 0), "wait for an event");
}

PinnedMemory allocate_pinned(std::int64_t bytes) {
  void* data = nullptr;
  check(cudaHostAlloc(&data, bytes, cudaHostAllocDefault), fmt::format("pin {} bytes of the host", bytes).c_str());
  return PinnedMemory(data);
}

DeviceMemory::DeviceMemory(std::int64_t bytes, cudaStream_t stream) : bytes_(bytes) {
  if (bytes == 0) return;
  void* data = nullptr;
  const bool is_pooled = has_memory_pools();
  check(is_pooled ? cudaMallocAsync(&data, bytes, stream) : cudaMalloc(&data, bytes),
        fmt::format("allocate {} bytes", bytes).c_str());
  data_ = {static_cast<char*>(data), Free{stream, is_pooled}};
  check(cudaMemsetAsync(data, 0, bytes, stream), "clear memory");
}

void DeviceMemory::Free::operator()(char* data) const {
  if (is_pooled) {
    cudaFreeAsync(data, stream);
    return;
  }
  cudaStreamSynchronize(stream);
  cudaFree(data);
}

void DeviceMemory::write(std::int64_t offset, const void* source, std::int64_t bytes) const {
  if (bytes > 0) check(cudaMemcpyAsync(as() + offset, source, bytes, cudaMemcpyHostToDevice, stream()), "receive data");
}

void DeviceMemory::read(std::int64_t offset, void* target, std::int64_t bytes) const {
  if (bytes == 0) return;
  // A copy to pageable memory that waits for kernels would hold up other threads' copies meanwhile.
  check(cudaStreamSynchronize(stream()), "finish its work");
  check(cudaMemcpyAsync(target, as() + offset, bytes, cudaMemcpyDeviceToHost, stream()), "return results");
  check(cudaStreamSynchronize(stream()), "return results");
}

void DeviceMemory::copy_from(const DeviceMemory& source, std::int64_t offset, std::int64_t bytes) const {
  if (bytes > 0)
    check(cudaMemcpyAsync(as() + offset, source.as() + offset, bytes, cudaMemcpyDeviceToDevice, stream()),
          "copy memory");
}

DeviceMemory upload_reals(std::span<const double> values, bool is_double, cudaStream_t stream) {
  if (is_double) return DeviceMemory::of(values, stream);
  return DeviceMemory::of<float>(std::vector<float>(values.begin(), values.end()), stream);
}

std::vector<double> download_reals(const DeviceMemory& memory, std::int64_t count, bool is_double) {
  const auto read = [&]<class S>(S) {
    std::vector<S> values(count);
    memory.read(0, values.data(), count * std::int64_t{sizeof(S)});
    return std::vector<double>(values.begin(), values.end());
  };
  return is_double ? read(double{}) : read(float{});
}

cudaKernel_t load_kernel(const Compilation& compilation, const std::string& name) {
  const Module& module = load_module(compilation);
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, module.library, (name.empty() ? module.own_kernel : name).c_str()),
        "find a kernel");
  return kernel;
}

void launch_kernel(cudaKernel_t kernel, const LaunchShape& shape, void** arguments, cudaStream_t stream) {
  constexpr int shared_bytes_without_asking = 48 * 1024;
  if (shape.shared_bytes > shared_bytes_without_asking) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shape.shared_bytes),
          "give a kernel its shared memory");
  }
  std::array<cudaLaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (shape.starts_early) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (shape.cluster > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {static_cast<unsigned>(shape.cluster), 1, 1};
  }
  const cudaLaunchConfig_t config{shape.grid, shape.block,       static_cast<std::size_t>(shape.shared_bytes),
                                  stream,     attributes.data(), count};
  check(cudaLaunchKernelExC(&config, kernel, arguments), "launch a kernel");
}

}  // namespace lamina
