#include "data/dataset.h"

#include <fmt/core.h>
#include <libdeflate.h>

#include <algorithm>
#include <type_traits>

#include "data/audio/audio_source.h"
#include "data/data_options.h"
#include "data/describe.h"
#include "data/encode.h"
#include "data/files.h"
#include "data/fit.h"
#include "data/schema.h"
#include "data/series/windows.h"
#include "data/split.h"
#include "data/stream/table_stream.h"
#include "data/table_setup.h"

namespace lamina {
namespace tables {
namespace {

/// A table of which the rows with targets are used.
struct LabelledTable {
  Table table;
  Rows rows;
  /// Of a time series.
  series::Timeline timeline = {};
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

class TableSource : public DataSource {
 public:
  TableSource(Value data, const DataNeeds& needs) : data_(std::move(data)), needs_(needs) {
    check_table_keys(data_);
    if (!data_.at("window").is_null()) series::resolve_window(data_);
    const ReadOptions options = train_options(data_, needs.fp64);
    const auto files_of = [&](const char* key) { return names_files(data_.at(key)) ? data_.at(key) : Value(); };
    std::vector<TableFiles> files = open_files({data_.at("train"), files_of("validation"), files_of("test")});
    train_.table = read_files(std::move(files[0]), options);
    schema_ = apply_schema(train_.table, data_, needs);
    train_.rows = labelled_rows(train_.table, schema_.unfitted);
    check_time_column(schema_, data_);
    if (!data_.at("window").is_null()) series::add_window(schema_, train_.table, train_.rows, data_);
    order_in_time(train_);
    fill_in_choices(data_, train_.table, schema_, needs);
    fingerprint_ = fingerprint_of(train_.table, schema_);
    validation_ = read_held_out(std::move(files[1]));
    test_ = read_held_out(std::move(files[2]));
  }

  Dataset prepare() const override { return make(std::nullopt); }
  Dataset prepare_fold(int fold, int folds) const override { return make(Fold{fold, folds}); }

 private:
  void order_in_time(LabelledTable& file) const {
    if (!schema_.unfitted.window) return;
    file.timeline = series::make_timeline(file.table, file.rows, schema_.unfitted);
    file.rows = file.timeline.rows;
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
    Rows rows = labelled_rows(table, schema_.unfitted);
    LabelledTable file{std::move(table), std::move(rows)};
    order_in_time(file);
    return file;
  }

  Dataset make(std::optional<Fold> fold) const {
    Split split = split_rows(train_.table, schema_, train_.rows, data_, fold);
    Dataset dataset;
    dataset.preprocessing = fit_preprocessing(train_.table, schema_, split.train, data_, needs_);
    const Preprocessing& fitted = dataset.preprocessing;
    if (fitted.window) series::fit_window(dataset.preprocessing, train_.table, train_.timeline, split.train);
    const bool tell = !fold || fold->index == 0;
    conclude_fit(dataset.preprocessing, train_.table, schema_, data_, needs_, tell);
    std::optional<series::Windows> windows;
    if (fitted.window) windows.emplace(train_.table, train_.timeline, fitted, needs_.fp64);
    const auto encode = [&](Rows rows, const std::optional<LabelledTable>& file, const char* what) {
      if (!file && windows) return windows->labelled(rows, what);
      if (!file) return encode_rows(train_.table, std::move(rows), fitted, needs_.fp64);
      Novelties novelties;
      if (tell) novelties.add(file->table, file->rows, fitted);
      novelties.report();
      return windows ? series::Windows(file->table, file->timeline, fitted, needs_.fp64).labelled(file->rows, what)
                     : encode_rows(file->table, file->rows, fitted, needs_.fp64);
    };
    dataset.test = encode(std::move(split.test), test_, "test rows");
    dataset.validation = encode(std::move(split.validation), fold ? std::nullopt : validation_, "validation rows");
    dataset.train = encode(std::move(split.train), std::nullopt, "training rows");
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
}  // namespace tables

std::unique_ptr<DataSource> read_data(const Value& data, const DataNeeds& needs) {
  Value resolved = resolve_options(data, data_option_specs(), "data");
  const std::optional<tables::Streaming> streaming = tables::choose_streaming(resolved, needs.fp64);
  if (audio::is_audio(resolved)) return audio::read_audio(std::move(resolved), needs, streaming);
  if (streaming) return tables::stream_table(std::move(resolved), needs, *streaming);
  return std::make_unique<tables::TableSource>(std::move(resolved), needs);
}

Dataset load_data(const Value& data, const DataNeeds& needs) { return read_data(data, needs)->prepare(); }

}  // namespace lamina
