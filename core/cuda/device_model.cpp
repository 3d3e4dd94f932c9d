#include "cuda/device_model.h"

#include "cuda/codegen/formula_tables.h"
#include "engine/common.h"

namespace lamina {

DeviceModel::DeviceModel(const Job& job, const Program* training, cudaStream_t stream)
    : trials_(static_cast<int>(job.trials.size())),
      real_(real_of(job)),
      layout_(lay_out_tensors(job.model(), gpu_storage)),
      stream_(stream),
      weights_(like_weights()) {
  const std::int64_t copy_bytes = trials_ * layout_.size * size_of(Element::bf16);
  if (job.precision == Precision::bf16) rounded_ = {copy_bytes, stream};
  if (training != nullptr) {
    transposed_tensors_ = training->transposed;
    split_tensors_ = training->split;
  }
  if (!transposed_tensors_.empty()) transposed_ = {copy_bytes, stream};
  if (!split_tensors_.empty()) remainders_ = {copy_bytes, stream};
  std::vector<double> options;
  std::vector<Seed> seeds;
  for (const Trial& trial : job.trials) {
    const std::vector<double> own = FormulaTables(*trial.model).options;
    options.insert(options.end(), own.begin(), own.end());
    seeds.push_back(trial.seed);
  }
  options_ = upload_reals(options, is_double(), stream);
  constants_ = upload_reals(FormulaTables(job.model()).constants, is_double(), stream);
  seeds_ = DeviceMemory::of<Seed>(seeds, stream);
}

Weights DeviceModel::read(const DeviceMemory& array, int trial) const {
  const auto read_as = [&]<class S>(S) {
    std::vector<S> flat(layout_.size);
    array.read(trial * trial_bytes(), flat.data(), trial_bytes());
    return unpack<S>(layout_, flat);
  };
  return is_double() ? read_as(double{}) : read_as(float{});
}

void DeviceModel::write(const DeviceMemory& array, int trial, const Weights& values) const {
  const auto write_as = [&]<class S>(S) {
    array.write(trial * trial_bytes(), pack<S>(layout_, values).data(), trial_bytes());
  };
  is_double() ? write_as(double{}) : write_as(float{});
}

DeviceMatrix DeviceModel::matrix(const DeviceMemory& array, Element element, const TensorPlace& place) const {
  return {{array.as() + place.offset * size_of(element), layout_.size, place.stride}, element};
}

void DeviceModel::draw_starting_weights(const Job& job) {
  const int tensors = static_cast<int>(layout_.places.size());
  std::vector<Distribution> starts;
  for (int tensor = 0; tensor < tensors; ++tensor) {
    for (const Trial& trial : job.trials) starts.push_back(trial.model->tensors[tensor].start);
  }
  const DeviceMemory on_device = DeviceMemory::of<Distribution>(starts, stream_);
  for (int tensor = 0; tensor < tensors; ++tensor) {
    const TensorPlace& place = layout_.places[tensor];
    draw_start(matrix(weights_, real_, place), tensor, place, trials_, seeds_.as<Seed>(),
               on_device.as<Distribution>() + std::int64_t{tensor} * trials_, stream_);
  }
}

void DeviceModel::take_average(const DeviceModel& live, const DeviceMemory& state, int states) {
  weights_.copy_from(live.weights_, 0, weights_.bytes());
  for (const TensorPlace& place : layout_.places) {
    if (!place.trains) continue;
    const LaminaView average{state.as() + (states - 1) * trial_bytes() + place.offset * size_of(real_),
                             states * layout_.size, 0};
    convert({average, real_}, matrix(weights_, real_, place), trials_, 1, place.size, stream_);
  }
  mark_copies_stale();
}

void DeviceModel::refresh_copies() {
  if (!stale_ || rounded_.bytes() == 0) return;
  stale_ = false;
  convert({{weights_.as(), 0, 0}, real_}, {{rounded_.as(), 0, 0}, Element::bf16}, 1, 1, trials_ * layout_.size,
          stream_);
  for (const int tensor : split_tensors_)
    split_weights(run().tensors, layout_.places[tensor], trials_, layout_.size, false, stream_);
  for (const int tensor : transposed_tensors_) {
    const TensorPlace& place = layout_.places[tensor];
    DeviceMatrix target = matrix(transposed_, Element::bf16, place);
    target.view.row_stride = place.size / place.stride;
    target.transposed = true;
    convert(matrix(weights_, real_, place), target, trials_, place.rows, place.columns, stream_);
  }
}

void DeviceModel::join_halves() const {
  for (const int tensor : split_tensors_)
    split_weights(run().tensors, layout_.places[tensor], trials_, layout_.size, true, stream_);
}

Run DeviceModel::run() const {
  Run run{};
  run.tensors.weights = weights_.as();
  run.tensors.rounded = rounded_.as();
  run.tensors.transposed = transposed_.as();
  run.tensors.remainders = remainders_.as();
  run.options = options_.as();
  run.constants = constants_.as();
  run.seeds = seeds_.as<Seed>();
  return run;
}

}  // namespace lamina
