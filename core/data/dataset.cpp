#include "data/dataset.h"

#include <fmt/core.h>
#include <libdeflate.h>

#include <algorithm>
#include <type_traits>

#include "base/log.h"
#include "data/audio/audio_source.h"
#include "data/data_options.h"
#include "data/describe.h"
#include "data/encode.h"
#include "data/files.h"
#include "data/fit.h"
#include "data/inherit.h"
#include "data/read/text.h"
#include "data/scaler.h"
#include "data/schema.h"
#include "data/series/windows.h"
#include "data/split.h"

namespace lamina {
namespace tables {
namespace {

constexpr int default_one_hot_categories = 128;
constexpr int default_embedded_categories = 100'000;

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

ReadOptions train_options(const Value& data, bool fp64) {
  ReadOptions options = read_options(data);
  options.all_exact = fp64;
  for (const OptionSpec& spec : data_option_specs()) {
    if (!spec.holds.starts_with("column")) continue;
    for (const Value& column : one_or_many(data.at(spec.name))) {
      if (!column.is_text() && column.kind() != Value::Kind::integer) {
        throw InputError(column.location, fmt::format("data.{} takes a column's name or its position from 0, not {}.",
                                                      spec.name, column.describe()));
      }
      if (column.is_text()) options.known_names.push_back(column.text());
      if (spec.name == "group") options.text_columns.push_back(column);
      if (spec.name != "features" && spec.name != "ignore") options.exact_columns.push_back(column);
    }
  }
  return options;
}

class TableSource : public DataSource {
 public:
  TableSource(Value data, const DataNeeds& needs) : data_(std::move(data)), needs_(needs) {
    check_held_out(data_);
    if (!data_.at("window").is_null()) series::resolve_window(data_);
    for (const char* key : {"normalize", "normalize_target"}) {
      if (!data_.at(key).is_null()) data_.set(key, resolve_normalizer(data_.at(key)));
    }
    const ReadOptions options = train_options(data_, needs.fp64);
    const auto files_of = [&](const char* key) { return names_files(data_.at(key)) ? data_.at(key) : Value(); };
    std::vector<TableFiles> files = open_files({data_.at("train"), files_of("validation"), files_of("test")});
    train_.table = read_files(std::move(files[0]), options);
    schema_ = apply_schema(train_.table, data_, needs);
    train_.rows = labelled_rows(train_.table, schema_.unfitted);
    if (schema_.time >= 0 && schema_.uses[schema_.time].type == ColumnType::category) {
      throw InputError(data_.at("time").location, "The column of data.time must hold dates or numbers.");
    }
    if (!data_.at("window").is_null()) series::add_window(schema_, train_.table, train_.rows, data_);
    order_in_time(train_);
    fill_in_choices();
    fingerprint_ = fingerprint_of(train_.table, schema_);
    validation_ = read_held_out(std::move(files[1]));
    test_ = read_held_out(std::move(files[2]));
  }

  Dataset prepare() const override { return make(std::nullopt); }
  Dataset prepare_fold(int fold, int folds) const override { return make(Fold{fold, folds}); }

 private:
  void fill_in(const char* key, Value choice) {
    if (data_.at(key).is_null()) data_.set(key, std::move(choice));
  }

  void order_in_time(LabelledTable& file) const {
    if (!schema_.unfitted.window) return;
    file.timeline = series::make_timeline(file.table, file.rows, schema_.unfitted);
    file.rows = file.timeline.rows;
  }

  /// So that a run's config.yaml leaves out the same columns, whatever a later release takes for an id.
  void pin_left_out_columns() {
    const std::span<const Value> given = one_or_many(data_.at("ignore"));
    Value ignored = Value::list({given.begin(), given.end()});
    for (int i = 0; i < std::ssize(schema_.uses); ++i) {
      if (schema_.uses[i].role != Role::left_out) continue;
      ignored.push_back(train_.table.has_header ? Value(train_.table.columns[i].name) : Value(i));
    }
    if (ignored.items().size() > given.size()) data_.set("ignore", std::move(ignored));
  }

  void fill_in_choices() {
    pin_left_out_columns();
    const Task task = schema_.unfitted.task;
    fill_in("split_seed", needs_.seed);
    fill_in("task", task == Task::regression ? "regression" : "classification");
    fill_in("max_categories", needs_.category_indices ? default_embedded_categories : default_one_hot_categories);
    const auto holds_bytes = [&](int column) { return train_.table.columns[column].holds_bytes(); };
    const bool images = train_.table.appended_targets > 0 && std::ranges::all_of(schema_.features, holds_bytes);
    fill_in("normalize",
            resolve_normalizer(images ? Value::map({{"type", "Scale"}, {"divide_by", pixel_scale}}) : "Standard"));
    const bool raw = task != Task::regression || needs_.raw_targets;
    fill_in("normalize_target", resolve_normalizer(raw ? "None" : "Standard"));
    if (const Value& given = data_.at("normalize_target"); raw && given.at("type").text() != "None") {
      throw InputError(given.location, fmt::format("data.normalize_target must be None, since {}.",
                                                   task == Task::regression ? "the loss needs the targets as they are"
                                                                            : "the targets are classes"));
    }
  }

  std::optional<LabelledTable> read_held_out(TableFiles files) {
    if (!files.inputs) return std::nullopt;
    std::vector<Feature> features;
    for (const int column : schema_.features) features.push_back({column, schema_.uses[column].type});
    Table table = align(read_later_files(std::move(files), read_options(data_), schema_.unfitted), schema_.unfitted,
                        features, true);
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
    if (needs_.inherited && inherit_preprocessing(dataset.preprocessing, *needs_.inherited, needs_.category_indices)) {
      if (tell) notice("The columns are preprocessed as they were for the model of train.init_from.");
    } else if (tell) {
      report_fit(fitted);
    }
    std::optional<series::Windows> windows;
    if (fitted.window) windows.emplace(train_.table, train_.timeline, fitted, needs_.fp64);
    const auto encode = [&](Rows rows, const std::optional<LabelledTable>& file, const char* what) {
      if (!file && windows) return windows->labelled(rows, what);
      if (!file) return encode_rows(train_.table, std::move(rows), fitted, needs_.fp64);
      if (tell) report_novelties(file->table, file->rows, fitted);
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

  void report_fit(const Preprocessing& fitted) const {
    std::vector<std::string> constant;
    auto feature = fitted.features.begin();
    for (const int column : schema_.features) {
      if (feature == fitted.features.end() || feature->column != column) {
        constant.push_back(fitted.columns[column]);
        continue;
      }
      const auto& words = train_.table.columns[column].words;
      const auto kept = std::ssize(feature++->categories);
      if (words && kept == data_.at("max_categories").integer() && kept < std::ssize(words->distinct)) {
        notice(fmt::format("Column {} keeps the {} most frequent of its {} categories. data.max_categories sets that.",
                           train_.table.label(column), kept, words->distinct.size()));
      }
    }
    if (!constant.empty()) notice(fmt::format("Left out as constant or empty: column {}.", some_of(constant, 10)));
    for (std::size_t i = 0; i < fitted.classes.size(); ++i) {
      if (fitted.class_counts[i] > 0) continue;
      warn(
          fmt::format("The class {} has no training row, so the model cannot learn it.", in_quotes(fitted.classes[i])));
      break;
    }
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
  if (audio::is_audio(resolved)) return audio::read_audio(std::move(resolved), needs);
  return std::make_unique<tables::TableSource>(std::move(resolved), needs);
}

Dataset load_data(const Value& data, const DataNeeds& needs) { return read_data(data, needs)->prepare(); }

}  // namespace lamina
