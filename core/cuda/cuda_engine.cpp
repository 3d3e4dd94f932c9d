#include "cuda/cuda_engine.h"

#include <algorithm>
#include <array>

#include "cuda/compile_ahead.h"
#include "cuda/device_chunks.h"
#include "cuda/device_model.h"
#include "cuda/device_samples.h"
#include "cuda/step_graphs.h"
#include "cuda/step_rules.h"
#include "cuda/validation.h"
#include "model/sharing.h"

namespace lamina {
namespace {

constexpr std::int64_t max_order_entries = 1 << 24;
// The resident path reads this far ahead in the order.
constexpr int spare_slots = 2;
constexpr std::int64_t max_trial_steps = 1 << 17;

int orders_of(const Job& job) { return shares_batches(job) ? 1 : static_cast<int>(job.trials.size()); }

bool are_plain(const Samples& samples) {
  return samples.store ||
         (samples.inputs.size() == 1 && samples.inputs[0].starts.empty() && samples.targets.starts.empty());
}

/// Whole gradients are stored for general layers, cuBLAS products, clipping, orthogonalization and sharing.
bool stores_gradients(const Job& job, const Program& program) {
  return program.counts_rows || needs_whole_gradients(job) || job.model().shares_tensors();
}

/// [head][sample], or empty where all are 1.
std::vector<double> shares_of(const Model& model, const Samples& samples) {
  if (has_equal_shares(model, samples)) return {};
  std::vector<double> shares;
  for (const Head& head : model.heads) {
    for (std::int64_t i = 0; i < samples.count; ++i) shares.push_back(sample_share(model, head, samples, i));
  }
  return shares;
}

class CudaEngine : public Engine {
 public:
  CudaEngine(const Gpu& gpu, Job job, JobPrograms programs, const Samples& train,
             std::shared_ptr<const Samples> validation, CompileAhead compiling)
      : compiling_(std::move(compiling)),
        gpu_(gpu),
        job_(std::move(job)),
        batches_(job_, train),
        chunk_order_(train, job_.batch_size, job_.shuffle),
        slots_(programs.slots),
        rules_(job_, gpu.traits, slots_, stream_),
        model_(job_, &programs.training, stream_),
        // The samples are uploaded before the executor waits for its kernels.
        samples_(train.store ? nullptr
                             : std::make_unique<DeviceSamples>(train, 0, train.count, programs.training.plan, stream_)),
        executor_(job_, gpu.traits, std::move(programs.training), stream_) {
    const Program& program = executor_.program();
    const std::int64_t real = size_of(program.plan.real);
    state_ = {job_.weight_states() * model_.weights().bytes(), stream_};
    if (job_.averages()) averaged_.emplace(job_, nullptr, stream_);
    if (stores_gradients(job_, program)) gradients_ = model_.like_weights();
    if (train.store) {
      chunks_.emplace(train, chunk_order_, job_.model(), program.plan, stream_);
    } else {
      shares_ = DeviceMemory::of<double>(shares_of(job_.model(), train), stream_);
    }
    cursor_ = {sizeof(Cursor), stream_};
    order_ = {std::int64_t{slots_ + spare_slots} * orders_of(job_) * program.order_stride * std::int64_t{sizeof(int)},
              stream_};
    scales_ = {real * slots_ * orders_of(job_) * std::ssize(job_.model().heads), stream_};
    losses_ = {real * slots_ * model_.trials(), stream_};
    start_weights(train);
    if (validation != nullptr) {
      validation_.emplace(job_, gpu.traits, std::move(programs.validation.value()), std::move(validation), stream_);
      best_ = model_.like_weights();
      best_.copy_from(model_.weights(), 0, best_.bytes());
    }
    graphs_.emplace(executor_, training_run(), batches_, stream_);
    stream_.wait();
  }

  std::vector<double> train(std::int64_t first_step, std::span<const Rates> rates) override {
    gpu_.select();
    const std::int64_t trials = model_.trials();
    std::vector<double> losses;
    for (std::int64_t step = first_step; !rates.empty(); step += slots_) {
      const auto part = rates.first(std::min(std::ssize(rates), slots_ * trials));
      enqueue_steps(step, part);
      const std::vector<double> recorded = download_reals(losses_, std::ssize(part), model_.is_double());
      losses.insert(losses.end(), recorded.begin(), recorded.end());
      rates = rates.subspan(part.size());
    }
    complete_losses(job_, batches_, first_step, losses);
    return losses;
  }

  std::vector<double> validation_loss() override {
    gpu_.select();
    evaluated().refresh_copies();
    return validation_.value().mean_losses(evaluated().run());
  }

  void keep_best(std::span<const int> trials) override {
    gpu_.select();
    for (std::size_t first = 0, end = 0; first < trials.size(); first = end) {
      for (end = first + 1; end < trials.size() && trials[end] == trials[end - 1] + 1;) ++end;
      best_.copy_from(evaluated().weights(), trials[first] * model_.trial_bytes(),
                      static_cast<std::int64_t>(end - first) * model_.trial_bytes());
    }
  }

  Weights read(int trial, Slot slot) override {
    gpu_.select();
    if (slot == evaluated_slot(job_)) return model_.read(evaluated().weights(), trial);
    const auto [array, index] = place_of(trial, slot);
    return model_.read(array, index);
  }

  void write(int trial, Slot slot, const Weights& values) override {
    gpu_.select();
    const auto [array, index] = place_of(trial, slot);
    model_.write(array, index, values);
    is_average_stale_ = true;
    model_.mark_copies_stale();
  }

  void mark() override {
    gpu_.select();
    const auto live = state();
    for (std::size_t i = 0; i < live.size(); ++i) {
      if (marked_[i].bytes() != live[i]->bytes()) marked_[i] = {live[i]->bytes(), stream_};
      marked_[i].copy_from(*live[i], 0, marked_[i].bytes());
    }
  }

  void rewind() override {
    gpu_.select();
    for (std::size_t i = 0; i < marked_.size(); ++i) state()[i]->copy_from(marked_[i], 0, marked_[i].bytes());
    model_.mark_copies_stale();
    is_average_stale_ = true;
  }

 private:
  std::array<const DeviceMemory*, 2> state() const { return {&model_.weights(), &state_}; }

  /// The array that has a trial's slot, and which of that array's sets of tensors it is.
  std::pair<const DeviceMemory&, int> place_of(int trial, Slot slot) const {
    if (slot == Slot::weights) return {model_.weights(), trial};
    if (slot == Slot::best_weights && best_.bytes() > 0) return {best_, trial};
    const std::vector<Slot> slots = training_slots(job_.trials[trial]);
    const auto found = std::ranges::find(slots, slot);
    if (found == slots.end()) throw std::logic_error("This job has no such slot.");
    return {state_, trial * job_.weight_states() + static_cast<int>(found - slots.begin()) - 1};
  }

  DeviceModel& evaluated() {
    if (!averaged_) return model_;
    if (std::exchange(is_average_stale_, false)) averaged_->take_average(model_, state_, job_.weight_states());
    return *averaged_;
  }

  void start_weights(const Samples& train) {
    model_.draw_starting_weights(job_);
    Weights fitted;
    for (int trial = 0; trial < model_.trials() && (needs_fit(job_.model()) || job_.model().shares_tensors());
         ++trial) {
      Weights weights = model_.read(model_.weights(), trial);
      fit_statistics(*job_.trials[trial].model, train, weights, fitted);
      copy_shared(job_.model(), weights);
      model_.write(model_.weights(), trial, weights);
      fitted = std::move(weights);
    }
  }

  Run training_run() const {
    Run run = model_.run();
    run.tensors.gradients = gradients_.as();
    run.tensors.state = state_.as();
    run.samples = chunks_ ? chunks_->views() : samples_->views();
    run.orders = orders_of(job_);
    run.cursor = cursor_.as<Cursor>();
    run.order = order_.as<int>();
    run.scales = scales_.as();
    run.rules = rules_.table();
    run.losses = losses_.as();
    return run;
  }

  void enqueue_steps(std::int64_t first_step, std::span<const Rates> rates) {
    const Program& program = executor_.program();
    const int steps = static_cast<int>(rates.size() / model_.trials());
    rules_.fill(first_step, rates);
    is_average_stale_ = true;
    const Cursor cursor{first_step, 0};
    cursor_.write(0, &cursor, sizeof cursor);
    program.publishes ? model_.refresh_copies() : model_.mark_copies_stale();
    for (int done = 0; done < steps;) {
      const Stretch stretch = chunk_order_.stretch(first_step + done, steps - done);
      draw_batches(stretch, done, chunks_ ? chunks_->begin(stretch.chunk) : 0);
      graphs_->enqueue(first_step + done, static_cast<int>(stretch.steps), done + stretch.steps < steps);
      if (chunks_) chunks_->end(stretch.chunk);
      done += static_cast<int>(stretch.steps);
    }
    model_.join_halves();
  }

  /// Fills the tables of orders and scales, from `slot` on. The stretch's samples start at `first_sample`.
  void draw_batches(const Stretch& stretch, std::int64_t slot, int first_sample) {
    const Program& program = executor_.program();
    const int steps = static_cast<int>(stretch.steps);
    const int orders = orders_of(job_);
    int* order = order_.as<int>() + slot * orders * program.order_stride;
    draw_order({stretch.order_step, steps, orders, program.order_stride, static_cast<int>(stretch.batches.count),
                stretch.batches.size, job_.shuffle, model_.run().seeds, first_sample},
               order, stream_);
    const std::int64_t heads = std::ssize(job_.model().heads);
    const double* shares = chunks_ ? chunks_->shares() : shares_.as<double>();
    for (std::int64_t head = 0; head < heads; ++head) {
      char* scales = scales_.as() + (slot * orders * heads + head) * size_of(program.plan.real);
      scale_batches(order, steps * orders, program.order_stride, shares + head * batches_.count,
                    {{scales, 0, heads}, program.plan.real}, stream_);
    }
  }

  CompileAhead compiling_;
  Gpu gpu_;
  Job job_;
  Batches batches_;
  ChunkOrder chunk_order_;
  int slots_;
  Stream stream_;
  StepRules rules_;
  DeviceModel model_;
  /// The moving average as a model of its own, which is brought up to date when it is needed.
  std::optional<DeviceModel> averaged_;
  bool is_average_stale_ = true;
  /// One of these two holds the training rows.
  std::unique_ptr<DeviceSamples> samples_;
  std::optional<DeviceChunks> chunks_;
  Executor executor_;
  DeviceMemory state_, gradients_, best_;
  std::array<DeviceMemory, 2> marked_;
  DeviceMemory shares_, cursor_, order_, scales_, losses_;
  std::optional<Validation> validation_;
  std::optional<StepGraphs> graphs_;
};

class CudaPredictor : public Predictor {
 public:
  CudaPredictor(const Gpu& gpu, Job job, std::span<const Weights> weights)
      : gpu_(gpu), job_(std::move(job)), model_(job_, nullptr, stream_) {
    for (int trial = 0; trial < model_.trials(); ++trial) model_.write(model_.weights(), trial, weights[trial]);
    model_.refresh_copies();
  }

  Predictions predict(const Samples& samples, std::int64_t first, std::int64_t count) override {
    gpu_.select();
    if (!executor_) executor_.emplace(job_, gpu_.traits, prediction_program(job_, gpu_.traits), stream_);
    const Plan& plan = executor_->program().plan;
    const std::int64_t rows = model_.trials() * count;
    const std::int64_t values = rows * job_.model().output_width();
    const DeviceSamples on_device(samples, first, count, plan, stream_);
    const DeviceMemory predictions(values * size_of(plan.real), stream_);
    const std::int64_t loss_count = samples.has_targets() ? rows * std::ssize(job_.model().heads) : 0;
    const DeviceMemory losses(loss_count * size_of(plan.real), stream_);
    Run run = model_.run();
    run.samples = on_device.views();
    run.predictions = predictions.as();
    run.losses = losses.as();
    executor_->infer(run);
    return {download_reals(predictions, values, model_.is_double()),
            download_reals(losses, loss_count, model_.is_double())};
  }

 private:
  Gpu gpu_;
  Job job_;
  Stream stream_;
  DeviceModel model_;
  std::optional<Executor> executor_;
};

}  // namespace

void Gpu::select() const { check(cudaSetDevice(index), "be selected"); }

Program prediction_program(const Job& job, const GpuTraits& gpu) {
  // One size for all passes, so that a row's prediction does not depend on how many rows came with it.
  constexpr int rows = 4096;
  return make_program(job, gpu, false, rows);
}

JobPrograms::JobPrograms(const Job& job, const GpuTraits& gpu, const Samples& train, const Samples* validation_samples)
    : training(make_program(job, gpu, true, Batches(job, train).size)) {
  if (are_plain(train)) assume_plain_samples(training);
  const std::int64_t trials = std::ssize(job.trials);
  const std::int64_t real = size_of(training.plan.real);
  const std::int64_t entries = std::int64_t{orders_of(job)} * training.order_stride;
  slots = static_cast<int>(std::max<std::int64_t>(std::min(max_order_entries / entries, max_trial_steps / trials), 1));

  // Arrays the size of the weights: the weights and their state, doubled for `mark` in a job of one trial, and then the
  // averaged model, the bf16 copies, the gradients and the best weights.
  const std::int64_t arrays = (1 + job.weight_states()) * (trials == 1 ? 2 : 1) + (job.averages() ? 2 : 0) +
                              (training.plan.bf16_products ? 1 : 0) + (stores_gradients(job, training) ? 1 : 0) +
                              (validation_samples != nullptr ? 1 : 0);
  const std::int64_t data_bytes =
      train.store ? DeviceChunks::bytes_needed(train.store->form, {train, job.batch_size, job.shuffle}, training.plan)
                  : DeviceSamples::bytes_needed(train, training.plan);
  bytes = arrays * trials * training.layout.size * real + Executor::bytes_needed(job, training) + data_bytes +
          (slots + spare_slots) *
              (entries * std::int64_t{sizeof(int)} + StepRules::bytes_per_slot(job) + trials * 2 * real);
  if (validation_samples == nullptr) return;
  validation = make_program(job, gpu, false, ChunkOrder(*validation_samples, 1, false).most_rows());
  if (are_plain(*validation_samples)) assume_plain_samples(*validation);
  bytes += Validation::bytes_needed(job, *validation, *validation_samples);
}

std::unique_ptr<Engine> make_cuda_engine(const Gpu& gpu, const Job& job, JobPrograms programs, const Samples& train,
                                         std::shared_ptr<const Samples> validation) {
  gpu.select();
  CompileAhead compiling(gpu);
  compiling.start(programs.training, job.precision);
  if (programs.validation) {
    compiling.start(*programs.validation, job.precision);
    compiling.start_scoring(job);
  }
  return std::make_unique<CudaEngine>(gpu, job, std::move(programs), train, std::move(validation),
                                      std::move(compiling));
}

std::unique_ptr<Predictor> make_cuda_predictor(const Gpu& gpu, const Job& job, std::span<const Weights> weights) {
  gpu.select();
  return std::make_unique<CudaPredictor>(gpu, job, weights);
}

}  // namespace lamina
