#include "cuda/orthogonalizer.h"

#include "cuda/device_work.h"

namespace lamina {
namespace {

Element operands_of(const Job& job) { return job.precision == Precision::bf16 ? Element::bf16 : real_of(job); }

}  // namespace

Orthogonalizer::Orthogonalizer(const Job& job, const TensorLayout& layout, cudaStream_t stream)
    : job_(job),
      layout_(layout),
      stream_(stream),
      matrices_(bytes_needed(job, layout), stream),
      squares_(std::ssize(job.trials) * (norm_parts + 1) * std::int64_t{sizeof(double)}, stream) {}

std::int64_t Orthogonalizer::bytes_needed(const Job& job, const TensorLayout& layout) {
  std::int64_t largest = 0;
  for (const auto& [tensor, settings] : job.optimizer().orthogonalized)
    largest = std::max(largest, layout.places[tensor].size);
  // The squares of a matrix's shorter side are no larger than it is.
  return 4 * largest * std::ssize(job.trials) * size_of(operands_of(job));
}

void Orthogonalizer::enqueue(void* gradients, Matmul& matmul) const {
  const int trials = static_cast<int>(job_.trials.size());
  const Element real = real_of(job_), operands = operands_of(job_);
  for (const auto& [tensor, settings] : job_.optimizer().orthogonalized) {
    const TensorPlace& place = layout_.places[tensor];
    if (place.owner >= 0) continue;
    // The padding is zeros, which stay so and change nothing.
    const std::int64_t rows = place.size / place.stride, side = std::min(rows, place.stride);
    const auto room = [&](int index, std::int64_t stride) -> LaminaView {
      return {matrices_.as() + index * trials * place.size * size_of(operands), place.size, stride};
    };
    const NewtonSchulzViews views{room(0, place.stride), room(1, place.stride), room(2, side), room(3, side)};
    const DeviceMatrix direction{{static_cast<char*>(gradients) + place.offset * size_of(real), layout_.size, 0}, real};
    divide_by_norm(direction, {views.x, operands}, trials, place.size, settings.eps, squares_.as<double>(), stream_);
    const LaminaView result = iterate_newton_schulz(
        settings, views, rows, place.stride, [&](const LaminaProduct& product, const std::optional<Addend>& addend) {
          matmul.run(product, trials, operands, operands, addend);
        });
    convert({result, operands}, direction, trials, 1, place.size, stream_, settings.scale);
  }
}

}  // namespace lamina
