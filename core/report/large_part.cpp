#include "report/large_part.h"

#include <type_traits>

#include "prepare/part_store.h"

namespace lamina {
namespace {

constexpr std::int64_t most_rows_at_once = 1'000'000;

/// `values` has an equal share for each of `rows`, or is empty.
template <class T> std::vector<T> slice(const std::vector<T>& values, std::int64_t rows, RowRange range) {
  const std::int64_t width = std::ssize(values) / rows;
  return {values.begin() + range.first * width, values.begin() + (range.first + range.count) * width};
}

/// It is a copy, since a GPU would be sent all the numbers that a segment shares.
Segment slice(const Segment& segment, RowRange range) {
  if (!segment.numbers) return {};
  const auto copy = [&]<class T>(const std::vector<T>& values) {
    std::vector<T> own;
    own.reserve(range.count * segment.width);
    for (std::int64_t row = range.first; row < range.first + range.count; ++row)
      own.insert(own.end(), values.begin() + segment.start(row), values.begin() + segment.start(row) + segment.width);
    return own;
  };
  const auto copy_any = [&]<class Held>(const Held& held) -> Numbers {
    if constexpr (std::is_same_v<Held, Bytes>) {
      return Bytes{copy(held.values), held.divide_by};
    } else {
      return copy(held);
    }
  };
  return {std::make_shared<const Numbers>(std::visit(copy_any, *segment.numbers)), segment.width};
}

Part slice(const Part& part, RowRange range) {
  const Samples& whole = *part.samples;
  Samples samples{.count = range.count,
                  .targets = slice(whole.targets, range),
                  .labels = slice(whole.labels, whole.count, range),
                  .weights = slice(whole.weights, whole.count, range)};
  for (const Segment& segment : whole.inputs) samples.inputs.push_back(slice(segment, range));
  return {std::make_shared<const Samples>(std::move(samples)), slice(part.truth, whole.count, range)};
}

}  // namespace

bool is_large(const Part& part) {
  const bool is_plain = !part.details && !part.excerpt && store_of(part) == nullptr;
  return is_plain && part.count() > most_rows_at_once;
}

PartScores score_in_pieces(Evaluator& evaluator, const Model& model, const Part& part,
                           const Preprocessing& preprocessing) {
  StreamedScore score(model, preprocessing);
  MetricTally baseline(preprocessing, {}, true);
  for_each_range(part.count(), rows_in_piece(model.input_width(), model.output_width()), [&](RowRange range) {
    const Part piece = slice(part, range);
    const Predictions predictions = evaluator.decoded(*piece.samples, preprocessing);
    score.add(predictions.outputs, predictions.losses, piece);
    baseline.add_baseline(piece);
  });
  return {score.metrics(), baseline.brief_metrics()};
}

}  // namespace lamina
