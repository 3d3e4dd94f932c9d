#include "fixture.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/sample_store.h"
#include "cuda/cuda_device.h"
#include "engine/common.h"

namespace lamina::test {
namespace {

/// In the order of UpdateRule. A large eps keeps a root from magnifying the rounding of gradients near zero.
const std::vector<std::string> optimizers = {"{'type': 'SGD'}",
                                             "{'type': 'SGD', 'momentum': 0.9, 'nesterov': true}",
                                             "{'type': 'SGD', 'form': 'delta'}",
                                             "{'type': 'Adam', 'eps': 0.01}",
                                             "{'type': 'AdamW', 'eps': 0.01}",
                                             "{'type': 'Lion'}",
                                             "{'type': 'RMSprop', 'alpha': 0.999, 'eps': 0.01}",
                                             "{'type': 'Muon', 'adamw_eps': 0.01, 'ns_steps': 2}"};

/// Streams samples that are in memory.
struct CopyingStore : SampleStore {
  std::shared_ptr<const Samples> samples;

  template <class S> void copy(std::int64_t sample, const SampleBuffers& to) const {
    read_inputs(*samples, sample, reinterpret_cast<S*>(to.inputs));
    if (form.targets > 0) read_segment(samples->targets, sample, reinterpret_cast<S*>(to.targets));
    if (form.targets == 0) *to.labels = samples->labels.at(sample);
    if (form.has_weights) *to.weights = samples->weights.at(sample);
  }

  SampleReader open() const override {
    return [this](std::span<const RowRange> ranges, const SampleBuffers& to) {
      std::int64_t row = 0;
      for (const RowRange& range : ranges) {
        for (std::int64_t i = range.first; i < range.first + range.count; ++i)
          form.fp64 ? copy<double>(i, form.from_row(to, row++)) : copy<float>(i, form.from_row(to, row++));
      }
    };
  }
};

Segment targets_of_heads(const Case& c, const Segment& drawn, std::mt19937& generator) {
  std::vector<float> values = std::get<std::vector<float>>(*drawn.numbers);
  for (std::size_t row = 0; row < values.size(); row += c.targets) {
    for (const TargetShape& head : c.heads) {
      if (head.outputs == 0) continue;
      if (head.classes > 0) values[row + head.first] = static_cast<float>(generator() % head.classes);
      if (generator() % 4 == 0) std::fill_n(&values[row + head.first], std::max(head.targets, 1), NAN);
    }
  }
  return {std::make_shared<Numbers>(std::move(values)), c.targets};
}

}  // namespace

Case with_three_losses(Case c) {
  c.layers =
      "[{'type': 'Linear', 'units': 24}, {'type': 'Tanh', 'name': 'trunk'}, {'type': 'Linear', 'name': 'value'}, "
      "{'type': 'Linear', 'name': 'other', 'from': 'trunk'}, {'type': 'Linear', 'units': 20, 'from': 'trunk'}, 'Tanh', "
      "'Linear', 'Softmax']";
  c.loss =
      "[{'type': 'GaussianNLL', 'output': 'value', 'weight': $P}, "
      "{'type': 'CrossEntropy', 'class_weights': [1, 2, 0.5]}, {'type': 'Huber', 'output': 'other', 'weight': 2}]";
  c.targets = 3;
  c.heads = {{.targets = 2, .outputs = 4}, {.classes = 3, .first = 2, .outputs = 3}, {.targets = 2}};
  return c;
}

std::ostream& operator<<(std::ostream& stream, const Case& c) {
  return stream << c.layers << " " << c.loss << " inputs " << c.inputs << " classes " << c.classes << " targets "
                << c.targets << " rows " << c.rows << " batch " << c.batch << " trials " << c.trials << " precision "
                << static_cast<int>(c.precision) << " rule " << static_cast<int>(c.rule) << " fusion " << c.fusion;
}

Device* gpu() {
  static const CudaProbe probe = open_cuda(0);
  return probe.device.get();
}

Value json(std::string text) {
  std::replace(text.begin(), text.end(), '\'', '"');
  return parse_json(text, "test");
}

Job make_job(const Case& c) {
  Job job{.trials = {}, .precision = c.precision, .batch_size = c.batch, .fusion = c.fusion};
  job.ranks = c.ranks;
  DataShape shape{std::vector<InputColumn>(c.inputs), c.classes, c.classes > 0 ? 0 : c.targets, {}, c.heads};
  for (int i = 0; c.categories > 0 && i < c.inputs; i += 3)
    shape.inputs[i] = {InputColumn::Kind::category, c.categories};
  for (int trial = 0; trial < c.trials; ++trial) {
    const auto fill = [&](std::string text) {
      for (auto at = text.find("$P"); at != std::string::npos; at = text.find("$P")) {
        text.replace(at, 2, std::to_string(0.1 + 0.125 * (trial % 3)));
      }
      return json(text);
    };
    const auto model =
        std::make_shared<Model>(build_model(registry(), fill(c.layers), fill(c.loss), shape, json(c.freeze)));
    Value optimizer = json(optimizers.at(static_cast<int>(c.rule)));
    optimizer.set("weight_decay", 0.01 * (trial % 3));
    optimizer.set("groups", fill(c.groups));
    job.trials.push_back({.model = model,
                          .seed = 7U + (c.own_seeds ? trial : 0),
                          .optimizer = std::make_shared<Optimizer>(build_optimizer(registry(), optimizer, *model)),
                          .clip_norm = c.clip_norm * (1 + trial % 3),
                          .ema = c.averages ? std::optional(fill("$P").number()) : std::nullopt});
  }
  return job;
}

std::shared_ptr<Samples> make_samples(const Case& c, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal;
  const auto matrix = [&](int width, int categories = 0) {
    std::vector<float> values(static_cast<std::size_t>(c.rows) * width);
    std::generate(values.begin(), values.end(), [&] { return normal(generator); });
    for (std::size_t i = 0; categories > 0 && i < values.size(); ++i) {
      if (i % width % 3 == 0) values[i] = static_cast<float>(generator() % categories);
    }
    return Segment{std::make_shared<Numbers>(std::move(values)), width};
  };
  auto samples = std::make_shared<Samples>(Samples{.count = c.rows, .inputs = {matrix(c.inputs, c.categories)}});
  if (c.classes == 0) samples->targets = matrix(c.targets);
  if (!c.heads.empty()) samples->targets = targets_of_heads(c, samples->targets, generator);
  for (int row = 0; row < c.rows; ++row) {
    if (c.classes > 0) samples->labels.push_back(static_cast<int>(generator() % c.classes));
    if (c.weighted) samples->weights.push_back(0.25 * static_cast<double>(1 + generator() % 8));
  }
  if (c.chunk_rows == 0) return samples;
  const auto store = std::make_shared<CopyingStore>();
  store->samples = samples;
  store->form = {c.inputs, samples->targets.width, c.weighted, c.precision == Precision::fp64};
  store->chunk_rows = c.chunk_rows;
  return std::make_shared<Samples>(Samples{.count = c.rows, .store = store});
}

std::vector<Rates> make_rates(int first_step, int steps, int trials) {
  std::vector<Rates> rates;
  for (int step = first_step; step < first_step + steps; ++step) {
    for (int trial = 0; trial < trials; ++trial)
      rates.push_back({0.03 / (1 + trial % 3 + 0.1 * step), 0.9 - 0.1 * (trial % 3)});
  }
  return rates;
}

Outcome train(Device& device, const Case& c, int steps, double nudge) {
  const auto engine = device.make_engine(make_job(c), make_samples(c), make_samples(c, 2));
  Outcome outcome;
  for (int trial = 0; trial < c.trials; ++trial) {
    Weights& start = outcome.start.emplace_back(engine->read(trial, Slot::weights));
    if (nudge == 0) continue;
    double angle = 0;
    for (std::vector<double>& tensor : start) {
      for (double& weight : tensor) weight *= 1 + nudge * std::sin(++angle);
    }
    engine->write(trial, Slot::weights, start);
  }
  outcome.losses = engine->train(0, make_rates(0, steps, c.trials));
  outcome.validation = engine->validation_loss();
  for (int trial = 0; trial < c.trials; ++trial) {
    outcome.weights.push_back(engine->read(trial, Slot::weights));
    outcome.first_moment.push_back(engine->read(trial, state_slot(0)));
    outcome.evaluated.push_back(engine->read(trial, c.averages ? Slot::average : Slot::weights));
  }
  return outcome;
}

double distance(const std::vector<double>& a, const std::vector<double>& b) {
  if (a.size() != b.size()) return INFINITY;
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    difference += (a[i] - b[i]) * (a[i] - b[i]);
    size += b[i] * b[i];
  }
  if (std::isnan(difference)) return INFINITY;
  return difference == 0 ? 0 : std::sqrt(difference / size);
}

double distance(const Outcome& a, const Outcome& b) {
  const auto change = [](const Outcome& outcome, std::size_t trial, std::size_t tensor) {
    std::vector<double> values = outcome.weights[trial][tensor];
    for (std::size_t i = 0; i < values.size(); ++i) values[i] -= outcome.start[trial][tensor][i];
    return values;
  };
  double worst = std::max(distance(a.losses, b.losses), distance(a.validation, b.validation));
  for (std::size_t trial = 0; trial < b.weights.size(); ++trial) {
    for (std::size_t tensor = 0; tensor < b.weights[trial].size(); ++tensor) {
      worst = std::max({worst, distance(a.start[trial][tensor], b.start[trial][tensor]),
                        distance(change(a, trial, tensor), change(b, trial, tensor)),
                        distance(a.evaluated[trial][tensor], b.evaluated[trial][tensor]),
                        distance(a.first_moment[trial][tensor], b.first_moment[trial][tensor])});
    }
  }
  return worst;
}

}  // namespace lamina::test
