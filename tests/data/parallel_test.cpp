// What large tables get for speed gives exactly what one plain loop does.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "base/checksum.h"
#include "base/context.h"
#include "base/parallel_sort.h"
#include "base/sample_store.h"
#include "metrics/metrics.h"
#include "metrics/selection.h"
#include "prepare/column_types.h"
#include "table/cells.h"
#include "table/csv/writer.h"

namespace lamina {
namespace {

class OnThreads : public testing::Test {
 protected:
  /// Shares from 0 to 1, with so many distinct values.
  std::vector<double> draw(std::size_t count, unsigned distinct) {
    std::vector<double> values(count);
    for (double& value : values) value = static_cast<double>(random_() % distinct) / distinct;
    return values;
  }

 private:
  std::mt19937 random_;
  Context context_{nullptr, 5};
  ContextScope scope_{context_};
};

TEST_F(OnThreads, ASortGivesTheSameOrder) {
  for (const std::size_t count : {0, 100, 65'536, 600'001}) {
    for (const unsigned distinct : {1, 3, 1'000'000}) {
      std::vector<double> values = draw(count, distinct), expected = values;
      parallel_sort(values);
      std::ranges::sort(expected);
      EXPECT_TRUE(values == expected) << count << " " << distinct;
    }
  }
}

TEST_F(OnThreads, ASampleFindsTheValueOfEveryRank) {
  for (const unsigned distinct : {1, 2, 40, 1'000'000}) {
    std::vector<double> values = draw(200'000, distinct), sorted = values;
    std::ranges::sort(sorted);
    for (std::int64_t rank = 0; rank < std::ssize(values); rank += 2061)
      ASSERT_EQ(value_of_rank(values, rank), sorted[rank]) << distinct << " " << rank;
    EXPECT_EQ(value_of_rank(values, std::ssize(values) - 1), sorted.back());
  }
}

TEST_F(OnThreads, AMisleadingSampleChangesNoQuantile) {
  std::vector<double> values = draw(200'000, 1000);
  for (const std::int64_t pick : spread_picks(std::ssize(values), 8192)) values[pick] = 5;
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  EXPECT_EQ(value_of_rank(values, 100'000), sorted[100'000]);
}

TEST_F(OnThreads, NumbersBecomeWordsInTheOrderOfTheirRows) {
  std::vector<double> values = draw(200'000, 100'000);
  values[7] = values[150'000] = NAN;
  const tables::Words words = tables::words_from_numbers({"x", std::make_shared<const Numbers>(values)}, 200'000);
  std::int32_t seen = 0;
  for (std::size_t row = 0; row < values.size(); ++row) {
    ASSERT_LE(words.codes[row], seen);
    seen = std::max(seen, words.codes[row] + 1);
    ASSERT_EQ(words.distinct[words.codes[row]], tables::number_text(values[row]));
  }
  EXPECT_EQ(std::set(words.distinct.begin(), words.distinct.end()).size(), seen);
}

TEST_F(OnThreads, AChecksumIsThatOfItsParts) {
  const std::vector<double> values = draw(401'000, 1000);
  std::uint32_t whole = 7, of_parts = 7;
  add_to_checksum(whole, values);
  for (std::size_t i = 0; i < values.size(); i += 1000) add_to_checksum(of_parts, std::span(values).subspan(i, 1000));
  EXPECT_EQ(whole, of_parts);
}

TEST_F(OnThreads, MetricsAreThoseOfOneRowAtATime) {
  constexpr std::size_t rows = 300'000;
  for (const std::size_t classes : {2, 3}) {
    const std::vector<double> scores = draw(rows * classes, 5000);
    std::vector<std::int32_t> labels;
    for (const double share : draw(rows, 100)) labels.push_back(static_cast<std::int32_t>(share * classes));
    ClassificationMetrics at_once(classes, 1 << 18), in_turn = at_once;
    at_once.add(labels, scores);
    for (std::size_t row = 0; row < rows; ++row)
      in_turn.add(labels[row], std::span(scores).subspan(row * classes, classes));
    EXPECT_EQ(to_json(at_once.metrics()), to_json(in_turn.metrics()));
  }
}

TEST_F(OnThreads, CsvRowsKeepTheirOrder) {
  const std::vector<double> values = draw(10'001, 7);
  const auto write_cells = [&](CsvWriter& csv, std::int64_t row) { csv.number(values[row] > 0 ? values[row] : NAN); };
  CsvWriter at_once(false), in_turn(false);
  at_once.rows(std::ssize(values), write_cells);
  for (std::int64_t row = 0; row < std::ssize(values); ++row) {
    write_cells(in_turn, row);
    in_turn.end_row();
  }
  EXPECT_TRUE(at_once.take() == in_turn.take());
}

}  // namespace
}  // namespace lamina
