#include "engine/common.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/parallel.h"
#include "base/sparse_samples.h"
#include "engine/portable/streams.h"
#include "model/embedding.h"
#include "model/instance.h"

namespace lamina {

Batches::Batches(std::int64_t rows, std::int64_t batch_size)
    : count(rows), size(static_cast<int>(std::min(batch_size, count))) {
  if (count < 1 || count > std::numeric_limits<int>::max()) {
    throw InputError(fmt::format("There are {} training rows, but there must be from 1 to 2^31 - 1.", count));
  }
  per_epoch = ceil_div(count, size);
  last_size = static_cast<int>(count - (per_epoch - 1) * size);
}

bool shares_batches(const Job& job) {
  return !job.shuffle || std::all_of(job.trials.begin(), job.trials.end(),
                                     [&](const Trial& trial) { return trial.seed == job.trials.front().seed; });
}

bool clips(const Job& job) {
  return std::any_of(job.trials.begin(), job.trials.end(), [](const Trial& trial) { return trial.clip_norm > 0; });
}

bool needs_whole_gradients(const Job& job) { return clips(job) || !job.optimizer().orthogonalized.empty(); }

std::vector<Slot> training_slots(const Trial& trial) {
  std::vector slots = {Slot::weights};
  for (int i = 0; i < std::ssize(trial.optimizer->state_names); ++i) slots.push_back(state_slot(i));
  if (trial.ema) slots.push_back(Slot::average);
  return slots;
}

int inference_rows(const Job& job, std::int64_t count, int trials, std::int64_t budget) {
  std::int64_t values = job.model().input_width();
  for (const Layer& layer : job.model().layers)
    values += layer.members * (layer.output_width + layer.workspace_per_row);
  return static_cast<int>(
      std::clamp<std::int64_t>(budget / (values * trials) / 64 * 64 + 64, 1, std::max<std::int64_t>(count, 1)));
}

template <class S> void read_segment(const Segment& segment, std::int64_t sample, S* values) {
  const std::int64_t start = segment.start(sample);
  if (!segment.factors.empty()) {
    const double* numbers = std::get<std::vector<double>>(*segment.numbers).data() + start;
    const std::size_t columns = segment.factors.size() / segment.starts.size(), width = segment.width;
    for (std::size_t column = 0; column < columns; ++column) {
      const double shift = segment.shifts[sample * columns + column];
      const double factor = segment.factors[sample * columns + column];
      for (std::size_t i = column; i < width; i += columns) values[i] = static_cast<S>((numbers[i] - shift) * factor);
    }
  } else if (const auto* floats = std::get_if<std::vector<float>>(segment.numbers.get())) {
    std::copy_n(floats->data() + start, segment.width, values);
  } else if (const auto* doubles = std::get_if<std::vector<double>>(segment.numbers.get())) {
    std::copy_n(doubles->data() + start, segment.width, values);
  } else {
    const auto& bytes = std::get<Bytes>(*segment.numbers);
    const auto* first = bytes.values.data() + start;
    std::transform(first, first + segment.width, values,
                   [divisor = S(bytes.divide_by)](S byte) { return byte / divisor; });
  }
}

template <class S> void read_inputs(const Samples& samples, std::int64_t sample, S* values) {
  if (const SparseInputs* sparse = sparse_inputs_of(samples)) return sparse->write(sample, values);
  for (const Segment& segment : samples.inputs) {
    read_segment(segment, sample, values);
    values += segment.width;
  }
}

Weights starting_weights(const Trial& trial) {
  Weights weights(trial.model->tensors.size());
  parallel_for(std::ssize(weights), [&](std::int64_t tensor) {
    const TensorInfo& info = trial.model->tensors[tensor];
    std::vector<double>& values = weights[tensor];
    values.resize(info.size());
    RandomBits bits{};
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      if (i % 4 == 0) bits = start_bits<InlinePhilox>(trial.seed, static_cast<int>(tensor), i);
      values[i] = start_value(bits, i, info.start.is_normal, info.start.offset, info.start.scale);
    }
  });
  return weights;
}

bool needs_fit(const Model& model) {
  return std::any_of(model.layers.begin(), model.layers.end(),
                     [](const Layer& layer) { return layer.plugin.abi->fit != nullptr || is_fitted_embedding(layer); });
}

void fit_statistics(const Model& model, const Samples& train, Weights& weights, const Weights& twin) {
  if (!needs_fit(model)) return;
  if (!twin.empty() && std::ranges::none_of(model.layers, [](const Layer& layer) { return layer.plugin.abi->fit; })) {
    for (const Layer& layer : model.layers) {
      if (is_fitted_embedding(layer)) fit_embedding_like(layer, twin, weights);
    }
    return;
  }
  const int width = model.input_width();
  const std::int64_t rows = std::min<std::int64_t>(train.count, 65536);
  if (train.store) {
    const SampleBlock some(train.store->form, std::min(rows, train.store->chunk_rows));
    train.store->open()(spread_ranges(train.count, some.samples.count), some.buffers);
    return fit_statistics(model, some.samples, weights);
  }
  std::vector<double> inputs(rows * width);
  for (std::int64_t row = 0; row < rows; ++row) read_inputs(train, row * train.count / rows, &inputs[row * width]);
  for (const Layer& layer : model.layers) {
    if (is_fitted_embedding(layer)) fit_embedding(layer, inputs, width, weights);
    if (layer.plugin.abi->fit == nullptr) continue;
    std::vector<double*> tensors;
    for (const int tensor : layer.tensors) tensors.push_back(weights[tensor].data());
    const LaminaFit fit{LAMINA_SIZE_THROUGH(LaminaFit, tensors), width, rows, inputs.data(), tensors.data()};
    if (const LaminaStatus failure = layer.plugin.abi->fit(layer.instance.get(), &fit)) refuse(layer, failure);
  }
}

template <class S> std::vector<S> pack(const TensorLayout& layout, const Weights& weights) {
  std::vector<S> flat(layout.size);
  for (std::size_t i = 0; i < layout.places.size(); ++i) {
    const TensorPlace& place = layout.places[i];
    if (std::ssize(weights.at(i)) != place.members * place.rows * place.columns)
      throw std::invalid_argument("Weights do not match their model.");
    for (std::int64_t row = 0; row < place.members * place.rows; ++row) {
      std::copy_n(&weights[i][row * place.columns], place.columns, &flat[place.row_offset(row)]);
    }
  }
  return flat;
}

template <class S> Weights unpack(const TensorLayout& layout, std::span<const S> flat) {
  Weights weights;
  for (const TensorPlace& place : layout.places) {
    std::vector<double>& values = weights.emplace_back(place.members * place.rows * place.columns);
    for (std::int64_t row = 0; row < place.members * place.rows; ++row) {
      std::copy_n(&flat[place.row_offset(row)], place.columns, &values[row * place.columns]);
    }
  }
  return weights;
}

void require_memory(const Device& device, std::int64_t bytes) {
  const std::int64_t free = device.free_bytes();
  if (bytes <= free) return;
  const auto gib = [](std::int64_t count) { return static_cast<double>(count) / 0x1p30; };
  throw RunError(
      fmt::format("This run needs {} bytes ({:.1f} GiB) of memory on {}, but {} bytes ({:.1f} GiB) are free. Use a "
                  "smaller model or batch.",
                  bytes, gib(bytes), device.id(), free, gib(free)));
}

// NOLINTBEGIN(bugprone-macro-parentheses): `S` is a type.
#define LAMINA_INSTANTIATE(S)                                        \
  template void read_segment(const Segment&, std::int64_t, S*);      \
  template void read_inputs(const Samples&, std::int64_t, S*);       \
  template std::vector<S> pack(const TensorLayout&, const Weights&); \
  template Weights unpack(const TensorLayout&, std::span<const S>)
// NOLINTEND(bugprone-macro-parentheses)
LAMINA_INSTANTIATE(float);
LAMINA_INSTANTIATE(double);

}  // namespace lamina
