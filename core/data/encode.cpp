#include "data/encode.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/log.h"
#include "base/parallel.h"
#include "data/column_types.h"
#include "data/read/text.h"

namespace lamina::tables {
namespace {

using RowSpan = std::span<const std::int64_t>;

/// Few enough that a block of output stays in the cache while each feature writes its part.
constexpr std::size_t block_rows = 128;

bool is_present(const Column& column) { return column.numbers || column.words; }

/// Whether a float32 tells this column's values apart finely enough. If so, a float32 model reads them as float32, and
/// so predicts alike from a small table, a large one (which holds floats) and an exported graph's input.
bool suits_float(const Feature& feature) {
  constexpr double most_spreads_from_zero = 1000;
  const std::vector<double>& knots = feature.scaler.knots;
  const double size = std::abs(knots.empty() ? feature.scaler.offset : knots.front());
  const double spread = knots.empty() ? feature.scaler.divisor : knots.back() - knots.front();
  return feature.type == ColumnType::number && size <= most_spreads_from_zero * spread;
}

template <class T> void encode_numbers(const Feature& feature, const Column& column, RowSpan rows, T* out, int stride) {
  double values[block_rows];
  column.gather(rows, values);
  if (suits_float(feature)) {
    for (std::size_t i = 0; i < rows.size(); ++i) values[i] = static_cast<T>(values[i]);
  }
  const auto write_input = [&](auto input_of) {
    for (std::size_t i = 0; i < rows.size(); ++i) out[i * stride] = static_cast<T>(input_of(values[i]));
    ++out;
  };
  const auto filled = [&](double value) { return std::isnan(value) ? feature.fill : value; };
  write_input([&](double value) { return feature.scaler.apply(filled(value)); });
  for (const double period : feature.periods) {
    write_input([&](double value) { return std::sin(2 * std::numbers::pi * filled(value) / period); });
    write_input([&](double value) { return std::cos(2 * std::numbers::pi * filled(value) / period); });
  }
  if (feature.flags_missing) write_input([](double value) { return std::isnan(value); });
}

template <class T>
void encode_categories(const Feature& feature, const Words& words, const std::vector<std::int32_t>& places,
                       RowSpan rows, T* out, int stride) {
  for (std::size_t i = 0; i < rows.size(); ++i, out += stride) {
    const std::int32_t code = words.codes[rows[i]];
    const std::int32_t place = code < 0 ? -1 : places[code];
    if (feature.as_index) *out = static_cast<T>(place + 1);
    if (!feature.as_index && place >= 0) out[place] = 1;
    if (feature.flags_missing) out[feature.width() - 1] = code < 0;
  }
}

template <class T> Segment encode_inputs(const Table& table, RowSpan rows, const std::vector<Feature>& features) {
  std::int64_t total = 0;
  std::vector<std::vector<std::int32_t>> places;
  for (const Feature& feature : features) {
    const auto& words = table.columns[feature.column].words;
    places.push_back(words ? places_among(words->distinct, feature.categories) : std::vector<std::int32_t>());
    total += feature.width();
  }
  check_size(table.file + ", once preprocessed", static_cast<double>(rows.size()), static_cast<double>(total),
             sizeof(T));
  const auto width = static_cast<int>(total);
  std::vector<T> values(rows.size() * width);
  parallel_for(static_cast<std::int64_t>((rows.size() + block_rows - 1) / block_rows), [&](std::int64_t block) {
    const std::size_t first = block * block_rows;
    const RowSpan some = rows.subspan(first, std::min(block_rows, rows.size() - first));
    T* out = values.data() + first * width;
    for (std::size_t i = 0; i < features.size(); out += features[i++].width()) {
      const Column& column = table.columns[features[i].column];
      if (column.words) {
        encode_categories(features[i], *column.words, places[i], some, out, width);
      } else {
        encode_numbers(features[i], column, some, out, width);
      }
    }
  });
  return {std::make_shared<const Numbers>(std::move(values)), width};
}

/// Whether the features are neighbouring bytes of one array, all divided by the same number.
bool is_byte_matrix(const Table& table, const std::vector<Feature>& features) {
  const Column& first = table.columns[features.front().column];
  std::int64_t offset = first.offset;
  return first.holds_bytes() && std::ranges::all_of(features, [&](const Feature& feature) {
           const Column& column = table.columns[feature.column];
           return column.numbers == first.numbers && column.offset == offset++ && feature.width() == 1 &&
                  feature.scaler.knots.empty() && feature.scaler.offset == 0 &&
                  feature.scaler.divisor == features.front().scaler.divisor;
         });
}

Segment byte_inputs(const Table& table, RowSpan rows, const std::vector<Feature>& features) {
  const Column& first = table.columns[features.front().column];
  const auto& source = std::get<Bytes>(*first.numbers);
  const auto width = static_cast<int>(features.size());
  Bytes bytes{{}, features.front().scaler.divisor};
  if (rows.size() * width == source.values.size() && bytes.divide_by == source.divide_by) return {first.numbers, width};
  bytes.values.reserve(rows.size() * width);
  for (const std::int64_t row : rows) {
    const std::uint8_t* start = source.values.data() + first.offset + row * first.stride;
    bytes.values.insert(bytes.values.end(), start, start + width);
  }
  return {std::make_shared<const Numbers>(std::move(bytes)), width};
}

[[noreturn]] void refuse_label(const Table& table, std::int64_t row, const Preprocessing& preprocessing) {
  const int column = preprocessing.target_columns.front();
  const Words& words = *table.columns[column].words;
  const std::vector<std::string>& classes = preprocessing.classes;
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

std::vector<std::int32_t> encode_labels(const Table& table, RowSpan rows, const Preprocessing& preprocessing) {
  const Words& words = *table.columns[preprocessing.target_columns.front()].words;
  const std::vector<std::int32_t> places = places_among(words.distinct, preprocessing.classes);
  std::vector<std::int32_t> labels;
  for (const std::int64_t row : rows) {
    labels.push_back(places[words.codes[row]]);
    if (labels.back() < 0) refuse_label(table, row, preprocessing);
  }
  return labels;
}

template <class T> Segment encode_targets(const Table& table, const Preprocessing& preprocessing, Part& part) {
  std::vector<T> values;
  for (const std::int64_t row : part.rows) {
    for (std::size_t i = 0; i < preprocessing.targets.size(); ++i) {
      part.truth.push_back(table.columns[preprocessing.target_columns[i]].number(row));
      values.push_back(static_cast<T>(preprocessing.targets[i].scaler.apply(part.truth.back())));
    }
  }
  return {std::make_shared<const Numbers>(std::move(values)), static_cast<int>(preprocessing.targets.size())};
}

std::vector<double> encode_weights(const Table& table, RowSpan rows, int column) {
  std::vector<double> weights(rows.size());
  table.columns[column].gather(rows, weights.data());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (weights[i] >= 0) continue;
    throw InputError(fmt::format("{} {}, but a weight must be a number of at least 0.", table.place(rows[i], column),
                                 std::isnan(weights[i]) ? "is empty" : fmt::format("holds {}", weights[i])));
  }
  if (std::ranges::max(weights) == 0) {
    throw InputError({table.file},
                     fmt::format("Column {} gives every row of a split the weight 0.", table.label(column)));
  }
  return weights;
}

template <class T> Part encode_as(const Table& table, Rows rows, const Preprocessing& preprocessing) {
  Part part{.samples = nullptr, .rows = std::move(rows)};
  Samples samples{std::ssize(part.rows)};
  const std::vector<Feature>& features = preprocessing.features;
  samples.inputs = {is_byte_matrix(table, features) ? byte_inputs(table, part.rows, features)
                                                    : encode_inputs<T>(table, part.rows, features)};
  if (is_present(table.columns[preprocessing.target_columns.front()])) {
    if (preprocessing.task == Task::classification) {
      samples.labels = encode_labels(table, part.rows, preprocessing);
    } else {
      samples.targets = encode_targets<T>(table, preprocessing, part);
    }
  }
  if (const int column = preprocessing.weight_column; column >= 0 && is_present(table.columns[column])) {
    samples.weights = encode_weights(table, part.rows, column);
  }
  part.samples = std::make_shared<const Samples>(std::move(samples));
  return part;
}

}  // namespace

Rows labelled_rows(const Table& table, const Preprocessing& preprocessing) {
  Rows rows;
  std::string first_gap;
  for (std::int64_t row = 0; row < table.rows; ++row) {
    const std::vector<int>& targets = preprocessing.target_columns;
    const auto gap = std::ranges::find_if(targets, [&](int i) { return is_missing_at(table.columns[i], row); });
    if (gap == targets.end()) {
      rows.push_back(row);
    } else if (first_gap.empty()) {
      first_gap = table.place(row, *gap);
    }
  }
  if (rows.empty()) throw InputError(first_gap + " has no value, and no other row has a target either.");
  if (!first_gap.empty()) {
    warn(fmt::format("{} has no value. Left out {} without a target, of {}.", first_gap,
                     counted(table.rows - std::ssize(rows), "row"), table.rows));
  }
  return rows;
}

Part encode_rows(const Table& table, Rows rows, const Preprocessing& preprocessing, bool fp64) {
  if (rows.empty()) return {};
  return (fp64 ? encode_as<double> : encode_as<float>)(table, std::move(rows), preprocessing);
}

}  // namespace lamina::tables
