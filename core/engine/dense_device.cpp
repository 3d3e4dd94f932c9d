#include "engine/dense_device.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/sparse_samples.h"
#include "table/limits.h"

namespace lamina {
namespace {

/// A predictor makes about this many cells dense at a time.
constexpr std::int64_t dense_cells = 1 << 22;

void require_narrow(int inputs, const std::string& device) {
  if (inputs <= tables::max_columns) return;
  throw InputError(fmt::format(
      "The data has {} sparse inputs, but {} makes them dense, and the limit for that is {}. Set {} to cpu.", inputs,
      device, tables::max_columns, option_name("device")));
}

class DensePredictor : public Predictor {
 public:
  DensePredictor(std::unique_ptr<Predictor> predictor, const Job& job, std::string device)
      : predictor_(std::move(predictor)),
        trials_(std::ssize(job.trials)),
        outputs_(job.model().output_width()),
        device_(std::move(device)) {}

  Predictions predict(const Samples& samples, std::int64_t first, std::int64_t count) override {
    if (sparse_inputs_of(samples) == nullptr) return predictor_->predict(samples, first, count);
    require_narrow(samples.store->form.inputs, device_);
    // A model with a list of losses never gets sparse inputs, so each row has one loss.
    Predictions all{std::vector<double>(trials_ * count * outputs_),
                    std::vector<double>(samples.has_targets() ? trials_ * count : 0)};
    const std::int64_t step = std::max<std::int64_t>(dense_cells / samples.store->form.inputs, 1);
    for (std::int64_t done = 0; done < count; done += step) {
      const std::int64_t rows = std::min(step, count - done);
      const Predictions some = predictor_->predict(dense_copy(samples, {first + done, rows}), 0, rows);
      for (std::int64_t trial = 0; trial < trials_; ++trial) {
        const std::int64_t from = trial * rows, to = trial * count + done;
        std::copy_n(&some.outputs[from * outputs_], rows * outputs_, &all.outputs[to * outputs_]);
        if (samples.has_targets()) std::copy_n(&some.losses[from], rows, &all.losses[to]);
      }
    }
    return all;
  }

 private:
  std::unique_ptr<Predictor> predictor_;
  std::int64_t trials_, outputs_;
  std::string device_;
};

class DenseDevice : public Device {
 public:
  explicit DenseDevice(std::unique_ptr<Device> device) : device_(std::move(device)) {}

  std::string id() const override { return device_->id(); }
  std::string description() const override { return device_->description(); }
  Precision preferred_precision() const override { return device_->preferred_precision(); }
  std::int64_t free_bytes() const override { return device_->free_bytes(); }
  std::int64_t total_bytes() const override { return device_->total_bytes(); }

  Explanation explain(const Job& job, const Samples& train, const Samples* validation) const override {
    check_width(job, train);
    return device_->explain(job, train, validation);
  }

  void compile_kernels(const Job& job, std::int64_t validation_rows) const override {
    device_->compile_kernels(job, validation_rows);
  }

  std::unique_ptr<Engine> make_engine(const Job& job, std::shared_ptr<const Samples> train,
                                      std::shared_ptr<const Samples> validation) override {
    check_width(job, *train);
    return device_->make_engine(job, std::move(train), std::move(validation));
  }

  std::unique_ptr<Predictor> make_predictor(const Job& job, std::span<const Weights> weights) override {
    return std::make_unique<DensePredictor>(device_->make_predictor(job, weights), job, id());
  }

  void train_rbm(std::span<Rbm> stack, const RbmTraining& training, const Samples& samples) override {
    device_->train_rbm(stack, training, samples);
  }

 private:
  void check_width(const Job& job, const Samples& train) const {
    if (held_sparsely(train) != nullptr) require_narrow(job.model().input_width(), id());
  }

  std::unique_ptr<Device> device_;
};

}  // namespace

std::unique_ptr<Device> with_dense_inputs(std::unique_ptr<Device> device) {
  return std::make_unique<DenseDevice>(std::move(device));
}

}  // namespace lamina
