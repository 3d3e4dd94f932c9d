// Times Lamina's generated Softmax and MSE kernels on a large matrix, beside a plain copy and Thrust. Prints JSON.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

#include "cuda/codegen/paths.h"
#include "cuda/cuda_device.h"
#include "cuda/cuda_engine.h"
#include "cuda/device_model.h"
#include "cuda/device_samples.h"
#include "thrust_forms.h"

namespace lamina {

namespace {

constexpr int rows = 65536;
constexpr int columns = 1000;
constexpr std::int64_t elements = std::int64_t{rows} * columns;
// What a kernel must move. Lamina's padding of each row does not count as work.
constexpr std::int64_t matrix_bytes = elements * sizeof(float);
constexpr std::int64_t column_bytes = rows * sizeof(float);
constexpr std::int64_t mse_bytes = matrix_bytes + 2 * column_bytes;
// A reduction for each row would take seconds, so it is timed on this many and scaled.
constexpr int reduced_rows = 512;
constexpr int host_threads = 8;
// Relative. It allows for a sum of 1,000 terms in fp32, in any order.
constexpr double tolerance = 1e-4;

// The launches of the model below. Without fusion, each layer and the loss is a kernel of its own.
constexpr int softmax_launch = 2;
constexpr int loss_launch = 3;

/// PReLU passes the positive inputs on unchanged. Its parameter makes the loss write a gradient in training.
Job make_job(const Registry& registry) {
  const DataShape shape{std::vector<InputColumn>(columns), columns};
  const auto model = std::make_shared<Model>(build_model(registry, Value::list({"PReLU", "Softmax"}), "MSE", shape));
  const auto optimizer = std::make_shared<Optimizer>(build_optimizer(registry, "SGD", *model));
  return {.trials = {{.model = model, .optimizer = optimizer}}, .batch_size = rows, .fusion = false};
}

/// Random rows, and what the host computes from them.
struct Problem {
  Samples samples{.count = rows};
  std::vector<float> softmax = std::vector<float>(elements);
  std::vector<float> gradient = std::vector<float>(elements);
  std::vector<float> losses = std::vector<float>(rows);

  Problem() {
    std::minstd_rand random(1);
    std::uniform_real_distribution<float> uniform(0, 8);
    std::vector<float> inputs(elements);
    std::ranges::generate(inputs, [&] { return uniform(random); });
    std::ranges::transform(inputs, softmax.begin(), [](float x) { return std::exp(x); });
    samples.inputs = {{std::make_shared<Numbers>(std::move(inputs)), columns}};
    for (std::int64_t row = 0; row < rows; ++row) {
      const int label = samples.labels.emplace_back(random() % columns);
      float* const values = &softmax[row * columns];
      const double sum = std::accumulate(values, values + columns, 0.0);
      double squares = 0;
      for (int column = 0; column < columns; ++column) {
        values[column] = static_cast<float>(values[column] / sum);
        const double error = values[column] - (column == label ? 1.0 : 0.0);
        squares += error * error;
        gradient[row * columns + column] = static_cast<float>(2 * error / elements);
      }
      losses[row] = static_cast<float>(squares / columns);
    }
  }
};

/// A generated program, whose kernels can be launched one at a time. Those up to the loss have run once.
class Kernels {
 public:
  Kernels(const Job& job, const GpuTraits& gpu, bool training, const Samples& samples, const Stream& stream)
      : stream_(stream),
        program_(layered_program(job, gpu, training, rows)),
        model_(job, {}, stream),
        samples_(samples, 0, rows, program_.plan, stream),
        arena_(program_.arena_bytes, stream),
        losses_(column_bytes, stream),
        cursor_(sizeof(Cursor), stream),
        scale_(upload_reals(std::array{1.0 / rows}, false, stream)),
        run_(model_.run()) {
    std::vector<int> order(rows);
    std::iota(order.begin(), order.end(), 0);
    order_ = DeviceMemory::of<int>(order, stream);
    run_.arena = arena_.as();
    run_.samples = samples_.views();
    run_.rows = rows;
    run_.orders = 1;
    run_.cursor = cursor_.as<Cursor>();
    run_.order = order_.as<int>();
    run_.scales = scale_.as();
    run_.losses = losses_.as();
    for (int i = 0; i <= loss_launch; ++i) {
      kernels_.push_back(
          load_kernel({program_.source, job.precision, gpu.architecture}, program_.launches.at(i).kernel));
      launch(i);
    }
  }

  void launch(int index) {
    const Launch& launch = program_.launches[index];
    const auto blocks = launch.rows_per_block > 0 ? ceil_div(rows, launch.rows_per_block) : launch.blocks;
    void* argument = &run_;
    launch_kernel(kernels_[index], {dim3(blocks, 1, launch.depth), dim3(launch.threads), launch.shared_bytes},
                  &argument, stream_);
  }

  const DeviceMemory& losses() const { return losses_; }
  std::vector<float> softmax() const { return read(program_.plan.stages.back().input); }
  std::vector<float> gradient() const { return read(program_.plan.stages.back().input_gradient); }

 private:
  std::vector<float> read(int index) const {
    const Buffer& buffer = program_.plan.buffers.at(index);
    std::vector<float> values(elements);
    stream_.wait();
    check(cudaMemcpy2D(values.data(), columns * sizeof(float), arena_.as() + buffer.offset,
                       buffer.stride * sizeof(float), columns * sizeof(float), rows, cudaMemcpyDeviceToHost),
          "copy a result");
    return values;
  }

  const Stream& stream_;
  Program program_;
  DeviceModel model_;
  DeviceSamples samples_;
  DeviceMemory arena_, losses_, cursor_, scale_, order_;
  Run run_;
  std::vector<cudaKernel_t> kernels_;
};

std::vector<float> download(const DeviceMemory& memory) {
  std::vector<float> values(memory.bytes() / sizeof(float));
  memory.read(0, values.data(), memory.bytes());
  return values;
}

/// The median of five blocks of `calls`, after a warm-up.
double microseconds(const Stream& stream, int calls, const std::function<void()>& call) {
  call();
  std::array<double, 5> times{};
  for (double& time : times) {
    stream.wait();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    stream.wait();
    time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// A form whose result is wrong gets an error in place of its time.
Value outcome(double time, std::int64_t bytes, const std::vector<float>& found, const std::vector<float>& expected) {
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (std::abs(found[i] - expected[i]) <= tolerance * std::abs(expected[i])) continue;
    return Value::map({{"error", fmt::format("Value {} is {}, but the host gives {}.", i, found[i], expected[i])}});
  }
  return Value::map({{"us", time}, {"bytes", bytes}});
}

void time_lamina(const Problem& problem, const Stream& stream, Value& forms) {
  const Registry registry;
  const Job job = make_job(registry);
  Kernels inference(job, traits_of_gpu(0), false, problem.samples, stream);
  Kernels training(job, traits_of_gpu(0), true, problem.samples, stream);
  const double softmax = microseconds(stream, 100, [&] { inference.launch(softmax_launch); });
  const double mse = microseconds(stream, 100, [&] { inference.launch(loss_launch); });
  const double with_gradient = microseconds(stream, 100, [&] { training.launch(loss_launch); });
  forms.set("softmax", outcome(softmax, 2 * matrix_bytes, inference.softmax(), problem.softmax));
  forms.set("mse", outcome(mse, mse_bytes, download(inference.losses()), problem.losses));
  forms.set("mse_gradient",
            outcome(with_gradient, 2 * matrix_bytes + column_bytes, training.gradient(), problem.gradient));
}

void time_others(const Problem& problem, const Stream& stream, Value& forms) {
  const auto matrix = DeviceMemory::of<float>(problem.softmax, stream);
  const auto labels = DeviceMemory::of<int>(problem.samples.labels, stream);
  const DeviceMemory copy(matrix_bytes, stream);
  const double copying = microseconds(stream, 100, [&] { copy.copy_from(matrix, 0, matrix_bytes); });
  forms.set("copy", outcome(copying, 2 * matrix_bytes, download(copy), problem.softmax));

  LabelledRows data{matrix.as<float>(), labels.as<int>(), rows, columns};
  for (const auto& [name, form] : {std::pair{"atomic_adds", &mse_by_atomic_adds}, {"reduce_by_key", &mse_by_key}}) {
    const DeviceMemory losses(column_bytes, stream);
    const double time = microseconds(stream, 5, [&, form = form] { form(data, losses.as<float>(), stream); });
    forms.set(name, outcome(time, mse_bytes, download(losses), problem.losses));
  }
  data.rows = reduced_rows;
  for (const auto& [name, threads] : {std::pair{"rows_in_turn", 1}, {"rows_from_threads", host_threads}}) {
    std::vector<float> losses(reduced_rows);
    const double time =
        microseconds(stream, 1, [&, count = threads] { mse_by_reductions(data, losses.data(), count); });
    forms.set(name, outcome(time * rows / reduced_rows, mse_bytes, losses, problem.losses));
  }
}

Value measure() {
  const CudaProbe probe = open_cuda(0);
  if (!probe.device) throw RunError(fmt::format("This benchmark needs a GPU, but {}.", probe.why_not));
  const Problem problem;
  const Stream stream;
  Value forms = Value::map();
  time_lamina(problem, stream, forms);
  time_others(problem, stream, forms);
  return Value::map({{"device", probe.device->description()}, {"rows", rows}, {"columns", columns}, {"forms", forms}});
}

}  // namespace
}  // namespace lamina

int main() {
  try {
    fmt::print("{}\n", lamina::to_json(lamina::measure()));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "Error: {}\n", error.what());
    return 1;
  }
}
