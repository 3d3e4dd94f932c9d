#include "prepare/data_options.h"

#include "table/files/open.h"
#include "table/limits.h"

namespace lamina {
namespace {

std::vector<OptionSpec> make_specs() {
  std::vector<OptionSpec> specs = {
      any_option(
          "train", "files",
          "The file or the shards to train on; or {inputs, targets}; or sound, {noisy, clean} or {clean, noise}"),
      any_option("target", "columns", "The column or columns to predict"),
      any_option("validation", "files", "A fraction of the train file's rows, a file, a pair, or times {from, to}",
                 0.1),
      any_option("test", "files", "As validation; none by default"),
      {"split_seed", OptionType::integer, {}, "Decides splits and folds; the top-level seed by default"},
      choice_option("task", {"classification", "regression", "reconstruction"},
                    "By default it follows from the target and the loss"),
      any_option("positive", "label",
                 "The class that f1, precision, recall and pr_auc are about; the second of two by default"),
      any_option("features", "columns", "The input columns; by default all that are of use"),
      any_option("ignore", "columns", "Columns to leave out"),
      any_option("categorical", "columns", "Columns that are categories, whatever they look like"),
      any_option("group", "columns",
                 "Rows that share this column's value stay together in a split, or form one series"),
      any_option("time", "columns", "The latest rows by this column are held out. A series may have it in several"),
      any_option("window", "window", "Forecasts a time series: {horizon, lags, season}"),
      any_option("future", "columns", "For a series, the inputs that are known ahead"),
      any_option("static", "columns", "For a series, the inputs that never change within it"),
      any_option("audio", "audio", "How sound becomes spectra, and how speech and noise are mixed"),
      any_option("weight", "column", "Each row's weight in the loss"),
      any_option("missing", "values", "Further spellings of a missing value"),
      any_option("label_map", "mapping", "Class labels to read as others: {written: meant}"),
      any_option(
          "normalize", "normalizer",
          "How numbers are scaled; Standard, Robust for an automatic model, or division by 255 for 8-bit images"),
      any_option("normalize_target", "normalizer", "How a regression's targets are scaled; Standard by default"),
      {"max_categories",
       OptionType::integer,
       {},
       "A column's most frequent categories to keep; 128 as one-hot inputs, 100,000 for an embedding",
       1,
       tables::max_categories},
      {"target_statistics",
       OptionType::boolean,
       {},
       "Adds each category's count and mean target, in columns of over 20 categories"},
      any_option("memory", "size", "The memory for the data, such as 2GB. Data that needs more is streamed"),
      {"chunk_rows",
       OptionType::integer,
       {},
       "Streams the data, shuffled in chunks of so many rows; 0 never streams",
       0},
      choice_option("format", {"auto", "csv", "libsvm", "idx", "npy"}, "The format of the files", "auto"),
      {"encoding", OptionType::text, {}, "The encoding of text files, by a name that iconv knows"},
      {"delimiter", OptionType::text, {}, "One character, or tab, or space for runs of spaces"},
      choice_option("decimal", {".", ","}, "The decimal mark"),
      {"header", OptionType::boolean, {}, "Whether the table starts with the names of its columns"},
      {"skip_rows", OptionType::integer, {}, "The lines above the table", 0},
      choice_option("date_order", {"dmy", "mdy"}, "Whether 01/02/2024 has its day or its month first"),
  };
  specs.front().required = true;
  return specs;
}

}  // namespace

std::span<const OptionSpec> data_option_specs() {
  static const std::vector<OptionSpec> specs = make_specs();
  return specs;
}

std::span<const ComponentSpec> normalizer_specs() {
  static const std::vector<ComponentSpec> specs = {
      {"Standard", "Subtracts the mean and divides by the standard deviation", {}},
      {"MinMax",
       "Maps the least and the greatest value to the ends of a range",
       {{"range", OptionType::real_list, Value::list({0.0, 1.0}), "Where the two ends go"},
        {"bounds", OptionType::real_list, {}, "Stand for the least and the greatest value"}}},
      {"Quantile", "Maps the quantiles to those of a standard normal distribution", {}},
      {"Scale",
       "Divides by a constant",
       {{.name = "divide_by", .help = "The constant", .min = 0, .excludes_min = true, .required = true}}},
      {"None", "Leaves the numbers as they are", {}},
      {"Robust", "Subtracts the median, divides by the spread of the middle half, and clips smoothly at 3", {}},
      {"Log",
       "Standardises the logarithms, after adding 1 if any value is 0. For skewed values that are not negative",
       {}},
  };
  return specs;
}

void for_each_data_path(Value& data, const std::function<void(Value& path)>& visit) {
  if (!data.is_map()) return;
  const auto visit_shards = [&](Value& named) {
    for (Value& path : named.is_list() ? std::span(named.items()) : std::span(&named, 1)) {
      if (path.is_text() && tables::is_file_name(path.text())) visit(path);
    }
  };
  for (const OptionSpec& spec : data_option_specs()) {
    Value* files = spec.holds == "files" ? data.find(spec.name) : nullptr;
    if (files == nullptr) continue;
    visit_shards(*files);
    if (!files->is_map()) continue;
    for (const char* key : {"inputs", "targets", "noisy", "clean", "noise"}) {
      if (Value* path = files->find(key)) visit_shards(*path);
    }
  }
}

}  // namespace lamina
