#include "prepare/sparse_store.h"

#include <algorithm>
#include <numeric>

#include "base/machine.h"
#include "base/sparse_samples.h"
#include "prepare/budget.h"
#include "prepare/column_types.h"
#include "prepare/data_kind.h"
#include "prepare/encode.h"
#include "prepare/feature_encoding.h"

namespace lamina::tables {
namespace {

/// Chunks are shuffled row by row from memory, so larger ones would mix no better.
constexpr std::int64_t default_budget = 64 << 20;

/// Appends the inputs of a row of zeros to `usual`, and calls `visit(sample, place, value)` for each that differs from
/// them. `samples` has each row's place among `rows`, or -1.
template <class T, class Visit>
void visit_cells(const Feature& feature, const Column& column, const std::vector<std::int32_t>& samples,
                 std::vector<double>& usual, const Visit& visit) {
  const std::size_t first = usual.size();
  std::vector<T> inputs(feature.width());
  double zero = 0;
  if (!column.words) encode_numbers(feature, {&zero, 1}, inputs.data(), 0);
  usual.insert(usual.end(), inputs.begin(), inputs.end());
  const auto keep = [&](std::int64_t row) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != usual[first + i]) visit(samples[row], static_cast<std::int32_t>(first + i), inputs[i]);
    }
  };
  if (column.words) {
    const std::vector<std::int32_t> places = places_among(column.words->distinct, feature.categories);
    for (std::int64_t row = 0; row < std::ssize(samples); ++row) {
      if (samples[row] < 0) continue;
      const std::int32_t code = column.words->codes[row];
      encode_category(feature, code < 0 ? -1 : places[code], code < 0, inputs.data());
      keep(row);
    }
    return;
  }
  column.for_each_stored(std::ssize(samples), [&](std::int64_t row, double value) {
    if (samples[row] < 0) return;
    encode_numbers(feature, {&value, 1}, inputs.data(), 0);
    keep(row);
  });
}

/// The table goes column by column, so a first pass counts each sample's cells.
template <class T>
void encode_inputs(const Table& table, const Rows& rows, const Preprocessing& preprocessing, SparseInputs& inputs) {
  std::vector<std::int32_t> samples(table.rows, -1);
  for (std::size_t i = 0; i < rows.size(); ++i) samples[rows[i]] = static_cast<std::int32_t>(i);
  std::vector<double> usual;
  const auto pass = [&](const auto& visit) {
    usual.clear();
    for (const Feature& feature : preprocessing.features)
      visit_cells<T>(feature, table.columns[feature.column], samples, usual, visit);
  };
  inputs.starts.resize(rows.size() + 1);
  pass([&](std::int32_t sample, std::int32_t, T) { ++inputs.starts[sample + 1]; });
  std::partial_sum(inputs.starts.begin(), inputs.starts.end(), inputs.starts.begin());
  inputs.places.resize(inputs.starts.back());
  inputs.values.resize(inputs.starts.back());
  std::vector<std::int64_t> next = inputs.starts;
  pass([&](std::int32_t sample, std::int32_t place, T value) {
    inputs.places[next[sample]] = place;
    inputs.values[next[sample]++] = value;
  });
  inputs.is_usually_zero = std::ranges::all_of(usual, [](double value) { return value == 0; });
  inputs.usual = std::make_shared<const std::vector<double>>(std::move(usual));
}

class SparseStore : public PartStore, public SparseSamples {
 public:
  explicit SparseStore(Part whole) : whole_(std::move(whole)) {
    all = whole_.samples;
    form = all->store->form;
    least_targets.assign(form.targets, INFINITY);
    for (std::size_t i = 0; i < whole_.truth.size(); ++i)
      least_targets[i % form.targets] = std::min(least_targets[i % form.targets], whole_.truth[i]);
  }

  SampleReader open() const override {
    return [this](std::span<const RowRange> samples, const SampleBuffers& to) {
      all->store->open()(samples, to);
      write_targets(*all, samples, to);
    };
  }

  std::int64_t stored_inputs() const override { return 2 * sparse_inputs_of(*all)->starts.back() / all->count; }

  Part read(RowRange samples) const override { return read_part({&samples, 1}); }

  Part read_part(std::span<const RowRange> ranges) const {
    Part part{std::make_shared<const Samples>(sparse_copy(*all, ranges))};
    for (const auto& [first, count] : ranges) {
      part.rows.insert(part.rows.end(), whole_.rows.begin() + first, whole_.rows.begin() + first + count);
      part.truth.insert(part.truth.end(), whole_.truth.begin() + first * form.targets,
                        whole_.truth.begin() + (first + count) * form.targets);
    }
    return part;
  }

 private:
  Part whole_;
};

}  // namespace

void choose_sparse_chunks(DataSettings& settings, const SampleForm& form) {
  const bool is_given = settings.chunk_rows > 0;
  if (!is_given) settings.chunk_rows.reset();
  const std::int64_t budget = settings.reading.memory.value_or(machine_bytes());
  Streaming{is_given ? budget : std::min(budget, default_budget), is_given ? "data.chunk_rows is set" : "it is sparse"}
      .choose_chunk_rows(settings, form);
}

bool suits_sparse_rows(const Table& table, const Preprocessing& preprocessing) {
  const auto is_sparse = [&](const Feature& feature) { return table.columns[feature.column].nonzeros != nullptr; };
  return preprocessing.kind == plain_table_kind() && !preprocessing.statistics &&
         2 * std::ranges::count_if(preprocessing.features, is_sparse) > std::ssize(preprocessing.features);
}

Part sparse_rows(const Table& table, Rows rows, const Preprocessing& preprocessing, bool fp64, bool is_piece) {
  if (rows.empty()) return {};
  const RowEncoder encoder(table, preprocessing, fp64);
  const auto inputs = std::make_shared<SparseInputs>();
  inputs->form = encoder.form();
  (fp64 ? encode_inputs<double> : encode_inputs<float>)(table, rows, preprocessing, *inputs);
  Part part{.samples = {}, .rows = std::move(rows)};
  Samples samples{std::ssize(part.rows)};
  if (const Column& target = table.columns[preprocessing.target_columns.front()]; target.numbers || target.words) {
    check_targets(table, part.rows, preprocessing);
    SampleForm form = encoder.form();
    form.inputs = 0;
    SampleBlock block(form, samples.count);
    encoder.write_targets(table, part.rows, block.buffers);
    encoder.append_truth(table, part.rows, part.truth);
    samples = std::move(block.samples);
    samples.inputs.clear();
    if (!is_piece && form.has_weights && std::ranges::max(samples.weights) == 0)
      refuse_zero_weights(table, preprocessing.weight_column);
  }
  samples.store = inputs;
  part.samples = std::make_shared<const Samples>(std::move(samples));
  return part;
}

Part sparse_part(const Table& table, Rows rows, const Preprocessing& preprocessing, bool fp64,
                 const DataSettings& settings) {
  if (rows.empty()) return {};
  const auto count = std::ssize(rows);
  const auto store = std::make_shared<SparseStore>(sparse_rows(table, std::move(rows), preprocessing, fp64));
  const std::int64_t shown =
      std::min({count, most_excerpt_rows, rows_in_piece(0, store->form.targets + std::ssize(preprocessing.classes))});
  return streamed_part(store, count, store->read_part(spread_ranges(count, shown)), settings);
}

}  // namespace lamina::tables
