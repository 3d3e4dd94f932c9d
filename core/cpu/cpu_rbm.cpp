#include "cpu/cpu_rbm.h"

#include "cpu/product.h"
#include "engine/contrastive_divergence.h"

namespace lamina {
namespace {

class CpuBackend {
 public:
  template <class T> T* allocate(Index count) {
    const std::shared_ptr<T[]> values = std::make_unique<T[]>(count);  // NOLINT(modernize-avoid-c-arrays)
    memory_.push_back(values);
    return values.get();
  }

  template <class T> void upload(T* to, const T* from, Index count) { std::copy_n(from, count, to); }
  template <class T> void download(T* to, const T* from, Index count) { std::copy_n(from, count, to); }
  template <class S> void product(const LaminaProduct& product) { cpu_product<S>(product, false); }

  template <class Work> void for_each(int rows, int width, const Work& work) {
    const int share = std::max(1, elements_in_task / width);
    const auto task = [&](Index part) {
      for (auto row = static_cast<int>(part * share); row < std::min<Index>(rows, (part + 1) * share); ++row) {
        for (int unit = 0; unit < width; ++unit) work(Index{row} * width + unit, row, unit);
      }
    };
    rows <= share ? task(0) : parallel_for(ceil_div(rows, share), task);
  }

 private:
  static constexpr int elements_in_task = 1 << 14;

  std::vector<std::shared_ptr<void>> memory_;
};

}  // namespace

void train_rbm_on_cpu(std::span<Rbm> stack, const RbmTraining& training, const Samples& samples) {
  CpuBackend backend;
  rbm::train(backend, stack, training, samples);
}

}  // namespace lamina
