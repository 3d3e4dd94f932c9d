#include "cpu/cpu_engine.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "base/parallel.h"
#include "cpu/batch.h"
#include "cpu/cpu_chunks.h"
#include "cpu/cpu_device.h"
#include "cpu/scratch.h"
#include "cpu/slices.h"
#include "cpu/sparse_product.h"
#include "cpu/update.h"
#include "engine/portable/streams.h"
#include "model/sharing.h"

namespace lamina {
namespace {

constexpr std::int64_t inference_values = 1 << 20;

/// Memory that lasts for one call, so that it grows with the threads and not with the trials.
template <class S> struct Workspace {
  /// `batch_rows` may be more than the plan's, where ranks share them.
  Workspace(const Plan& plan, int batch_rows, std::size_t heads)
      : arena(plan.arena_bytes), indices(batch_rows), losses(plan.rows * heads), scales(heads) {}

  AlignedVector<std::byte> arena;
  std::vector<int> indices;
  std::vector<S> losses;
  std::vector<double> scales;
};

/// One trial's inference. Either result may be null.
template <class S>
void infer(const Job& job, int trial, const TensorLayout& layout, S* weights, const Samples& samples,
           std::int64_t first, std::int64_t count, double* outputs, double* losses) {
  Plan plan = make_plan(job, {.rows = inference_rows(job, count, 1, inference_values)});
  leave_inputs_sparse(plan, samples);
  const std::int64_t heads = std::ssize(job.model().heads);
  Workspace<S> work(plan, plan.rows, heads);
  const int width = job.model().output_width();
  for (std::int64_t done = 0; done < count; done += plan.rows) {
    const std::int64_t rows = std::min<std::int64_t>(plan.rows, count - done);
    std::iota(work.indices.begin(), work.indices.end(), first + done);
    const CpuBatch<S> batch{
        plan,    layout,  job.trials[trial],  samples,       std::span(work.indices).first(rows), 0, work.arena.data(),
        weights, nullptr, work.losses.data(), free_threads()};
    run_batch(batch);
    if (outputs != nullptr) std::copy_n(batch.at(plan.stages.back().output), rows * width, outputs + done * width);
    if (losses != nullptr) std::copy_n(work.losses.data(), rows * heads, losses + done * heads);
  }
}

template <class S> class CpuPredictor : public Predictor {
 public:
  CpuPredictor(const Job& job, std::span<const Weights> weights)
      : job_(job), layout_(lay_out_tensors(job.model(), {})) {
    for (const Weights& trial : weights) weights_.push_back(pack<S>(layout_, trial));
  }

  Predictions predict(const Samples& samples, std::int64_t first, std::int64_t count) override {
    const std::int64_t trials = std::ssize(weights_);
    const std::int64_t values = count * job_.model().output_width();
    const std::int64_t losses = samples.has_targets() ? count * std::ssize(job_.model().heads) : 0;
    Predictions result{std::vector<double>(trials * values), std::vector<double>(trials * losses)};
    parallel_for(trials, [&](std::int64_t trial) {
      infer(job_, static_cast<int>(trial), layout_, weights_[trial].data(), samples, first, count,
            result.outputs.data() + trial * values, losses > 0 ? result.losses.data() + trial * losses : nullptr);
    });
    return result;
  }

 private:
  Job job_;
  TensorLayout layout_;
  std::vector<std::vector<S>> weights_;
};

/// Trials spread over the threads. A lone trial gives the threads to its products and chains instead.
template <class S> class CpuEngine : public Engine {
 public:
  CpuEngine(const Job& job, std::shared_ptr<const Samples> train, std::shared_ptr<const Samples> validation)
      : job_(job),
        train_(std::move(train), job.batch_size, job.shuffle),
        plan_(cpu_training_plan(job, train_.whole())),
        layout_(lay_out_tensors(job.model(), {})),
        states_(job.trials.size(), State(static_cast<int>(state_slot(job.weight_states())))) {
    if (validation) validation_.emplace(std::move(validation), 1, false);
    parallel_for(trials(), [&](std::int64_t trial) {
      Weights weights = starting_weights(job.trials[trial]);
      fit_statistics(*job.trials[trial].model, train_.whole(), weights);
      copy_shared(job.model(), weights);
      slot(trial, Slot::weights) = pack<S>(layout_, weights);
      for (const Slot each : training_slots(job.trials[trial])) slot(trial, each).resize(layout_.size);
      if (validation_) slot(trial, Slot::best_weights) = slot(trial, Slot::weights);
    });
  }

  std::vector<double> train(std::int64_t first_step, std::span<const Rates> rates) override {
    std::vector<double> losses(rates.size());
    const std::int64_t steps = std::ssize(rates) / trials();
    for (std::int64_t done = 0; done < steps;) {
      const Stretch stretch = train_.order().stretch(first_step + done, steps - done);
      const Samples& samples = train_.take(stretch.chunk);
      parallel_for(trials(), [&](std::int64_t trial) {
        train_trial(trial, first_step + done, stretch, samples,
                    rates.subspan(done * trials(), stretch.steps * trials()),
                    std::span(losses).subspan(done * trials()));
      });
      done += stretch.steps;
    }
    complete_losses(job_, {job_, train_.whole()}, first_step, losses);
    return losses;
  }

  std::vector<double> validation_loss() override {
    std::vector<LossSum> sums(trials());
    validation_.value().for_each([&](const Samples& samples) {
      parallel_for(trials(), [&](std::int64_t trial) {
        std::vector<double> losses(samples.count * job_.model().heads.size());
        infer(job_, static_cast<int>(trial), layout_, evaluated(trial).data(), samples, 0, samples.count, nullptr,
              losses.data());
        sums[trial].add(job_.model(), samples, losses);
      });
    });
    std::vector<double> means(trials());
    std::ranges::transform(sums, means.begin(), &LossSum::mean);
    return means;
  }

  void keep_best(std::span<const int> chosen) override {
    for (const int trial : chosen) slot(trial, Slot::best_weights) = evaluated(trial);
  }

  Weights read(int trial, Slot which) override {
    return unpack<S>(layout_, which == evaluated_slot(job_) ? evaluated(trial) : existing(trial, which));
  }
  void write(int trial, Slot which, const Weights& values) override {
    existing(trial, which) = pack<S>(layout_, values);
  }

  void mark() override {
    marked_.resize(states_.size(), State(states_.front().size()));
    copy_training_slots(states_, marked_);
  }

  void rewind() override { copy_training_slots(marked_, states_); }

  /// If set, sees each stage's results and each update's, with words for what they are.
  std::function<void(std::span<const S>, const std::string&)> watch;

 private:
  /// By slot. Those that the job lacks are empty.
  using State = std::vector<std::vector<S>>;

  void copy_training_slots(const std::vector<State>& from, std::vector<State>& to) const {
    for (const Slot each : training_slots(job_.trials.front())) {
      for (std::size_t i = 0; i < from.size(); ++i) to[i][static_cast<int>(each)] = from[i][static_cast<int>(each)];
    }
  }

  std::vector<S>& evaluated(std::int64_t trial) {
    std::vector<S>& values = slot(trial, evaluated_slot(job_));
    for (const TensorPlace& place : layout_.places) {
      if (job_.averages() && !place.trains)
        std::copy_n(&slot(trial, Slot::weights)[place.offset], place.size, &values[place.offset]);
    }
    return values;
  }

  std::int64_t trials() const { return std::ssize(job_.trials); }
  std::vector<S>& slot(std::int64_t trial, Slot which) { return states_.at(trial).at(static_cast<int>(which)); }

  std::vector<S>& existing(int trial, Slot which) {
    if (std::ssize(slot(trial, which)) != layout_.size) throw std::logic_error("This job has no such slot.");
    return slot(trial, which);
  }

  void train_trial(std::int64_t index, std::int64_t first_step, const Stretch& stretch, const Samples& samples,
                   std::span<const Rates> rates, std::span<double> losses) {
    const Batches& batches = stretch.batches;
    const Trial& trial = job_.trials[index];
    const std::vector<Head>& heads = trial.model->heads;
    Workspace<S> work(plan_, batches.size, heads.size());
    thread_local AlignedVector<S> gradients;
    gradients.assign(layout_.size, 0);

    SlicedBatches<S> sliced;
    std::optional<Shuffle> shuffle;
    S* weights = slot(index, Slot::weights).data();
    std::vector<S*> state(trial.optimizer->state_names.size());
    for (int i = 0; i < std::ssize(state); ++i) state[i] = slot(index, state_slot(i)).data();
    const UpdateArrays<S> arrays{gradients.data(), weights, state, slot(index, Slot::average).data()};
    for (std::int64_t i = index, step = first_step; i < std::ssize(rates); i += trials(), ++step) {
      const std::int64_t order_step = stretch.order_step + step - first_step;
      const std::int64_t position = batches.first_position(order_step);
      if (!shuffle || position == 0)
        shuffle.emplace(InlinePhilox{}, trial.seed, batches.epoch(order_step), batches.count);
      const std::span indices = std::span(work.indices).first(batches.rows(order_step));
      for (std::size_t row = 0; row < indices.size(); ++row)
        indices[row] = static_cast<int>(job_.shuffle ? (*shuffle)(position + row) : position + row);
      for (std::size_t head = 0; head < heads.size(); ++head) {
        double shares = 0;
        for (const int sample : indices) shares += sample_share(*trial.model, heads[head], samples, sample);
        work.scales[head] = shares > 0 ? 1 / shares : 0;
      }
      const RankShare share(job_, static_cast<int>(indices.size()));
      const std::span own = indices.subspan(share.first, share.rows);
      sliced.run({plan_, layout_, trial, samples, own, step, work.arena.data(), weights, gradients.data(),
                  work.losses.data(), thread_count(), work.scales.data(), &share, watch ? &watch : nullptr});
      share.sum(std::span(gradients).subspan(trained_.offset, trained_.size));
      for (std::size_t head = 0; head < heads.size(); ++head) {
        double total = 0;
        for (std::size_t row = 0; row < own.size(); ++row)
          total += work.losses[row * heads.size() + head] * (samples.weights.empty() ? 1 : samples.weights[own[row]]);
        losses[i] += total * work.scales[head];
      }
      cpu_update(job_, trial, layout_, rates[i], step, arrays);
      if (watch) watch_weights(weights);
    }
  }

  void watch_weights(const S* weights) const {
    for (const Layer& layer : job_.model().layers) {
      for (const int tensor : layer.tensors) {
        const S* first = weights + layout_.places[tensor].offset;
        watch({first, first + layout_.places[tensor].size}, "the updated weights of " + layer.label());
      }
    }
  }

  Job job_;
  CpuChunks train_;
  std::optional<CpuChunks> validation_;
  Plan plan_;
  TensorLayout layout_;
  TrainedStretch trained_{layout_};
  std::vector<State> states_;
  std::vector<State> marked_;
};

template <class S>
std::string replay(const Job& job, std::shared_ptr<const Samples> train, std::span<const Weights> state,
                   std::int64_t first_step, std::span<const Rates> rates) {
  CpuEngine<S> engine(job, std::move(train), nullptr);
  for (std::size_t i = 0; i < state.size(); ++i) engine.write(0, training_slots(job.trials.front())[i], state[i]);
  std::string fault;
  engine.watch = [&](std::span<const S> values, const std::string& what) {
    if (fault.empty() && !std::all_of(values.begin(), values.end(), [](S value) { return std::isfinite(value); }))
      fault = what;
  };
  for (std::size_t i = 0; i < rates.size() && fault.empty(); ++i)
    engine.train(first_step + static_cast<std::int64_t>(i), rates.subspan(i, 1));
  return fault;
}

}  // namespace

Plan cpu_training_plan(const Job& job, const Samples& train) {
  Plan plan = make_plan(job, {.training = true, .rows = most_rank_rows(job, Batches(job, train).size)});
  leave_inputs_sparse(plan, train);
  return plan;
}

std::unique_ptr<Engine> make_cpu_engine(const Job& job, std::shared_ptr<const Samples> train,
                                        std::shared_ptr<const Samples> validation) {
  if (job.precision == Precision::fp64)
    return std::make_unique<CpuEngine<double>>(job, std::move(train), std::move(validation));
  return std::make_unique<CpuEngine<float>>(job, std::move(train), std::move(validation));
}

std::unique_ptr<Predictor> make_cpu_predictor(const Job& job, std::span<const Weights> weights) {
  if (job.precision == Precision::fp64) return std::make_unique<CpuPredictor<double>>(job, weights);
  return std::make_unique<CpuPredictor<float>>(job, weights);
}

std::string find_first_fault(const Job& job, int trial, std::shared_ptr<const Samples> train,
                             std::span<const Weights> state, std::int64_t first_step, std::span<const Rates> rates) {
  Job alone = job;
  alone.trials = {job.trials[trial]};
  alone.fusion = false;
  alone.ranks = nullptr;
  if (job.precision == Precision::fp64) return replay<double>(alone, std::move(train), state, first_step, rates);
  return replay<float>(alone, std::move(train), state, first_step, rates);
}

}  // namespace lamina
