// Data files, from their bytes to the samples of a model.

#include "config/yaml.h"
#include "data/metrics.h"
#include "data/prediction.h"
#include "data/read/readers.h"
#include "harness.h"

namespace lamina::fuzz {
namespace {

/// A table's last byte is not part of it, but picks one of these `data` sections.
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

}  // namespace

void try_table(std::string_view bytes) {
  if (bytes.empty()) return;
  const auto choice = static_cast<unsigned char>(bytes.back());
  bytes.remove_suffix(1);
  // A file is mapped, where the sanitizer would miss a read just past its end.
  accepts([&] { tables::read_table({"table", {bytes.begin(), bytes.end()}}, {}); });

  Value data = readings().items()[choice % readings().items().size()];
  const std::string path = put("table", bytes);
  data.set("train", data.find("target") != nullptr ? Value(path) : Value::map({{"inputs", path}, {"targets", path}}));
  const bool other_needs = choice >= 128;
  const Dataset dataset = load_data(data, {.category_indices = other_needs, .fp64 = other_needs});
  describe(dataset);
  baseline_metrics(dataset.train, dataset.preprocessing);

  const Preprocessing preprocessing = stored_and_read(dataset.preprocessing);
  const int lags = preprocessing.window ? preprocessing.window->lags : 0;
  InputFile({.files = data.at("train"), .keep = {"0"}, .lags = lags}, preprocessing).encode(preprocessing, false);
}

void try_pfile(std::string_view bytes) {
  // The first zero stands for all that pad the header, which would otherwise soak up most changes.
  std::string content(bytes);
  constexpr std::size_t header_bytes = 32'768;
  if (const std::size_t end = content.find('\0'); end < header_bytes) content.insert(end, header_bytes - end - 1, '\0');
  const std::string path = put("features.pfile", content);
  const Value files = Value::map({{"noisy", path}, {"clean", path}});
  const Dataset dataset = load_data(Value::map({{"train", files}, {"audio", Value::map({{"context", 1}})}}), {});
  describe(dataset);
  stored_and_read(dataset.preprocessing);
}

}  // namespace lamina::fuzz
