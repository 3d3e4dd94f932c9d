#include "prepare/table_data.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "prepare/align.h"
#include "prepare/data_kind.h"
#include "prepare/describe.h"
#include "prepare/encode.h"
#include "prepare/fit.h"
#include "prepare/reconstruction.h"
#include "prepare/sparse_store.h"
#include "prepare/split.h"
#include "prepare/table_setup.h"
#include "prepare/target_statistics.h"
#include "prepare/wild_values.h"
#include "table/files/pair.h"

namespace lamina::tables {
namespace {

/// A table of which the rows with targets are used.
struct LabelledTable {
  Table table;
  std::unique_ptr<const SampleLayout> layout;
  double share_read = 1;
};

/// Enough rows to show the columns' types, and most of their categories and gaps.
constexpr BatchLimit preview_limit{20'000, 4 * batch_bytes};

LabelledTable read_rows(TableFiles files, const ReadOptions& options, const DataNeeds& needs) {
  const std::unique_ptr<TableReader> reader = std::move(files).open(options);
  Table table = reader->read(needs.is_preview ? preview_limit : BatchLimit());
  return {std::move(table), nullptr, needs.is_preview ? reader->share_read() : 1};
}

template <class T> const std::vector<T>& values_in(const std::vector<T>& values) { return values; }
const std::vector<std::uint8_t>& values_in(const Bytes& bytes) { return bytes.values; }

/// Only the column's own cells count, since the memory between them may be anything.
void add_borrowed_to_checksum(std::uint32_t& sum, const Column& column, std::int64_t rows) {
  column.numbers.visit([&]<class T>(const T* cells) {
    if (column.stride == 1) return add_to_checksum(sum, std::span(cells + column.offset, rows));
    std::vector<T> values(rows);
    for (std::int64_t row = 0; row < rows; ++row) values[row] = cells[column.offset + row * column.stride];
    add_to_checksum(sum, values);
  });
}

std::string fingerprint_of(const Table& table, const Schema& schema) {
  std::uint32_t sum = 0;
  const Numbers* previous = nullptr;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const Column& column = table.columns[i];
    if (schema.uses[i].role == Role::ignored || schema.uses[i].role == Role::left_out) continue;
    if (column.words) {
      for (const std::string& word : column.words->distinct) add_to_checksum(sum, word + '\n');
      add_to_checksum(sum, column.words->codes);
    } else if (column.nonzeros) {
      add_to_checksum(sum, column.nonzeros->rows);
      add_to_checksum(sum, column.nonzeros->values);
    } else if (const Numbers* owned = column.numbers.owned().get(); owned != nullptr && owned != previous) {
      std::visit([&](const auto& values) { add_to_checksum(sum, values_in(values)); }, *owned);
      previous = owned;
    } else if (column.numbers && owned == nullptr) {
      add_borrowed_to_checksum(sum, column, table.rows);
    }
  }
  return fmt::format("{}:{:08x}", table.rows, sum);
}

class LoadedTable : public DataSource {
 public:
  LoadedTable(DataSettings settings, const DataNeeds& needs, std::unique_ptr<TableAdapter> adapter)
      : settings_(std::move(settings)), needs_(needs), adapter_(std::move(adapter)) {
    std::vector<TableFiles> files =
        open_files({settings_.train, settings_.validation.files, settings_.test.files}, needs.tables);
    train_ = read_rows(std::move(files[0]), settings_.train_options(needs.fp64), needs);
    is_chunked_ = settings_.chunk_rows > 0 ||
                  (settings_.reading.options.keeps_sparse && train_.table.columns.back().nonzeros != nullptr);
    if (adapter_) adapter_->read_keys(train_.table, settings_);
    schema_ = apply_schema(train_.table, settings_, needs);
    Rows rows = labelled_rows(train_.table, schema_.unfitted);
    check_time_column(schema_, settings_);
    if (adapter_) adapter_->adapt(schema_, train_.table, rows, settings_);
    train_.layout = lay_out(train_.table, std::move(rows));
    fill_in_choices(settings_, train_.table, schema_, needs);
    choose_target_statistics();
    fingerprint_ = fingerprint_of(train_.table, schema_);
    validation_ = read_held_out(std::move(files[1]));
    test_ = read_held_out(std::move(files[2]));
  }

  Dataset prepare() const override { return make(std::nullopt); }
  Dataset prepare_fold(int fold, int folds) const override { return make(Fold{fold, folds}); }

  double one_hot_bytes() const {
    std::int64_t width = 0;
    for (const int column : schema_.features) {
      if (schema_.uses[column].type != ColumnType::category || needs_.category_indices) continue;
      width += std::min<std::int64_t>(std::ssize(train_.table.columns[column].words->distinct),
                                      settings_.max_categories.value());
    }
    const std::int64_t rows =
        train_.table.rows + (validation_ ? validation_->table.rows : 0) + (test_ ? test_->table.rows : 0);
    return static_cast<double>(width * rows) * (needs_.fp64 ? sizeof(double) : sizeof(float));
  }

 private:
  bool allows_statistics() const {
    return needs_.category_indices && !is_chunked_ && settings_.window.is_null() && needs_.losses.empty();
  }

  void choose_target_statistics() {
    const bool is_possible = allows_statistics();
    if (!settings_.target_statistics && needs_.is_automatic_model && is_possible) settings_.target_statistics = true;
    if (settings_.target_statistics != true || is_possible) return;
    throw InputError(
        settings_.location_of("target_statistics"),
        "data.target_statistics needs a plain table in memory, one loss, and a model that starts with Embedding.");
  }

  /// Folds that share their columns and categories have one shape, so their models can share compiled kernels.
  Preprocessing fit(const Split& split, bool is_fold) const {
    Preprocessing fitted = fit_preprocessing(train_.table, schema_, split.train, settings_, needs_);
    if (settings_.target_statistics != true) return fitted;
    Rows rows = split.train;
    if (is_fold) {
      rows.insert(rows.end(), split.validation.begin(), split.validation.end());
      std::ranges::sort(rows);
      share_inputs(fitted, fit_preprocessing(train_.table, schema_, rows, settings_, needs_));
    }
    fitted.statistics = choose_statistics(train_.table, rows, fitted);
    return fitted;
  }

  std::unique_ptr<const SampleLayout> lay_out(const Table& table, Rows rows) const {
    return schema_.unfitted.kind->lay_out(table, std::move(rows), schema_.unfitted, 0);
  }

  std::optional<LabelledTable> read_held_out(TableFiles files) {
    if (!files.inputs) return std::nullopt;
    std::vector<Feature> features;
    ReadOptions options = later_options(settings_.reading.options, schema_.unfitted);
    for (const int column : schema_.features) {
      features.push_back({column, schema_.uses[column].type});
      if (features.back().type != ColumnType::category) continue;
      features.back().categories = train_.table.columns[column].words->distinct;
      keep_as_text(options, schema_.unfitted, column);
    }
    LabelledTable file = read_rows(std::move(files), options, needs_);
    file.table = align(file.table, schema_.unfitted, features, true);
    fingerprint_ += " " + fingerprint_of(file.table, schema_);
    file.layout = lay_out(file.table, labelled_rows(file.table, schema_.unfitted));
    return file;
  }

  std::shared_ptr<const Samples> encode_before_statistics(const Dataset& dataset, bool is_fold) const {
    const Part& part = dataset.test.count() > 0         ? dataset.test
                       : dataset.validation.count() > 0 ? dataset.validation
                                                        : dataset.train;
    const LabelledTable& file = test_                                                     ? *test_
                                : &part == &dataset.validation && validation_ && !is_fold ? *validation_
                                                                                          : train_;
    const Part& scored = part.scored();
    Rows rows = spread_picks(scored.count(), explained_rows);
    for (std::int64_t& row : rows) row = scored.rows[row];
    Preprocessing plain = dataset.preprocessing;
    plain.statistics = nullptr;
    return encode_rows(file.table, std::move(rows), plain, needs_.fp64, true).samples;
  }

  Dataset make(std::optional<Fold> fold) const {
    if (fold && settings_.reconstructs) {
      throw InputError(settings_.location_of("task"),
                       "A reconstruction does not go with sweep.folds, since each fold would scale its own targets.");
    }
    Split split = split_rows(train_.table, schema_, train_.layout->rows(), settings_, fold);
    Dataset dataset;
    dataset.preprocessing = fit(split, fold.has_value());
    const Preprocessing& fitted = dataset.preprocessing;
    DataSettings chosen = settings_;
    if (adapter_) {
      // Split by time, the last fold has the earliest rows, which all others train on too.
      const Rows common =
          fold ? split_rows(train_.table, schema_, train_.layout->rows(), settings_, Fold{fold->count - 1, fold->count})
                     .train
               : split.train;
      adapter_->choose(dataset.preprocessing, train_.table, *train_.layout, common, chosen);
    }
    train_.layout->fit(dataset.preprocessing, train_.table, split.train);
    const bool tell = !fold || fold->index == 0;
    conclude_fit(dataset.preprocessing, train_.table, schema_, settings_, needs_, tell);
    if (fitted.statistics && !allows_statistics()) {
      throw InputError(
          "The model of train.init_from has target statistics, which need a plain table in memory and one loss. Start "
          "from a model that was trained with data.target_statistics set to false.");
    }
    if (settings_.reconstructs) name_input_targets(dataset.preprocessing);
    // The series of one table may differ in scale by any factor, so their extremes are no sign of a mistake.
    if (tell && !(adapter_ && schema_.group >= 0)) warn_of_wild_values(train_.table, fitted, true);
    const std::vector<float> own_statistics =
        fitted.statistics ? fit_statistics(train_.table, split.train, dataset.preprocessing) : std::vector<float>();
    if (is_chunked_ && !fold) choose_sparse_chunks(chosen, RowEncoder(train_.table, fitted, needs_.fp64).form());
    const auto part_maker = [&](const LabelledTable& file) -> SampleLayout::PartMaker {
      if (!is_chunked_ || fold) return file.layout->labelled(file.table, fitted, needs_.fp64);
      return [&](Rows rows, const std::string& /*what*/) {
        return sparse_part(file.table, std::move(rows), fitted, needs_.fp64, chosen);
      };
    };
    const SampleLayout::PartMaker of_train_file = part_maker(train_);
    const auto encode = [&](Rows rows, const LabelledTable* file, const char* what) {
      if (file == nullptr) return of_train_file(std::move(rows), what);
      Novelties novelties;
      if (tell) novelties.add(file->table, file->layout->rows(), fitted);
      novelties.report();
      return part_maker(*file)(file->layout->rows(), what);
    };
    dataset.test = encode(std::move(split.test), test_ ? &*test_ : nullptr, "test rows");
    dataset.validation =
        encode(std::move(split.validation), validation_ && !fold ? &*validation_ : nullptr, "validation rows");
    dataset.train = encode(std::move(split.train), nullptr, training_rows_name);
    dataset.train.share_read = train_.share_read;
    dataset.validation.share_read = validation_ ? validation_->share_read : train_.share_read;
    if (fitted.statistics) {
      dataset.train.samples =
          std::make_shared<const Samples>(with_own_statistics(*dataset.train.samples, own_statistics));
      dataset.before_statistics = encode_before_statistics(dataset, fold.has_value());
    }
    if (settings_.reconstructs) set_target_means(dataset.preprocessing, dataset.train);
    dataset.shape = fitted.shape();
    dataset.config = to_value(chosen);
    dataset.columns = summarize_columns(train_.table, schema_, fitted);
    dataset.fingerprint = fingerprint_;
    return dataset;
  }

  DataSettings settings_;
  DataNeeds needs_;
  std::unique_ptr<TableAdapter> adapter_;
  LabelledTable train_;
  Schema schema_;
  std::optional<LabelledTable> validation_;
  std::optional<LabelledTable> test_;
  std::string fingerprint_;
  /// The table is sparse, and its samples are made a chunk at a time.
  bool is_chunked_ = false;
};

}  // namespace

std::unique_ptr<DataSource> load_table(DataSettings settings, const DataNeeds& needs,
                                       std::unique_ptr<TableAdapter> adapter) {
  return std::make_unique<LoadedTable>(std::move(settings), needs, std::move(adapter));
}

double one_hot_bytes(const DataSource& loaded) { return dynamic_cast<const LoadedTable&>(loaded).one_hot_bytes(); }

}  // namespace lamina::tables
