// Data files, from their bytes to the samples of a model.

#include <fmt/core.h>
#include <zip.h>

#include <charconv>

#include "base/checksum.h"
#include "base/sample_store.h"
#include "config/config.h"
#include "config/yaml.h"
#include "data/load.h"
#include "harness.h"
#include "prepare/prediction.h"
#include "prepare/scoring.h"
#include "series/series_kind.h"
#include "table/files/open.h"

namespace lamina::fuzz {
namespace {

/// A table's last byte is not part of it, but picks one of these `data` sections. Its two highest bits say whether
/// to stream the table too, and whether to ask for doubles and category indices.
const Value& readings() {
  static const Value sections = load_yaml(sample("readings.yaml"));
  return sections;
}

/// What Lamina fitted to a file, it must be able to store and to read back.
Preprocessing stored_and_read(const Preprocessing& fitted) {
  const std::string stored = to_json(to_value(fitted));
  Preprocessing read;
  require(accepts([&] { read = preprocessing_from_value(parse_json(stored, "stored")); }), "this reads: " + stored);
  require(to_json(to_value(read)) == stored, "this reads back the same: " + stored);
  return read;
}

Dataset load_streamed(Value data, const DataNeeds& needs) {
  data.set("chunk_rows", 8);
  const Dataset dataset = load_data(data, needs);
  for (const Part* part : {&dataset.train, &dataset.validation, &dataset.test}) {
    if (part->count() == 0) continue;
    const SampleStore& store = *part->samples->store;
    const RowRange all{0, part->count()};
    store.open()({&all, 1}, SampleBlock(store.form, all.count).buffers);
  }
  describe(dataset);
  return dataset;
}

/// What must not depend on whether a table is streamed.
std::string outline_of(const Dataset& dataset) {
  return fmt::format("{} and {} rows, {} inputs, the classes {}", dataset.train.count(), dataset.validation.count(),
                     dataset.shape.inputs.size(), to_json(to_value(dataset.preprocessing).at("classes")));
}

std::string last_line(std::size_t offset, std::string_view description) {
  return fmt::format("{:020} {:016x} lamina table 0002\n", offset, checksum(description));
}

}  // namespace

std::pair<std::string, std::string> split_cache(std::string_view bytes) {
  const std::size_t end = bytes.size() - std::min(bytes.size(), last_line(0, "").size());
  std::size_t offset = bytes.npos;
  std::from_chars(bytes.data() + end, bytes.data() + bytes.size(), offset);
  if (offset > end) throw InputError("This is no cache.");
  return {std::string(bytes.substr(0, offset)), std::string(bytes.substr(offset, end - offset))};
}

std::string join_cache(const std::string& matrices, const std::string& description) {
  return matrices + description + last_line(matrices.size(), description);
}

void try_table(std::string_view bytes) {
  if (bytes.empty()) return;
  const auto choice = static_cast<unsigned char>(bytes.back());
  bytes.remove_suffix(1);
  // Standard input and the members of an archive are read from memory, and not in pieces.
  accepts([&] { tables::read_table({"table", {bytes.begin(), bytes.end()}}, {}); });

  Value data = readings().items()[choice % 64 % readings().items().size()];
  const std::string path = put("table", bytes);
  data.set("train", data.find("target") != nullptr ? Value(path) : Value::map({{"inputs", path}, {"targets", path}}));
  const bool other_needs = choice >= 128;
  const DataNeeds needs{.category_indices = other_needs, .fp64 = other_needs};
  std::string streamed;
  if ((choice & 64) != 0) {
    // The last input's cache would pass for this one's, where the two have one size and one time.
    std::filesystem::remove_all(scratch() / "data");
    accepts([&] { streamed = outline_of(load_streamed(data, needs)); });
  }
  const Dataset dataset = load_data(data, needs);
  require(streamed.empty() || streamed == outline_of(dataset),
          "streamed, it has " + outline_of(dataset) + ": " + streamed);
  describe(dataset);
  baseline_metrics(dataset.train, dataset.preprocessing);

  const Preprocessing preprocessing = stored_and_read(dataset.preprocessing);
  const int lags = series::window_of(preprocessing) ? series::window_of(preprocessing)->lags : 0;
  InputFile({.files = data.at("train"), .keep = {"0"}, .lags = lags}, preprocessing).encode(preprocessing, false);
}

/// A changed archive would fail its checksums, so the input is the parts' XML, with a zero byte between them.
void try_workbook(std::string_view bytes) {
  const std::string path = scratch() / "workbook";
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const char* name :
       {"_rels/.rels", "_rels/book.rels", "book", "styles", "strings", "sheet", "[Content_Types].xml"}) {
    const std::string_view part = bytes.substr(0, bytes.find('\0'));
    bytes.remove_prefix(std::min(part.size() + 1, bytes.size()));
    zip_file_add(archive, name, zip_source_buffer(archive, part.data(), part.size(), 0), 0);
  }
  require(zip_close(archive) == 0, "the workbook was written");
  describe(load_data(Value::map({{"train", path}, {"target", -1}}), {}));
}

void try_pfile(std::string_view bytes) {
  // The first zero stands for all that pad the header, which would otherwise soak up most changes.
  std::string content(bytes);
  constexpr std::size_t header_bytes = 32'768;
  if (const std::size_t end = content.find('\0'); end < header_bytes) content.insert(end, header_bytes - end - 1, '\0');
  const std::string path = put("features.pfile", content);
  const Value files = Value::map({{"noisy", path}, {"clean", path}});
  const Value data = Value::map({{"train", files}, {"audio", Value::map({{"context", 1}})}});
  accepts([&] { load_streamed(data, {}); });
  const Dataset dataset = load_data(data, {});
  describe(dataset);
  stored_and_read(dataset.preprocessing);
}

/// The input stands in for the cache of the sample table.
void try_cache(std::string_view bytes) {
  static const Value data = check_config(load_yaml(sample("streamed.yaml"))).at("data");
  static const std::string name = [] {
    load_streamed(data, {});
    const std::filesystem::path file = std::filesystem::directory_iterator(scratch() / "data")->path();
    const std::string stem = file.filename();
    return "data/" + stem.substr(0, stem.find('.')) + ".table";
  }();
  std::string content(bytes);
  accepts([&] { content = std::apply(join_cache, split_cache(bytes)); });
  put(name, content);
  load_streamed(data, {});
}

}  // namespace lamina::fuzz
