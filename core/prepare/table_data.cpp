#include "prepare/table_data.h"

#include <fmt/core.h>
#include <libdeflate.h>

#include <algorithm>
#include <type_traits>

#include "prepare/data_kind.h"
#include "prepare/describe.h"
#include "prepare/encode.h"
#include "prepare/files.h"
#include "prepare/fit.h"
#include "prepare/split.h"
#include "prepare/table_setup.h"

namespace lamina::tables {
namespace {

/// A table of which the rows with targets are used.
struct LabelledTable {
  Table table;
  std::unique_ptr<const SampleLayout> layout;
};

template <class T> void add_to_checksum(std::uint32_t& sum, const T& values) {
  if constexpr (std::is_same_v<T, Bytes>) {
    add_to_checksum(sum, values.values);
  } else if (!values.empty()) {
    sum = libdeflate_crc32(sum, values.data(), values.size() * sizeof values[0]);
  }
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
    } else if (column.numbers && column.numbers.get() != previous) {
      std::visit([&](const auto& values) { add_to_checksum(sum, values); }, *column.numbers);
      previous = column.numbers.get();
    }
  }
  return fmt::format("{}:{:08x}", table.rows, sum);
}

class LoadedTable : public DataSource {
 public:
  LoadedTable(Value data, const DataNeeds& needs, const SchemaAdapter& adapt) : data_(std::move(data)), needs_(needs) {
    check_table_keys(data_);
    const ReadOptions options = train_options(data_, needs.fp64);
    const auto files_of = [&](const char* key) { return names_files(data_.at(key)) ? data_.at(key) : Value(); };
    std::vector<TableFiles> files = open_files({data_.at("train"), files_of("validation"), files_of("test")});
    train_.table = read_files(std::move(files[0]), options);
    schema_ = apply_schema(train_.table, data_, needs);
    Rows rows = labelled_rows(train_.table, schema_.unfitted);
    check_time_column(schema_, data_);
    if (adapt) adapt(schema_, train_.table, rows);
    train_.layout = lay_out(train_.table, std::move(rows));
    fill_in_choices(data_, train_.table, schema_, needs);
    fingerprint_ = fingerprint_of(train_.table, schema_);
    validation_ = read_held_out(std::move(files[1]));
    test_ = read_held_out(std::move(files[2]));
  }

  Dataset prepare() const override { return make(std::nullopt); }
  Dataset prepare_fold(int fold, int folds) const override { return make(Fold{fold, folds}); }

 private:
  std::unique_ptr<const SampleLayout> lay_out(const Table& table, Rows rows) const {
    return schema_.unfitted.kind->lay_out(table, std::move(rows), schema_.unfitted, 0);
  }

  std::optional<LabelledTable> read_held_out(TableFiles files) {
    if (!files.inputs) return std::nullopt;
    std::vector<Feature> features;
    ReadOptions options = later_options(read_options(data_), schema_.unfitted);
    for (const int column : schema_.features) {
      features.push_back({column, schema_.uses[column].type});
      if (features.back().type != ColumnType::category) continue;
      features.back().categories = train_.table.columns[column].words->distinct;
      keep_as_text(options, schema_.unfitted, column);
    }
    Table table = align(read_files(std::move(files), options), schema_.unfitted, features, true);
    fingerprint_ += " " + fingerprint_of(table, schema_);
    auto layout = lay_out(table, labelled_rows(table, schema_.unfitted));
    return LabelledTable{std::move(table), std::move(layout)};
  }

  Dataset make(std::optional<Fold> fold) const {
    Split split = split_rows(train_.table, schema_, train_.layout->rows(), data_, fold);
    Dataset dataset;
    dataset.preprocessing = fit_preprocessing(train_.table, schema_, split.train, data_, needs_);
    const Preprocessing& fitted = dataset.preprocessing;
    train_.layout->fit(dataset.preprocessing, train_.table, split.train);
    const bool tell = !fold || fold->index == 0;
    conclude_fit(dataset.preprocessing, train_.table, schema_, data_, needs_, tell);
    const SampleLayout::PartMaker of_train_file = train_.layout->labelled(train_.table, fitted, needs_.fp64);
    const auto encode = [&](Rows rows, const LabelledTable* file, const char* what) {
      if (file == nullptr) return of_train_file(std::move(rows), what);
      Novelties novelties;
      if (tell) novelties.add(file->table, file->layout->rows(), fitted);
      novelties.report();
      return file->layout->labelled(file->table, fitted, needs_.fp64)(file->layout->rows(), what);
    };
    dataset.test = encode(std::move(split.test), test_ ? &*test_ : nullptr, "test rows");
    dataset.validation =
        encode(std::move(split.validation), validation_ && !fold ? &*validation_ : nullptr, "validation rows");
    dataset.train = encode(std::move(split.train), nullptr, "training rows");
    dataset.shape = fitted.shape();
    dataset.config = data_;
    dataset.columns = summarize_columns(train_.table, schema_, fitted);
    dataset.fingerprint = fingerprint_;
    return dataset;
  }

  Value data_;
  DataNeeds needs_;
  LabelledTable train_;
  Schema schema_;
  std::optional<LabelledTable> validation_;
  std::optional<LabelledTable> test_;
  std::string fingerprint_;
};

}  // namespace

std::unique_ptr<DataSource> load_table(Value data, const DataNeeds& needs, const SchemaAdapter& adapt) {
  return std::make_unique<LoadedTable>(std::move(data), needs, adapt);
}

}  // namespace lamina::tables
