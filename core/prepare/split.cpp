#include "prepare/split.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "base/log.h"
#include "base/parallel_sort.h"
#include "prepare/column_types.h"
#include "table/cells.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

/// SplitMix64's finaliser: the same on every platform, as no distribution of <random> is.
std::uint64_t mix(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

std::uint64_t random_key(std::uint64_t seed, std::uint64_t item) {
  constexpr std::uint64_t golden = 0x9E3779B97F4A7C15;
  return mix(mix(seed + golden) + golden * (item + 1));
}

std::vector<Place> make_queue(const Table& table, const Schema& schema, const Rows& rows, std::uint64_t seed) {
  const std::int64_t count = std::ssize(rows);
  std::vector<Place> queue = large_vector<Place>(count);
  parallel_for_ordered(range_count(count, items_in_task), [&](std::int64_t range) {
    for (std::int64_t i = range * items_in_task; i < std::min(count, (range + 1) * items_in_task); ++i)
      queue[i] = place_of(table, schema, rows[i], rows[i], seed);
  });
  parallel_sort(queue);
  if (!is_stratified(schema)) return queue;
  for (auto first = queue.begin(); first != queue.end();) {
    const auto end = std::ranges::upper_bound(first, queue.end(), first->rank, {}, &Place::rank);
    parallel_for_items(end - first, [&](std::int64_t i) { first[i].rank = stratified_rank(i, end - first); });
    first = end;
  }
  parallel_sort(queue);
  return queue;
}

/// Removes about `count` rows from the front, and at least one, up to the nearest end of a group or a time.
Queue take(Queue& queue, double count) {
  const auto wanted = std::min(static_cast<std::size_t>(std::max(1.0, std::round(count))), queue.size());
  if (wanted == queue.size()) return std::exchange(queue, {});
  const auto tie = [](const Place& place) { return std::pair(place.rank, place.key); };
  const std::size_t before = std::ranges::lower_bound(queue, tie(queue[wanted]), {}, tie) - queue.begin();
  const std::size_t after =
      before == wanted ? wanted : std::ranges::upper_bound(queue, tie(queue[wanted]), {}, tie) - queue.begin();
  const std::size_t cut = before > 0 && (wanted - before < after - wanted || after == queue.size()) ? before : after;
  const Queue taken = queue.first(cut);
  queue = queue.subspan(cut);
  return taken;
}

/// The same, but with at least so many distinct times.
Queue take(Queue& queue, double count, int least_times) {
  std::size_t least = 0;
  for (int time = 0; least_times > 1 && time < least_times && least < queue.size(); ++time)
    least = std::ranges::upper_bound(queue, queue[least].rank, {}, &Place::rank) - queue.begin();
  return take(queue, std::max(count, static_cast<double>(least)));
}

double time_bound(const Value& bound, bool last, const Schema& schema) {
  if (bound.is_null()) return (last ? 1 : -1) * std::numeric_limits<double>::infinity();
  if (schema.uses[schema.time].type != ColumnType::date) {
    if (!bound.is_text()) return bound.number();
    throw InputError(bound.location,
                     "data.time holds numbers, so write this as a number. If they are a spreadsheet's serial numbers, "
                     "you can also format the column as dates and save it again.");
  }
  const auto day = bound.is_text() ? parse_date(bound.text(), true) : std::nullopt;
  if (!day || day != parse_date(bound.text(), false)) {
    throw InputError(bound.location, "data.time holds dates, so write this as a date such as 2024-01-31.");
  }
  // A date without a time, as the end of a range, includes that whole day.
  return last && bound.text().find(':') == std::string::npos ? std::nextafter(*day + 1, *day) : *day;
}

/// Takes the rows within a range of times. Later ones leave the queue too, since training on them would leak.
Queue take_range(Queue& queue, const HeldOut::TimeRange& range, const Location& where, const Schema& schema) {
  const double from = time_bound(range.from, false, schema);
  const double to = time_bound(range.to, true, schema);
  const auto begin = std::ranges::partition_point(queue, [&](const Place& place) { return -place.rank > to; });
  const auto end = std::partition_point(begin, queue.end(), [&](const Place& place) { return -place.rank >= from; });
  if (begin == end) {
    throw InputError(where, "No row is left in this range of times. Validation must come before test.");
  }
  if (begin != queue.begin()) {
    notice(fmt::format("{} after a held-out range of times left out.", counted(begin - queue.begin(), "row")));
  }
  queue = {end, queue.end()};
  return {begin, end};
}

/// In rising order, found in linear time. The rows are distinct, and below `count`.
Rows rows_in(const std::vector<Queue>& stretches, std::int64_t count) {
  constexpr int bits = 64;
  std::vector<std::uint64_t> is_there(range_count(count, bits));
  std::size_t size = 0;
  for (const Queue stretch : stretches) {
    for (const Place& place : stretch) is_there[place.row / bits] |= std::uint64_t{1} << place.row % bits;
    size += stretch.size();
  }
  Rows rows = reserved_vector<std::int64_t>(size);
  for (std::int64_t i = 0; i < std::ssize(is_there); ++i) {
    for (std::uint64_t left = is_there[i]; left != 0; left &= left - 1)
      rows.push_back(i * bits + std::countr_zero(left));
  }
  return rows;
}

/// When the rows are split by time, a fold trains only on earlier rows, so the earliest part is never validated on.
void take_fold(Queue& queue, Fold fold, bool in_time, Cuts& cuts) {
  const int parts = fold.count + (in_time ? 1 : 0);
  for (int part = 0; part <= fold.index; ++part) {
    const Queue taken = take(queue, static_cast<double>(queue.size()) / (parts - part));
    if (part == fold.index || !in_time) (part == fold.index ? cuts.validation : cuts.train).push_back(taken);
  }
}

}  // namespace

bool is_stratified(const Schema& schema) {
  return schema.time < 0 && schema.group < 0 && schema.unfitted.task == Task::classification;
}

double stratified_rank(std::int64_t index, std::int64_t count) {
  return (static_cast<double>(index) + 0.5) / static_cast<double>(count);
}

Place place_of(const Table& table, const Schema& schema, std::int64_t row, std::int64_t file_row, std::uint64_t seed) {
  const int by = schema.time >= 0 ? schema.time : schema.group;
  if (by >= 0 && is_missing_at(table.columns[by], row)) {
    throw InputError(table.place(row, by) + " is empty, but the rows are split by it.");
  }
  if (schema.time >= 0) return {-table.columns[by].number(row), 0, file_row};
  if (by >= 0) return {0, random_key(seed, table.columns[by].words->codes[row]), file_row};
  const int label = is_stratified(schema) ? table.columns[schema.unfitted.target_columns.front()].words->codes[row] : 0;
  return {static_cast<double>(label), random_key(seed, file_row), file_row};
}

Cuts cut_queue(Queue queue, const std::string& file, const Schema& schema, const DataSettings& settings,
               std::optional<Fold> fold) {
  const auto rows = static_cast<double>(queue.size());
  Cuts cuts;
  const auto hold_out = [&](const HeldOut& which, std::vector<Queue>& part) {
    if (!which.takes_rows()) return;
    part.push_back(which.times ? take_range(queue, *which.times, which.location, schema)
                               : take(queue, which.fraction * rows, which.least_times));
  };
  hold_out(settings.test, cuts.test);
  if (fold) {
    take_fold(queue, *fold, schema.time >= 0, cuts);
  } else {
    hold_out(settings.validation, cuts.validation);
  }
  cuts.train.push_back(queue);
  const auto is_empty = [](const std::vector<Queue>& part) { return std::ranges::all_of(part, &Queue::empty); };
  if (is_empty(cuts.train) || (fold && is_empty(cuts.validation))) {
    const char* units = schema.time >= 0 ? "distinct times" : schema.group >= 0 ? "groups" : "rows";
    throw InputError({file}, fmt::format("It has too few {} for this split. Hold out less, use fewer folds, or set "
                                         "data.validation to 0.",
                                         units));
  }
  return cuts;
}

Split split_rows(const Table& table, const Schema& schema, const Rows& rows, const DataSettings& settings,
                 std::optional<Fold> fold) {
  if (!fold && !settings.holds_rows_out()) return {rows, {}, {}};
  const std::vector<Place> queue = make_queue(table, schema, rows, settings.split_seed.value());
  const Cuts cuts = cut_queue(queue, table.file, schema, settings, fold);
  return {rows_in(cuts.train, table.rows), rows_in(cuts.validation, table.rows), rows_in(cuts.test, table.rows)};
}

}  // namespace lamina::tables
