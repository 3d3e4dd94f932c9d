// Sparse inputs, against the same rows as dense ones.

#include "base/sparse_samples.h"
#include "cpu/cpu_device.h"
#include "engine/common.h"
#include "engine/dense_device.h"
#include "fixture.h"

namespace lamina::test {
namespace {

/// The case's rows, in which all inputs but each seventh have their usual value.
struct Twins {
  Twins(const Case& c, double usual_size) : dense(make_samples(c)), sparse(std::make_shared<Samples>(*dense)) {
    std::vector<float> cells = std::get<std::vector<float>>(*dense->inputs[0].numbers);
    std::vector<double> usual(c.inputs);
    for (int i = 0; i < c.inputs; ++i) usual[i] = usual_size * (i % 5 - 2);
    const auto inputs = std::make_shared<SparseInputs>();
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const auto place = static_cast<std::int32_t>(i % c.inputs);
      if (i % 7 != 0) cells[i] = static_cast<float>(usual[place]);
      if (i % 7 == 0) inputs->places.push_back(place);
      if (i % 7 == 0) inputs->values.push_back(cells[i]);
      if (place + 1 == c.inputs) inputs->starts.push_back(std::ssize(inputs->places));
    }
    inputs->usual = std::make_shared<const std::vector<double>>(usual);
    inputs->is_usually_zero = usual_size == 0;
    inputs->form = {c.inputs, dense->targets.width, c.weighted};
    dense->inputs[0].numbers = std::make_shared<Numbers>(std::move(cells));
    sparse->inputs.clear();
    sparse->store = inputs;
  }

  std::shared_ptr<Samples> dense, sparse;
};

struct HeldStore : SampleStore, SparseSamples {
  SampleReader open() const override { throw std::logic_error("The CPU has asked for dense rows."); }
};

std::shared_ptr<const Samples> streamed(const std::shared_ptr<const Samples>& sparse) {
  const auto store = std::make_shared<HeldStore>();
  store->all = sparse;
  store->form = sparse->store->form;
  store->chunk_rows = 10;
  return std::make_shared<const Samples>(Samples{.count = sparse->count, .store = store});
}

const std::string hidden_layers = "{'type': 'Linear', 'units': 6}, 'Tanh', 'Linear']";

TEST(SparseInputs, TrainAsTheirDenseFormDoes) {
  const std::string skip = "[{'type': 'Residual', 'layers': ['Linear', 'Tanh']}, 'Linear']";
  for (const Case& c :
       {Case{.layers = "[" + hidden_layers, .trials = 2, .rule = UpdateRule::adamw, .weighted = true},
        Case{.layers = "['Linear']", .loss = "'CrossEntropy'", .inputs = 40, .classes = 3},
        Case{.layers = "[" + hidden_layers, .fusion = false}, Case{.layers = "['Tanh', " + hidden_layers},
        Case{.layers = "[" + hidden_layers, .precision = Precision::bf16}, Case{.layers = skip}}) {
    for (const double usual_size : {0.0, 0.25}) {
      const Twins rows(c, usual_size);
      Job job = make_job(c);
      job.shuffle = false;
      const auto ours = cpu().make_engine(job, streamed(rows.sparse), streamed(rows.sparse));
      const auto theirs = cpu().make_engine(job, rows.dense, rows.dense);
      const std::vector<Rates> rates = make_rates(0, 7, c.trials);
      EXPECT_LT(distance(ours->train(0, rates), theirs->train(0, rates)), 1e-12) << c;
      EXPECT_LT(distance(ours->validation_loss(), theirs->validation_loss()), 1e-12) << c;
      EXPECT_LT(distance(ours->read(0, Slot::weights)[0], theirs->read(0, Slot::weights)[0]), 1e-12) << c;
    }
  }
}

TEST(SparseInputs, NeedNoRoomForADenseBatch) {
  const Case c{.layers = "[" + hidden_layers, .inputs = 1000, .rows = 500, .batch = 500};
  const Twins rows(c, 0);
  const auto bytes = [&](const Samples& train) { return cpu().explain(make_job(c), train, nullptr).bytes; };
  EXPECT_EQ(bytes(*rows.dense) - bytes(*streamed(rows.sparse)), 500 * 1000 * sizeof(double));
}

TEST(SparseInputs, ReachADeviceThatTakesNoneAsDenseRows) {
  // Wide enough for several pieces.
  const Case c{.layers = "['Linear']", .inputs = 100'000, .rows = 50, .trials = 2, .weighted = true};
  const Twins rows(c, 0.25);
  const Job job = make_job(c);
  const std::vector weights = {starting_weights(job.trials[0]), starting_weights(job.trials[1])};
  const Predictions expected = cpu().make_predictor(job, weights)->predict(*rows.dense, 3, 45);
  const Predictions got = with_dense_inputs(open_cpu())->make_predictor(job, weights)->predict(*rows.sparse, 3, 45);
  EXPECT_LT(distance(got.outputs, expected.outputs), 1e-12);
  EXPECT_LT(distance(got.losses, expected.losses), 1e-12);

  const Case wide{.layers = "['Linear']", .inputs = 200'001, .rows = 2};
  EXPECT_THROW(with_dense_inputs(open_cpu())->make_engine(make_job(wide), streamed(Twins(wide, 0).sparse), nullptr),
               InputError);
}

}  // namespace
}  // namespace lamina::test
