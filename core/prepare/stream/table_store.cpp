#include "prepare/stream/table_store.h"

#include "base/sparse_samples.h"

namespace lamina::tables {
namespace {

/// A threshold is tuned on the excerpt, which must then hold enough rows of a rare class.
constexpr std::int64_t most_excerpt_rows_to_decide = 100'000;
/// With more inputs than this, most of them one-hot, a dense excerpt would outweigh the chunks.
constexpr int most_dense_inputs = 500;

}  // namespace

TableStore::TableStore(std::shared_ptr<const InterpretedTable> table, RowList rows, Preprocessing preprocessing,
                       bool fp64)
    : table_(std::move(table)),
      rows_(std::move(rows)),
      preprocessing_(std::move(preprocessing)),
      encoder_(RowReader(*table_, RowReader::Text::with).read({}), preprocessing_, fp64) {
  form = encoder_.form();
}

template <class Visit>
void TableStore::encode(RowReader& reader, std::span<const RowRange> samples, const SampleBuffers& to,
                        Visit visit) const {
  Rows rows;
  for (const RowRange& range : samples) rows_.append_to(rows, range);
  for_each_range(std::ssize(rows), reader.rows_at_once(), [&](RowRange range) {
    const auto file_rows = std::span(rows).subspan(range.first, range.count);
    const Table& piece = reader.read(file_rows);
    const Rows all = rows_of({0, range.count});
    const SampleBuffers buffers = form.from_row(to, range.first);
    encoder_.write_inputs(piece, all, buffers.inputs);
    encoder_.write_targets(piece, all, buffers);
    visit(piece, all, file_rows);
  });
}

SampleReader TableStore::open() const {
  return [this, reader = std::make_shared<RowReader>(*table_, RowReader::Text::without)](
             std::span<const RowRange> samples, const SampleBuffers& to) {
    encode(*reader, samples, to, [](const auto&...) {});
  };
}

Part TableStore::read_part(std::span<const RowRange> samples) const {
  std::int64_t count = 0;
  for (const RowRange& range : samples) count += range.count;
  SampleBlock block(form, count);
  RowReader reader(*table_, RowReader::Text::without);
  Part part;
  encode(reader, samples, block.buffers, [&](const Table& piece, const Rows& all, std::span<std::int64_t> file_rows) {
    encoder_.append_truth(piece, all, part.truth);
    part.rows.insert(part.rows.end(), file_rows.begin(), file_rows.end());
  });
  part.samples = std::make_shared<const Samples>(std::move(block.samples));
  return part;
}

Part TableStore::read_sparsely(std::span<const RowRange> single_rows) const {
  const auto inputs = std::make_shared<SparseInputs>();
  inputs->form = form;
  inputs->usual = std::make_shared<const std::vector<double>>(form.inputs);
  inputs->is_usually_zero = true;
  const auto keep_nonzeros = [&](const auto* cells) {
    for (int place = 0; place < form.inputs; ++place) {
      if (cells[place] == 0) continue;
      inputs->places.push_back(place);
      inputs->values.push_back(cells[place]);
    }
    inputs->starts.push_back(std::ssize(inputs->places));
  };
  SampleForm of_targets = form;
  of_targets.inputs = 0;
  SampleBlock targets(of_targets, std::ssize(single_rows));
  const SampleBlock dense(form, 1);
  RowReader reader(*table_, RowReader::Text::without);
  Part part;
  for (const RowRange& row : single_rows) {
    encode(reader, {&row, 1}, dense.buffers,
           [&](const Table& piece, const Rows& all, std::span<std::int64_t> file_rows) {
             encoder_.write_targets(piece, all, of_targets.from_row(targets.buffers, std::ssize(part.rows)));
             encoder_.append_truth(piece, all, part.truth);
             part.rows.push_back(file_rows.front());
           });
    form.fp64 ? keep_nonzeros(reinterpret_cast<const double*>(dense.buffers.inputs))
              : keep_nonzeros(reinterpret_cast<const float*>(dense.buffers.inputs));
  }
  targets.samples.inputs.clear();
  targets.samples.store = inputs;
  part.samples = std::make_shared<const Samples>(std::move(targets.samples));
  return part;
}

Part TableStore::excerpt() const {
  // The size depends on the file's columns rather than on the inputs, so that all trials of a sweep get the same
  // excerpt.
  const std::int64_t fitting =
      rows_in_piece(std::ssize(preprocessing_.columns), form.targets + std::ssize(preprocessing_.classes));
  const std::vector<std::int64_t>& counts = preprocessing_.class_counts;
  const bool has_rare_class =
      preprocessing_.positive_class() && 10 * std::ranges::min(counts) < std::ranges::max(counts);
  const std::int64_t most = has_rare_class ? most_excerpt_rows_to_decide : most_excerpt_rows;
  const std::vector<RowRange> rows = spread_ranges(rows_.count(), std::min({rows_.count(), fitting, most}));
  const bool is_mostly_zeros =
      form.inputs > std::max<std::int64_t>(most_dense_inputs, 8 * std::ssize(preprocessing_.features));
  return is_mostly_zeros ? read_sparsely(rows) : read_part(rows);
}

}  // namespace lamina::tables
