#include "data/split.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "base/log.h"
#include "base/options.h"
#include "data/column_types.h"
#include "data/read/cells.h"
#include "data/read/text.h"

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

/// A row in the queue from which held-out rows are taken. Rows of equal rank and key stay together.
struct Place {
  double rank;
  std::uint64_t key;
  std::int64_t row;

  bool joins(const Place& other) const { return rank == other.rank && key == other.key; }
};

using Queue = std::span<const Place>;

void sort_queue(std::vector<Place>& queue) {
  std::ranges::sort(queue, {}, [](const Place& place) { return std::tie(place.rank, place.key, place.row); });
}

/// Spreads each class evenly over the queue, so that any stretch of it is stratified.
void stratify(std::vector<Place>& queue, const Words& labels) {
  std::vector<double> sizes(labels.distinct.size());
  std::vector<double> seen(labels.distinct.size());
  for (const Place& place : queue) ++sizes[labels.codes[place.row]];
  for (Place& place : queue) {
    const std::int32_t label = labels.codes[place.row];
    place.rank = (seen[label]++ + 0.5) / sizes[label];
  }
  sort_queue(queue);
}

std::vector<Place> make_queue(const Table& table, const Schema& schema, const Rows& rows, std::uint64_t seed) {
  const int by = schema.time >= 0 ? schema.time : schema.group;
  std::vector<Place> queue;
  queue.reserve(rows.size());
  for (const std::int64_t row : rows) {
    if (by >= 0 && is_missing_at(table.columns[by], row)) {
      throw InputError(table.place(row, by) + " is empty, but the rows are split by it.");
    }
    if (schema.time >= 0) {
      queue.push_back({-table.columns[by].number(row), 0, row});
    } else {
      const auto item = by >= 0 ? table.columns[by].words->codes[row] : row;
      queue.push_back({0, random_key(seed, item), row});
    }
  }
  sort_queue(queue);
  if (by < 0 && schema.unfitted.task == Task::classification) {
    stratify(queue, *table.columns[schema.unfitted.target_columns.front()].words);
  }
  return queue;
}

/// Removes about `count` rows from the front, and at least one, up to the nearest end of a group or a time.
Queue take(Queue& queue, double count) {
  const auto wanted = std::min(static_cast<std::size_t>(std::max(1.0, std::round(count))), queue.size());
  const auto is_inside = [&](std::size_t at) { return at > 0 && at < queue.size() && queue[at].joins(queue[at - 1]); };
  std::size_t before = wanted;
  std::size_t after = wanted;
  while (is_inside(before)) --before;
  while (is_inside(after)) ++after;
  const std::size_t cut = before > 0 && (wanted - before < after - wanted || after == queue.size()) ? before : after;
  const Queue taken = queue.first(cut);
  queue = queue.subspan(cut);
  return taken;
}

bool is_range(const Value& held_out) {
  return held_out.is_map() && (held_out.find("from") != nullptr || held_out.find("to") != nullptr);
}

bool takes_rows(const Value& held_out) { return is_range(held_out) || (held_out.is_number() && held_out.number() > 0); }

double time_bound(const Value& range, const char* key, const Schema& schema) {
  const bool last = key == std::string_view("to");
  const Value* bound = range.find(key);
  if (bound == nullptr || bound->is_null()) return (last ? 1 : -1) * std::numeric_limits<double>::infinity();
  if (schema.uses[schema.time].type != ColumnType::date) return bound->number();
  const auto day = bound->is_text() ? parse_date(bound->text(), true) : std::nullopt;
  if (!day || day != parse_date(bound->text(), false)) {
    throw InputError(bound->location, "data.time holds dates, so write this as a date such as 2024-01-31.");
  }
  // A last day counts to its end.
  return last && bound->text().find(':') == std::string::npos ? std::nextafter(*day + 1, *day) : *day;
}

/// Takes the rows within a range of times. Later ones leave the queue too, since training on them would leak.
Queue take_range(Queue& queue, const Value& range, const Schema& schema) {
  const double from = time_bound(range, "from", schema);
  const double to = time_bound(range, "to", schema);
  const auto begin = std::ranges::find_if(queue, [&](const Place& place) { return -place.rank <= to; });
  const auto end = std::find_if(begin, queue.end(), [&](const Place& place) { return -place.rank < from; });
  if (begin == end) {
    throw InputError(range.location, "No row is left in this range of times. Validation must come before test.");
  }
  if (begin != queue.begin()) {
    notice(fmt::format("{} after a held-out range of times left out.", counted(begin - queue.begin(), "row")));
  }
  queue = {end, queue.end()};
  return {begin, end};
}

void append(Rows& rows, Queue queue) {
  for (const Place& place : queue) rows.push_back(place.row);
}

/// Sorts distinct rows below `count` in linear time.
void put_in_order(Rows& rows, std::int64_t count) {
  std::vector<bool> is_there(count);
  for (const std::int64_t row : rows) is_there[row] = true;
  rows.clear();
  for (std::int64_t row = 0; row < count; ++row) {
    if (is_there[row]) rows.push_back(row);
  }
}

/// In time, a fold trains only on what came before it, so the earliest part is never validated on.
void take_fold(Queue& queue, Fold fold, bool in_time, Split& split) {
  const int parts = fold.count + (in_time ? 1 : 0);
  for (int part = 0; part <= fold.index; ++part) {
    const Queue taken = take(queue, static_cast<double>(queue.size()) / (parts - part));
    if (part == fold.index || !in_time) append(part == fold.index ? split.validation : split.train, taken);
  }
}

}  // namespace

bool names_files(const Value& held_out) { return held_out.is_text() || (held_out.is_map() && !is_range(held_out)); }

void check_held_out(const Value& data) {
  double total = 0;
  for (const std::string key : {"test", "validation"}) {
    const Value& value = data.at(key);
    if (value.is_null() || names_files(value)) continue;
    if (is_range(value)) {
      const OptionSpec keys[] = {{"from", OptionType::any}, {"to", OptionType::any}};
      resolve_options(value, keys, "data." + key);
      if (data.at("time").is_null()) throw InputError(value.location, "A range of times needs data.time.");
    } else if (!value.is_number() || !(value.number() >= 0 && value.number() < 1)) {
      throw InputError(
          value.location,
          fmt::format("data.{} must be a file, or a fraction from 0 to below 1, but is {}.", key, value.describe()));
    } else if (total += value.number(); total >= 1) {
      throw InputError(value.location, "data.validation and data.test together leave no rows to train on.");
    }
  }
}

Split split_rows(const Table& table, const Schema& schema, const Rows& rows, const Value& data,
                 std::optional<Fold> fold) {
  const Value& test = data.at("test");
  const Value& validation = data.at("validation");
  if (!fold && !takes_rows(test) && !takes_rows(validation)) return {rows, {}, {}};
  const std::vector<Place> places = make_queue(table, schema, rows, data.at("split_seed").integer());
  Queue queue = places;
  Split split;
  const auto hold_out = [&](const Value& which, Rows& part) {
    if (!takes_rows(which)) return;
    append(part, is_range(which) ? take_range(queue, which, schema)
                                 : take(queue, which.number() * static_cast<double>(rows.size())));
  };
  hold_out(test, split.test);
  if (fold) {
    take_fold(queue, *fold, schema.time >= 0, split);
  } else {
    hold_out(validation, split.validation);
  }
  append(split.train, queue);
  if (split.train.empty() || (fold && split.validation.empty())) {
    const char* units = schema.time >= 0 ? "distinct times" : schema.group >= 0 ? "groups" : "rows";
    throw InputError({table.file},
                     fmt::format("It has too few {} for this split. Hold out less, use fewer folds, or set "
                                 "data.validation to 0.",
                                 units));
  }
  for (Rows* part : {&split.train, &split.validation, &split.test}) put_in_order(*part, table.rows);
  return split;
}

}  // namespace lamina::tables
