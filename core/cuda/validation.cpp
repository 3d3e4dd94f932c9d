#include "cuda/validation.h"

#include "cuda/device_chunks.h"
#include "cuda/device_work.h"

namespace lamina {

Validation::Validation(const Job& job, const GpuTraits& gpu, Program program, std::shared_ptr<const Samples> samples,
                       const Stream& stream)
    : job_(job),
      stream_(stream),
      executor_(job, gpu, std::move(program), stream),
      chunks_(std::move(samples)),
      trials_(static_cast<int>(job.trials.size())),
      losses_(trials_ * std::ssize(job.model().heads) * chunks_.order().most_rows() *
                  size_of(executor_.program().plan.real),
              stream),
      sums_(trials_ * std::int64_t{sizeof(double)}, stream) {
  if (!chunks_.whole().store) upload(chunks_.whole());
}

std::int64_t Validation::bytes_needed(const Job& job, const Program& program, const Samples& samples) {
  const ChunkOrder order(samples, 1, false);
  const std::int64_t data_bytes = samples.store ? DeviceChunks::bytes_needed(samples.store->form, order, program.plan)
                                                : DeviceSamples::bytes_needed(samples, program.plan);
  return Executor::bytes_needed(job, program) + data_bytes +
         std::ssize(job.trials) * std::ssize(job.model().heads) * order.most_rows() * size_of(program.plan.real);
}

void Validation::upload(const Samples& samples) {
  samples_.emplace(samples, 0, samples.count, executor_.program().plan, stream_);
  weights_ =
      DeviceMemory::of<double>(std::span(samples.weights).first(samples.weights.empty() ? 0 : samples.count), stream_);
  shares_.clear();
  for (const Head& head : job_.model().heads) {
    double& sum = shares_.emplace_back();
    for (std::int64_t i = 0; i < samples.count; ++i) sum += sample_share(job_.model(), head, samples, i);
  }
}

std::vector<double> Validation::mean_losses(Run run) {
  const std::int64_t heads = std::ssize(job_.model().heads);
  const Element real = executor_.program().plan.real;
  std::vector sums(trials_, LossSum{std::vector<double>(heads), std::vector<double>(heads)});
  chunks_.for_each([&](const Samples& samples) {
    if (chunks_.whole().store) upload(samples);
    run.samples = samples_->views();
    run.losses = losses_.as();
    executor_.infer(run);
    for (std::int64_t head = 0; head < heads; ++head) {
      weighted_sums({{losses_.as() + head * size_of(real), run.samples.count * heads, heads}, real}, trials_,
                    run.samples.count, weights_.as<double>(), sums_.as<double>(), stream_);
      const std::vector<double> totals = download_reals(sums_, trials_, true);
      for (int trial = 0; trial < trials_; ++trial) {
        sums[trial].totals[head] += totals[trial];
        sums[trial].shares[head] += shares_[head];
      }
    }
  });
  std::vector<double> means;
  for (const LossSum& sum : sums) means.push_back(sum.mean());
  return means;
}

}  // namespace lamina
