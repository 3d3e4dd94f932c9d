#include "prepare/stream/table_stream.h"

#include <fmt/core.h>

#include <algorithm>

#include "prepare/align.h"
#include "prepare/describe.h"
#include "prepare/fit.h"
#include "prepare/stream/survey.h"
#include "prepare/stream/table_store.h"
#include "prepare/table_setup.h"
#include "prepare/wild_values.h"
#include "table/limits.h"

namespace lamina::tables {
namespace {

/// Some rows of a file, which have all been read once.
struct SurveyedRows {
  std::shared_ptr<const InterpretedTable> table;
  RowList rows = {};
  Survey survey = {};
};

std::vector<int> named_columns(const Table& table, const std::vector<Value>& names) {
  std::vector<int> columns;
  for (const Value& name : names) {
    if (const auto column = find_column(table, name)) columns.push_back(*column);
  }
  return columns;
}

class StreamedTable : public DataSource {
 public:
  StreamedTable(DataSettings settings, const DataNeeds& needs, Streaming streaming)
      : settings_(std::move(settings)), needs_(needs), streaming_(std::move(streaming)) {
    const std::shared_ptr<const InterpretedTable> table = open_train_file();
    check_time_column(schema_, settings_);
    fill_in_choices(settings_, sample_, schema_, needs_);
    StoredSplit split = split_stored(*table, schema_, settings_);
    train_ = survey(table, std::move(split.train));
    validation_ = held_out(settings_.validation, survey(table, std::move(split.validation)));
    test_ = held_out(settings_.test, survey(table, std::move(split.test)));
  }

  Dataset prepare() const override {
    Dataset dataset;
    DataSettings chosen = settings_;
    dataset.preprocessing = fit();
    const Preprocessing& fitted = dataset.preprocessing;
    Survey file;
    for (const auto& [rows, part] :
         {std::pair{&train_, &dataset.train}, {&validation_, &dataset.validation}, {&test_, &dataset.test}}) {
      if (rows->rows.count() == 0) continue;
      rows->table == train_.table ? file.merge(rows->survey) : report_novelties(*rows->table, rows->rows, fitted);
      *part = make_part(*rows, fitted, chosen);
      dataset.fingerprint += fmt::format("{}:{:08x} ", rows->rows.count(), rows->survey.checksum);
    }
    dataset.config = to_value(chosen);
    dataset.shape = fitted.shape();
    dataset.columns = summarize_columns(sample_, schema_, fitted, file.columns);
    return dataset;
  }

  Dataset prepare_fold(int /*fold*/, int /*folds*/) const override {
    throw InputError(settings_.train.location,
                     fmt::format("sweep.folds keeps a prediction for every row, so it needs the data in memory. But "
                                 "the data is streamed, since {}.",
                                 streaming_.reason));
  }

 private:
  /// A sample may lack a rare class, or the value that shows a target not to be one of classes.
  Rows find_target_values(const StoredTable& stored, std::map<int, Distinct>& complete) const {
    std::vector<int> targets = named_columns(stored.outline(), settings_.columns.target);
    for (int i = stored.appended_targets; i > 0; --i) targets.push_back(static_cast<int>(stored.columns.size()) - i);
    std::vector<Distinct> found =
        find_distinct(stored, targets, CellRules(settings_.reading.cell_rules), most_guessed_classes);
    Rows rows;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      for (const auto& [value, row] : found[i]) rows.push_back(row);
      if (found[i].size() <= most_guessed_classes) complete[targets[i]] = std::move(found[i]);
    }
    return rows;
  }

  void refuse_failures_of_named_columns(const StoredTable& stored) const {
    const Table outline = stored.outline();
    for (const int column : named_columns(outline, settings_.columns.used())) {
      if (!stored.columns[column].failure.empty()) throw InputError(stored.columns[column].failure);
    }
    for (const StoredColumn& column : std::span(stored.columns).last(stored.appended_targets)) {
      if (!column.failure.empty()) throw InputError(column.failure);
    }
  }

  std::shared_ptr<const InterpretedTable> open_train_file() {
    const ReadOptions options = settings_.train_options(needs_.fp64);
    const auto stored = std::make_shared<const StoredTable>(
        open_stored(settings_.train, options, settings_.reading.cell_rules, streaming_));
    refuse_failures_of_named_columns(*stored);
    std::map<int, Distinct> known;
    sample_ = sample_of(*stored, find_target_values(*stored, known));
    schema_ = apply_schema(sample_, settings_, needs_);
    Preprocessing& unfitted = schema_.unfitted;
    const bool uses_dates = std::ranges::count(schema_.uses, ColumnType::date, &ColumnUse::type) > 0;
    if (uses_dates && stored->day_first && unfitted.reading.find("date_order") == nullptr)
      unfitted.reading.set("date_order", *stored->day_first ? "dmy" : "mdy");

    std::vector<Meaning> meanings(stored->columns.size());
    for (int i = 0; i < std::ssize(meanings); ++i) {
      ColumnUse& use = schema_.uses[i];
      if (use.role == Role::feature && stored->columns[i].rarely_repeats) {
        use = {Role::feature, ColumnType::category, false, "an id or free text"};
        leave_out(sample_, schema_, i);
      }
      if (use.role != Role::ignored && use.role != Role::left_out) meanings[i] = meaning_of(i, i);
    }
    auto table = std::make_shared<const InterpretedTable>(stored, std::move(meanings), unfitted.reading, streaming_,
                                                          std::move(known));
    take_all_words(*table);
    if (!settings_.positive.is_null()) unfitted.decision.positive = find_positive(settings_.positive, unfitted.classes);
    return table;
  }

  /// Where categories are numbers, the sample has only those of its own rows.
  void take_all_words(const InterpretedTable& table) {
    for (std::size_t i = 0; i < table.meanings.size(); ++i) {
      const Meaning& meaning = table.meanings[i];
      if (meaning.entries.words) sample_.columns[i].words = meaning.entries.words;
      if (meaning.is_label) schema_.unfitted.classes = meaning.entries.words->distinct;
    }
    if (const std::size_t classes = schema_.unfitted.classes.size(); classes > max_classes) {
      throw InputError({sample_.file}, fmt::format("It has {} classes, and the limit is {}.", classes, max_classes));
    }
  }

  Meaning meaning_of(int column, int stored_column) const {
    const ColumnUse& use = schema_.uses[column];
    return {stored_column, use.type, use.role == Role::target && schema_.unfitted.task == Task::classification};
  }

  SurveyedRows survey(std::shared_ptr<const InterpretedTable> table, RowList rows) const {
    Survey survey = survey_rows(*table, rows, schema_.unfitted);
    return {std::move(table), std::move(rows), std::move(survey)};
  }

  SurveyedRows held_out(const HeldOut& part, SurveyedRows of_train_file) const {
    if (!part.names_files()) return of_train_file;
    const Preprocessing& unfitted = schema_.unfitted;
    ReadOptions options = later_options(settings_.reading.options, unfitted);
    std::vector<Feature> features;
    std::vector<int> columns = schema_.features;
    for (const int column : columns) features.push_back({column, schema_.uses[column].type});
    columns.insert(columns.end(), unfitted.target_columns.begin(), unfitted.target_columns.end());
    if (unfitted.weight_column >= 0) columns.push_back(unfitted.weight_column);
    for (const int column : columns) {
      if (schema_.uses[column].type == ColumnType::category) keep_as_text(options, unfitted, column);
    }
    const auto stored =
        std::make_shared<const StoredTable>(open_stored(part.files, options, unfitted.reading, streaming_));
    const std::vector<int> matches = find_columns(stored->outline(), unfitted, features, true);
    std::vector<Meaning> meanings(matches.size());
    for (const int column : columns) {
      meanings[column] = meaning_of(column, matches[column]);
      meanings[column].known = sample_.columns[column].words;
    }
    const auto table = std::make_shared<const InterpretedTable>(stored, meanings, unfitted.reading, streaming_);
    return survey(table, labelled_rows(*table, unfitted));
  }

  Preprocessing fit() const {
    const std::int64_t count = train_.rows.count();
    Rows rows;
    for (const RowRange& range : spread_ranges(count, std::min(count, sample_rows(*train_.table->stored))))
      train_.rows.append_to(rows, range);
    RowReader reader(*train_.table, RowReader::Text::with);
    const Table& some = reader.read(rows);
    Preprocessing fitted =
        fit_preprocessing(some, schema_, rows_of({0, some.rows}), settings_, needs_, train_.survey.columns);
    conclude_fit(fitted, some, schema_, settings_, needs_, true);
    if (settings_.target_statistics == true || fitted.statistics) {
      throw InputError(settings_.location_of("target_statistics"),
                       "A table that is streamed cannot have data.target_statistics. Raise data.memory.");
    }
    warn_of_wild_values(some, fitted, false);
    return fitted;
  }

  /// The first part settles `data.chunk_rows` in `chosen`.
  Part make_part(const SurveyedRows& rows, const Preprocessing& fitted, DataSettings& chosen) const {
    const auto store = std::make_shared<TableStore>(rows.table, rows.rows, fitted, needs_.fp64);
    if (&rows == &train_) streaming_.choose_chunk_rows(chosen, store->form);
    for (std::size_t i = 0; i < fitted.targets.size(); ++i)
      store->least_targets.push_back(rows.survey.columns[fitted.target_columns[i]].low);
    return streamed_part(store, rows.rows.count(), store->excerpt(), chosen);
  }

  DataSettings settings_;
  DataNeeds needs_;
  Streaming streaming_;
  /// A sample of the train file's rows, with its columns interpreted.
  Table sample_;
  Schema schema_;
  SurveyedRows train_, validation_, test_;
};

}  // namespace

std::unique_ptr<DataSource> stream_table(DataSettings settings, const DataNeeds& needs, const Streaming& streaming) {
  return std::make_unique<StreamedTable>(std::move(settings), needs, streaming);
}

}  // namespace lamina::tables
