#include "prepare/encode.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/large_vector.h"
#include "base/log.h"
#include "base/parallel_ranges.h"
#include "prepare/column_types.h"
#include "prepare/feature_encoding.h"
#include "prepare/reconstruction.h"
#include "prepare/target_statistics.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

using RowSpan = RowEncoder::RowSpan;

/// Few enough that a block of output stays in the cache while each feature writes its part.
constexpr std::size_t block_rows = 128;
/// At -O2, compilers vectorise only loops whose length is a known multiple of the vectors'.
constexpr int lanes = 8;

bool is_present(const Column& column) { return column.numbers || column.words; }

const Column& first_target(const Table& table, const Preprocessing& preprocessing) {
  static const Column none;
  return preprocessing.target_columns.empty() ? none : table.columns[preprocessing.target_columns.front()];
}

/// What `encode_numbers` makes of floats that only need scaling, but along a row, in vector instructions.
template <class T>
[[gnu::noinline]] void scale_floats(const float* __restrict cells, const double* fills,
                                    const double* __restrict offsets, const double* __restrict divisors,
                                    std::int64_t count, T* __restrict out) {
  const auto scaled = [&](double cell, std::int64_t i) { return static_cast<T>((cell - offsets[i]) / divisors[i]); };
  const std::int64_t whole = count / lanes * lanes;
  for (std::int64_t i = 0; i < whole; ++i) out[i] = scaled(cells[i], i);
  for (std::int64_t i = whole; i < count; ++i) out[i] = scaled(cells[i], i);
  // Gaps are rare, and a sum without a branch finds out quickly whether there may be one.
  float sums[lanes] = {};
  for (std::int64_t i = 0; i < whole; i += lanes) {
    for (int k = 0; k < lanes; ++k) sums[k] += cells[i + k];
  }
  const bool has_gap = std::ranges::any_of(sums, [](float sum) { return std::isnan(sum); });
  for (std::int64_t i = has_gap ? 0 : whole; i < count; ++i) {
    if (std::isnan(cells[i])) out[i] = scaled(fills[i], i);
  }
}

bool is_plain(const Feature& feature, const Column& column) {
  return column.numbers.holds_floats() && feature.width() == 1 && feature.scaler.is_affine();
}

/// Whether the features are neighbouring bytes of one array, all divided by the same number.
bool is_byte_matrix(const Table& table, const std::vector<Feature>& features) {
  const Column& first = table.columns[features.front().column];
  std::int64_t offset = first.offset;
  return first.holds_bytes() && std::ranges::all_of(features, [&](const Feature& feature) {
           const Column& column = table.columns[feature.column];
           return column.numbers == first.numbers && column.offset == offset++ && feature.width() == 1 &&
                  feature.scaler.is_affine() && feature.scaler.offset == 0 &&
                  feature.scaler.divisor == features.front().scaler.divisor;
         });
}

Segment byte_inputs(const Table& table, RowSpan rows, const std::vector<Feature>& features) {
  const Column& first = table.columns[features.front().column];
  const auto& source = std::get<Bytes>(*first.numbers.owned());
  const auto width = static_cast<int>(features.size());
  Bytes bytes{{}, features.front().scaler.divisor};
  if (rows.size() * width == source.values.size() && bytes.divide_by == source.divide_by)
    return {first.numbers.owned(), width};
  bytes.values.reserve(rows.size() * width);
  for (const std::int64_t row : rows) {
    const std::uint8_t* start = source.values.data() + first.offset + row * first.stride;
    bytes.values.insert(bytes.values.end(), start, start + width);
  }
  return {std::make_shared<const Numbers>(std::move(bytes)), width};
}

[[noreturn]] void refuse_label(const Table& table, std::int64_t row, int column,
                               const std::vector<std::string>& classes) {
  const Words& words = *table.columns[column].words;
  const std::string& label = words.distinct[words.codes[row]];
  const std::string cause = fmt::format("{} holds the label {}, which the training file does not have.",
                                        table.place(row, column), in_quotes(label));
  const auto like = [&](const std::string& word) { return std::ranges::find(classes, loose_label(word), loose_label); };
  if (like(label) == classes.end()) {
    throw InputError(
        fmt::format("{} The classes are {}. data.label_map can read it as one of them, and data.missing "
                    "can leave its rows out.",
                    cause, some_of(classes, 20)));
  }
  Value mend = Value::map();
  for (const std::string& word : std::span(words.distinct).first(std::min<std::size_t>(words.distinct.size(), 100))) {
    if (like(word) != classes.end() && *like(word) != word) mend.set(word, *like(word));
  }
  throw InputError(fmt::format(
      "{} It differs from {} only by {}. To read them as one, set data.label_map: {}", cause, in_quotes(*like(label)),
      fold_case(label) == fold_case(*like(label)) ? "letter case" : "a final '.'", to_json(mend)));
}

/// For each row, the first of these columns that it lacks, or -1.
std::vector<int> first_gaps(const Table& table, std::span<const int> targets) {
  std::vector<int> gaps = reserved_vector<int>(table.rows);
  gaps.resize(table.rows, -1);
  for (const int target : targets) {
    const auto note = [&](std::int64_t row, bool is_missing) {
      if (is_missing && gaps[row] < 0) gaps[row] = target;
    };
    const Column& column = table.columns[target];
    for (std::int64_t row = 0; column.words && row < table.rows; ++row) note(row, column.words->codes[row] < 0);
    if (!column.words) column.for_each(table.rows, [&](std::int64_t row, double x) { note(row, std::isnan(x)); });
  }
  return gaps;
}

}  // namespace

RowEncoder::RowEncoder(const Table& layout, const Preprocessing& preprocessing, bool fp64)
    : preprocessing_(preprocessing), plain_run_(preprocessing.features.size() + 1) {
  const std::vector<Feature>& features = preprocessing.features;
  std::int64_t width = 0;
  for (const Feature& feature : features) {
    const auto& words = layout.columns[feature.column].words;
    places_.push_back(words ? places_among(words->distinct, feature.categories) : std::vector<std::int32_t>());
    fills_.push_back(feature.fill);
    offsets_.push_back(feature.scaler.offset);
    divisors_.push_back(feature.scaler.divisor);
    width += feature.width();
  }
  if (preprocessing.statistics) width += preprocessing.statistics->width();
  // Sparse rows may be wider, and `encode_rows` checks those that it makes dense.
  if (!layout.sparse) check_size(layout.file + ", once preprocessed", 0, static_cast<double>(width), 0);
  for (std::size_t i = features.size(); i-- > 0;) {
    const Column& column = layout.columns[features[i].column];
    if (!is_plain(features[i], column)) continue;
    const Column* next = plain_run_[i + 1] > 0 ? &layout.columns[features[i + 1].column] : nullptr;
    const bool joins = next != nullptr && next->numbers == column.numbers && next->offset == column.offset + 1 &&
                       next->stride == column.stride;
    plain_run_[i] = 1 + (joins ? plain_run_[i + 1] : 0);
  }
  for (std::size_t i = 0; i < preprocessing.target_columns.size(); ++i) {
    const auto& labels = layout.columns[preprocessing.target_columns[i]].words;
    label_places_.push_back(labels ? places_among(labels->distinct, preprocessing.classes_of(i))
                                   : std::vector<std::int32_t>());
  }
  const int weights = preprocessing.weight_column;
  form_ = {static_cast<int>(width), static_cast<int>(preprocessing.targets.size()),
           weights >= 0 && is_present(layout.columns[weights]), fp64};
}

template <class T> void RowEncoder::write_block(const Table& table, RowSpan rows, T* out) const {
  const std::vector<Feature>& features = preprocessing_.features;
  T* const first_row = out;
  for (std::size_t i = 0; i < features.size();) {
    const Column& column = table.columns[features[i].column];
    if (const int run = plain_run_[i]; run >= lanes) {
      const float* cells = column.numbers.floats() + column.offset;
      for (std::size_t row = 0; row < rows.size(); ++row) {
        scale_floats(cells + rows[row] * column.stride, &fills_[i], &offsets_[i], &divisors_[i], run,
                     out + row * form_.inputs);
      }
      out += run;
      i += run;
      continue;
    }
    if (column.words) {
      for (std::size_t row = 0; row < rows.size(); ++row) {
        const std::int32_t code = column.words->codes[rows[row]];
        encode_category(features[i], code < 0 ? -1 : places_[i][code], code < 0, out + row * form_.inputs);
      }
    } else {
      double values[block_rows];
      column.gather(rows, values);
      encode_numbers(features[i], std::span(values, rows.size()), out, form_.inputs);
    }
    out += features[i++].width();
  }
  for (std::size_t row = 0; preprocessing_.statistics && row < rows.size(); ++row)
    preprocessing_.statistics->complete(first_row + row * form_.inputs);
}

template <class T> void RowEncoder::write_dense(const Table& table, RowSpan rows, bool is_scaled, T* out) const {
  const std::size_t width = form_.targets;
  for (std::size_t i = 0; i < width; ++i) {
    const Column& column = table.columns[preprocessing_.target_columns[i]];
    const Scaler scaler = is_scaled ? preprocessing_.targets[i].scaler : Scaler();
    std::size_t at = i;
    const auto put = [&](double value) { out[std::exchange(at, at + width)] = static_cast<T>(value); };
    if (!column.words) {
      column.for_each(rows, [&](std::int64_t, double value) { put(std::isnan(value) ? value : scaler.apply(value)); });
      continue;
    }
    const std::vector<std::int32_t>& codes = column.words->codes;
    for (const std::int64_t row : rows) put(codes[row] < 0 ? double{NAN} : label_places_[i][codes[row]]);
  }
  for (const TargetGroup& group : preprocessing_.groups) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const std::span own(out + row * width + group.first, group.count);
      if (std::ranges::any_of(own, [](T value) { return std::isnan(value); })) std::ranges::fill(own, NAN);
    }
  }
}

void RowEncoder::write_inputs(const Table& table, RowSpan rows, std::byte* inputs) const {
  for (std::size_t first = 0; first < rows.size(); first += block_rows) {
    const RowSpan some = rows.subspan(first, std::min(block_rows, rows.size() - first));
    form_.fp64 ? write_block(table, some, reinterpret_cast<double*>(inputs) + first * form_.inputs)
               : write_block(table, some, reinterpret_cast<float*>(inputs) + first * form_.inputs);
  }
}

void RowEncoder::write_targets(const Table& table, RowSpan rows, const SampleBuffers& to) const {
  if (form_.has_weights) table.columns[preprocessing_.weight_column].gather(rows, to.weights);
  if (reconstructs(preprocessing_)) return;
  if (form_.targets > 0) {
    return form_.fp64 ? write_dense(table, rows, true, reinterpret_cast<double*>(to.targets))
                      : write_dense(table, rows, true, reinterpret_cast<float*>(to.targets));
  }
  const Words& labels = *table.columns[preprocessing_.target_columns.front()].words;
  for (std::size_t i = 0; i < rows.size(); ++i) to.labels[i] = label_places_.front().at(labels.codes[rows[i]]);
}

void RowEncoder::append_truth(const Table& table, RowSpan rows, std::vector<double>& truth) const {
  const std::size_t start = truth.size();
  truth.resize(start + rows.size() * form_.targets);
  write_dense(table, rows, false, truth.data() + start);
}

void check_targets(const Table& table, RowSpan rows, const Preprocessing& preprocessing) {
  for (std::size_t i = 0; i < preprocessing.target_columns.size(); ++i) {
    const int target = preprocessing.target_columns[i];
    const auto& labels = table.columns[target].words;
    if (!labels) continue;
    const std::vector<std::int32_t> places = places_among(labels->distinct, preprocessing.classes_of(i));
    for (const std::int64_t row : rows) {
      if (labels->codes[row] >= 0 && places[labels->codes[row]] < 0)
        refuse_label(table, row, target, preprocessing.classes_of(i));
    }
  }
  const int column = preprocessing.weight_column;
  if (column < 0 || !is_present(table.columns[column])) return;
  table.columns[column].for_each(rows, [&](std::int64_t row, double weight) {
    if (weight >= 0) return;
    throw InputError(fmt::format("{} {}, but a weight must be a number of at least 0.", table.place(row, column),
                                 std::isnan(weight) ? "is empty" : fmt::format("holds {}", weight)));
  });
}

void refuse_zero_weights(const Table& table, int column) {
  throw InputError({table.file},
                   fmt::format("Column {} gives every row of a split the weight 0.", table.label(column)));
}

Rows TargetGaps::labelled_rows(const Table& table, const Preprocessing& preprocessing) {
  const std::span columns(preprocessing.target_columns);
  const std::span groups(preprocessing.groups);
  std::vector<int> gaps = first_gaps(table, groups.empty() ? columns : columns.first(groups[0].count));
  for (const TargetGroup& group : groups.subspan(groups.empty() ? 0 : 1)) {
    const std::vector<int> own = first_gaps(table, columns.subspan(group.first, group.count));
    for (std::int64_t row = 0; row < table.rows; ++row) gaps[row] = own[row] < 0 ? -1 : gaps[row];
  }
  Rows rows = reserved_vector<std::int64_t>(std::ranges::count(gaps, -1));
  for (std::int64_t row = 0; row < table.rows; ++row) {
    if (gaps[row] < 0) {
      rows.push_back(row);
    } else if (first_gap_.empty()) {
      first_gap_ = table.place(row, gaps[row]);
    }
  }
  has_groups_ = !groups.empty();
  rows_ += table.rows;
  labelled_ += std::ssize(rows);
  return rows;
}

void TargetGaps::report() const {
  if (labelled_ == 0) throw InputError(first_gap_ + " has no value, and no other row has a target either.");
  if (first_gap_.empty()) return;
  warn(fmt::format("{} has no value. Left out {} without {}, of {}.", first_gap_, counted(rows_ - labelled_, "row"),
                   has_groups_ ? "a target for any loss" : "a target", rows_));
}

Rows labelled_rows(const Table& table, const Preprocessing& preprocessing) {
  TargetGaps gaps;
  Rows rows = gaps.labelled_rows(table, preprocessing);
  gaps.report();
  return rows;
}

Part encode_rows(const Table& table, Rows rows, const Preprocessing& preprocessing, bool fp64, bool is_piece) {
  if (rows.empty()) return {};
  const RowEncoder encoder(table, preprocessing, fp64);
  const bool is_own_target = reconstructs(preprocessing);
  const bool keeps_bytes = !is_own_target && is_byte_matrix(table, preprocessing.features);
  const bool is_labelled = is_own_target || is_present(first_target(table, preprocessing));
  SampleForm form = encoder.form();
  if (is_own_target) form.targets = 0;
  if (keeps_bytes) form.inputs = 0;
  check_size(table.file + ", once preprocessed", static_cast<double>(rows.size()), form.inputs,
             static_cast<int>(form.number_bytes()));
  if (is_labelled) check_targets(table, rows, preprocessing);
  SampleBlock block(form, std::ssize(rows));
  parallel_for_ranges(std::ssize(rows), block_rows, [&](std::int64_t first, std::int64_t end) {
    const RowSpan some = RowSpan(rows).subspan(first, end - first);
    const SampleBuffers to = form.from_row(block.buffers, first);
    if (!keeps_bytes) encoder.write_inputs(table, some, to.inputs);
    if (is_labelled) encoder.write_targets(table, some, to);
  });
  Samples& samples = block.samples;
  if (keeps_bytes) samples.inputs = {byte_inputs(table, rows, preprocessing.features)};
  if (!is_labelled) samples = {samples.count, std::move(samples.inputs)};
  if (!is_piece && !samples.weights.empty() && std::ranges::max(samples.weights) == 0)
    refuse_zero_weights(table, preprocessing.weight_column);
  Part part{.samples = {}, .rows = std::move(rows)};
  if (is_own_target) part.truth = target_inputs(samples);
  if (is_labelled && !is_own_target) encoder.append_truth(table, part.rows, part.truth);
  part.samples = std::make_shared<const Samples>(std::move(samples));
  return part;
}

}  // namespace lamina::tables
