#include "cuda/cuda_rbm.h"
#include "cuda/matmul.h"
#include "engine/contrastive_divergence.h"

namespace lamina {
namespace {

constexpr int element_threads = 256;

template <class Work> __global__ void element_kernel(Index count, int width, Work work) {
  const Index i = Index{blockIdx.x} * element_threads + threadIdx.x;
  if (i < count) work(i, static_cast<int>(i / width), static_cast<int>(i % width));
}

class CudaBackend {
 public:
  template <class T> T* allocate(Index count) {
    return memory_.emplace_back(count * sizeof(T), stream_).template as<T>();
  }

  /// A copy from pageable memory has left that memory when the call returns.
  template <class T> void upload(T* to, const T* from, Index count) {
    check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyHostToDevice, stream_), "receive data");
  }

  template <class T> void download(T* to, const T* from, Index count) {
    check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDeviceToHost, stream_), "return results");
    stream_.wait();
  }

  template <class S> void product(const LaminaProduct& product) {
    const Element element = sizeof(S) == sizeof(double) ? Element::f64 : Element::f32;
    matmul_.run(product, 1, element, element);
  }

  template <class Work> void for_each(int rows, int width, const Work& work) {
    const Index count = Index{rows} * width;
    element_kernel<<<static_cast<unsigned>(ceil_div(count, element_threads)), element_threads, 0, stream_>>>(
        count, width, work);
    check(cudaGetLastError(), "launch a kernel");
  }

 private:
  Stream stream_;
  Matmul matmul_{stream_};
  std::vector<DeviceMemory> memory_;
};

}  // namespace

void train_rbm_on_gpu(std::span<Rbm> stack, const RbmTraining& training, const Samples& samples) {
  CudaBackend backend;
  rbm::train(backend, stack, training, samples);
}

}  // namespace lamina
