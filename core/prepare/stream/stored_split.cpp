#include "prepare/stream/stored_split.h"

#include "prepare/encode.h"
#include "prepare/part_store.h"
#include "prepare/split.h"
#include "prepare/stream/sorter.h"

namespace lamina::tables {
namespace {

/// It holds every row below `max_rows`.
using StoredRow = std::uint32_t;

constexpr std::int64_t cursor_bytes = 1 << 20;

/// Calls `visit(piece, row, file_row)` for each row that has every target. The pieces have only `columns`.
template <class Visit>
void for_each_labelled(const InterpretedTable& table, const Preprocessing& preprocessing,
                       const std::vector<int>& columns, Visit visit) {
  RowReader reader(table, RowReader::Text::without, columns);
  TargetGaps gaps;
  for_each_range(table.stored->rows, reader.rows_at_once(), [&](RowRange range) {
    const Table& piece = reader.read(rows_of(range));
    for (const std::int64_t row : gaps.labelled_rows(piece, preprocessing)) visit(piece, row, range.first + row);
  });
  gaps.report();
}

void write_queue(const InterpretedTable& table, const Schema& schema, std::uint64_t seed, ScratchFile& queue) {
  std::vector<int> columns = schema.unfitted.target_columns;
  for (const int column : {schema.time, schema.group}) {
    if (column >= 0) columns.push_back(column);
  }
  const bool stratifies = is_stratified(schema);
  std::vector<std::int64_t> sizes(schema.unfitted.classes.size());
  Sorter<Place> places;
  for_each_labelled(table, schema.unfitted, columns, [&](const Table& piece, std::int64_t row, std::int64_t file_row) {
    const Place place = place_of(piece, schema, row, file_row, seed);
    if (stratifies) ++sizes[static_cast<std::size_t>(place.rank)];
    places.add(place);
  });
  const auto write = [&](const Place& place) { queue.append(&place, sizeof place); };
  if (!stratifies) return std::move(places).drain(write);
  std::vector<std::int64_t> seen(sizes.size());
  Sorter<Place> ranked;
  std::move(places).drain([&](const Place& place) {
    const auto label = static_cast<std::size_t>(place.rank);
    ranked.add({stratified_rank(seen[label]++, sizes[label]), place.key, place.row});
  });
  std::move(ranked).drain(write);
}

}  // namespace

void RowList::add(std::int64_t row) {
  const auto write = [&](StoredRow stored) { file_->append(&stored, sizeof stored); };
  if (!file_ && row != count_) {
    file_ = std::make_shared<ScratchFile>();
    for (std::int64_t earlier = 0; earlier < count_; ++earlier) write(earlier);
  }
  if (file_) write(row);
  ++count_;
}

void RowList::finish() {
  if (file_) file_->flush();
}

void RowList::append_to(Rows& rows, RowRange places) const {
  if (!file_) {
    for (std::int64_t i = 0; i < places.count; ++i) rows.push_back(places.first + i);
    return;
  }
  constexpr std::int64_t size = sizeof(StoredRow);
  std::vector<StoredRow> stored(places.count);
  file_->read(places.first * size, places.count * size, stored.data());
  rows.insert(rows.end(), stored.begin(), stored.end());
}

RowList labelled_rows(const InterpretedTable& table, const Preprocessing& preprocessing) {
  RowList rows;
  for_each_labelled(table, preprocessing, preprocessing.target_columns,
                    [&](const Table&, std::int64_t, std::int64_t row) { rows.add(row); });
  rows.finish();
  return rows;
}

StoredSplit split_stored(const InterpretedTable& table, const Schema& schema, const DataSettings& settings) {
  if (!settings.holds_rows_out()) return {labelled_rows(table, schema.unfitted), {}, {}};
  ScratchFile file;
  write_queue(table, schema, settings.split_seed.value(), file);
  file.flush();
  const std::shared_ptr<const void> mapping = file.map();
  const Queue queue(static_cast<const Place*>(mapping.get()), file.size() / sizeof(Place));
  const auto rows_in = [&](const std::vector<Queue>& stretches) {
    Sorter<StoredRow> sorter;
    for (const Queue stretch : stretches) {
      if (stretch.empty()) continue;
      RecordCursor<Place> cursor(file, {stretch.data() - queue.data(), std::ssize(stretch)}, cursor_bytes);
      for (; !cursor.is_done(); cursor.advance()) sorter.add(cursor.record().row);
    }
    RowList rows;
    std::move(sorter).drain([&](StoredRow row) { rows.add(row); });
    rows.finish();
    return rows;
  };
  const Cuts cuts = cut_queue(queue, table.stored->name, schema, settings, std::nullopt);
  return {rows_in(cuts.train), rows_in(cuts.validation), rows_in(cuts.test)};
}

}  // namespace lamina::tables
