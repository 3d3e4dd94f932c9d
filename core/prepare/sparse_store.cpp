#include "prepare/sparse_store.h"

#include <algorithm>
#include <numeric>

#include "base/machine.h"
#include "base/sparse_samples.h"
#include "prepare/budget.h"
#include "prepare/column_types.h"
#include "prepare/encode.h"
#include "prepare/feature_encoding.h"

namespace lamina::tables {
namespace {

/// Chunks are shuffled row by row from memory, so larger ones would mix no better.
constexpr std::int64_t default_budget = 64 << 20;

template <class T> class SparseStore : public PartStore, public SparseSamples {
 public:
  SparseStore(const Table& table, Rows rows, const Preprocessing& preprocessing)
      : rows_(std::move(rows)), cells_(rows_.size()), targets_(make_targets(table, preprocessing)) {
    std::vector<std::int32_t> samples(table.rows, -1);
    for (std::size_t i = 0; i < rows_.size(); ++i) samples[rows_[i]] = static_cast<std::int32_t>(i);
    for (const Feature& feature : preprocessing.features) add(feature, table.columns[feature.column], samples);
  }

  SampleReader open() const override {
    return [this](std::span<const RowRange> samples, const SampleBuffers& to) { write(samples, to); };
  }

  Part read(RowRange samples) const override { return read_part({&samples, 1}); }

  Part read_part(std::span<const RowRange> ranges) const {
    Part part;
    for (const auto& [first, count] : ranges) {
      part.rows.insert(part.rows.end(), rows_.begin() + first, rows_.begin() + first + count);
      part.truth.insert(part.truth.end(), truth_.begin() + first * form.targets,
                        truth_.begin() + (first + count) * form.targets);
    }
    SampleBlock block(form, std::ssize(part.rows));
    write(ranges, block.buffers);
    part.samples = std::make_shared<const Samples>(std::move(block.samples));
    return part;
  }

 private:
  struct Cell {
    std::int32_t input;
    T value;
  };

  SampleBlock make_targets(const Table& table, const Preprocessing& preprocessing) {
    const RowEncoder encoder(table, preprocessing, std::is_same_v<T, double>);
    check_targets(table, rows_, preprocessing);
    form = target_form_ = encoder.form();
    target_form_.inputs = 0;
    SampleBlock block(target_form_, std::ssize(rows_));
    encoder.write_targets(table, rows_, block.buffers);
    if (form.has_weights && std::ranges::max(block.samples.weights) == 0)
      refuse_zero_weights(table, preprocessing.weight_column);
    encoder.append_truth(table, rows_, truth_);
    least_targets.assign(form.targets, INFINITY);
    for (std::size_t i = 0; i < truth_.size(); ++i)
      least_targets[i % form.targets] = std::min(least_targets[i % form.targets], truth_[i]);
    return block;
  }

  /// `samples` has each row's place among the store's, or -1.
  void add(const Feature& feature, const Column& column, const std::vector<std::int32_t>& samples) {
    const std::size_t first = of_zeros_.size();
    std::vector<T> inputs(feature.width());
    double zero = 0;
    if (!column.words) encode_numbers(feature, {&zero, 1}, inputs.data(), 0);
    of_zeros_.insert(of_zeros_.end(), inputs.begin(), inputs.end());
    const auto keep = [&](std::int64_t row) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i] != of_zeros_[first + i]) cells_[samples[row]].push_back({static_cast<int>(first + i), inputs[i]});
      }
    };
    if (column.words) {
      const std::vector<std::int32_t> places = places_among(column.words->distinct, feature.categories);
      for (const std::int64_t row : rows_) {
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

  void write(std::span<const RowRange> ranges, SampleBuffers to) const {
    for (const auto& [first, count] : ranges) {
      for (std::int64_t i = 0; i < count; ++i) {
        T* inputs = reinterpret_cast<T*>(to.inputs) + i * form.inputs;
        std::ranges::copy(of_zeros_, inputs);
        for (const Cell& cell : cells_[first + i]) inputs[cell.input] = cell.value;
      }
      const SampleBuffers from = target_form_.from_row(targets_.buffers, first);
      std::copy_n(from.targets, count * form.targets * form.number_bytes(), to.targets);
      if (form.targets == 0) std::copy_n(from.labels, count, to.labels);
      if (form.has_weights) std::copy_n(from.weights, count, to.weights);
      to = form.from_row(to, count);
    }
  }

  Rows rows_;
  /// The inputs of a row of zeros, and for each sample those that differ from them.
  std::vector<T> of_zeros_;
  std::vector<std::vector<Cell>> cells_;
  std::vector<double> truth_;
  SampleForm target_form_;
  SampleBlock targets_;
};

template <class T>
Part make_part(const Table& table, Rows rows, const Preprocessing& preprocessing, const DataSettings& settings) {
  const auto count = std::ssize(rows);
  const auto store = std::make_shared<SparseStore<T>>(table, std::move(rows), preprocessing);
  const std::int64_t shown =
      rows_in_piece(std::ssize(preprocessing.columns), store->form.targets + std::ssize(preprocessing.classes));
  return streamed_part(store, count, store->read_part(spread_ranges(count, std::min(count, shown))), settings);
}

}  // namespace

void choose_sparse_chunks(DataSettings& settings, const SampleForm& form) {
  const bool is_given = settings.chunk_rows > 0;
  if (!is_given) settings.chunk_rows.reset();
  const std::int64_t budget = settings.reading.memory.value_or(machine_bytes());
  Streaming{is_given ? budget : std::min(budget, default_budget), is_given ? "data.chunk_rows is set" : "it is sparse"}
      .choose_chunk_rows(settings, form);
}

Part sparse_part(const Table& table, Rows rows, const Preprocessing& preprocessing, bool fp64,
                 const DataSettings& settings) {
  if (rows.empty()) return {};
  return (fp64 ? make_part<double> : make_part<float>)(table, std::move(rows), preprocessing, settings);
}

}  // namespace lamina::tables
