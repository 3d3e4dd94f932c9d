// One table from a caller's memory, from a file and streamed must give one model.

#include <fmt/core.h>

#include <deque>
#include <random>

#include "config/yaml.h"
#include "data/load.h"
#include "learner/training.h"
#include "prepare/part_store.h"
#include "prepare/prediction.h"
#include "prepare/raw_row_encoder.h"
#include "scratch.h"
#include "table/cells.h"
#include "table/memory/memory.h"

namespace lamina {
namespace {

constexpr std::int64_t rows = 240;

/// Columns of every type, with gaps and an id, held as Arrow holds them.
class Frame {
 public:
  Frame() {
    std::mt19937 random(3);
    for (int row = 0; row < rows; ++row) {
      ids.push_back(row + 1);
      sizes.push_back(std::normal_distribution<>()(random));
      days.push_back(19'000 + static_cast<int>(random() % 900));
      towns.push_back(std::array{"Oslo", "Łódź", "Rome, Italy"}[random() % 3]);
      town_bytes += towns.back();
      town_ends.push_back(static_cast<std::int32_t>(town_bytes.size()));
      if (random() % 2 == 0) members[row / 8] |= 1 << row % 8;
      if (row % 17 != 0) has_size[row / 8] |= 1 << row % 8;
      prices.push_back(3 * sizes.back() + std::normal_distribution<>()(random));
    }
  }

  bool is_member(int row) const { return (members[row / 8] >> row % 8 & 1) != 0; }

  std::string csv() const {
    std::string text = "id,size,day,town,member,price\n";
    for (int row = 0; row < rows; ++row) {
      text += fmt::format("{},{},{},\"{}\",{},{}\n", ids[row], row % 17 == 0 ? "" : tables::number_text(sizes[row]),
                          tables::date_text(days[row]), towns[row], is_member(row), prices[row]);
    }
    return text;
  }

  /// The source points into this frame.
  std::shared_ptr<const tables::TableSource> source() {
    add("id", "l", {nullptr, ids.data()});
    add("size", "g", {has_size.data(), sizes.data()});
    add("day", "tdD", {nullptr, days.data()});
    add("town", "u", {nullptr, town_ends.data(), town_bytes.data()});
    add("member", "b", {nullptr, members.data()});
    add("price", "g", {nullptr, prices.data()});
    add("", "+s", {nullptr});
    schemas_.back().n_children = arrays_.back().n_children = 6;
    schemas_.back().children = schema_pointers_.data();
    arrays_.back().children = array_pointers_.data();
    return tables::arrow_source("frame", &schemas_.back(), &arrays_.back());
  }

  std::vector<std::int64_t> ids;
  std::vector<double> sizes, prices;
  std::vector<std::int32_t> days, town_ends = {0};
  std::vector<std::string> towns;
  std::string town_bytes;
  std::array<std::uint8_t, rows / 8> members = {}, has_size = {};

 private:
  void add(const char* name, const char* format, std::vector<const void*> buffers) {
    std::vector<const void*>& kept = buffers_.emplace_back(std::move(buffers));
    const auto release = [](auto* own) { own->release = nullptr; };
    schema_pointers_.push_back(
        &schemas_.emplace_back(ArrowSchema{format, name, nullptr, 0, 0, nullptr, nullptr, release, nullptr}));
    array_pointers_.push_back(&arrays_.emplace_back(
        ArrowArray{rows, -1, 0, std::ssize(kept), 0, kept.data(), nullptr, nullptr, release, nullptr}));
  }

  std::deque<std::vector<const void*>> buffers_;
  std::deque<ArrowSchema> schemas_;
  std::deque<ArrowArray> arrays_;
  std::vector<ArrowSchema*> schema_pointers_;
  std::vector<ArrowArray*> array_pointers_;
};

Part in_memory(const Part& part) { return store_of(part) != nullptr ? store_of(part)->read({0, part.count()}) : part; }

const std::vector<double>& inputs_of(const Part& part) {
  return std::get<std::vector<double>>(*part.samples->inputs.front().numbers);
}

/// A streamed table sums its rows in another order, so its numbers may differ in their last bits.
void expect_close(const Value& ours, const Value& theirs) {
  if (ours.is_number() && theirs.is_number()) {
    EXPECT_NEAR(ours.number(), theirs.number(), 1e-12 * std::max(1.0, std::abs(theirs.number())));
  } else if (ours.is_map()) {
    ASSERT_EQ(ours.entries().size(), theirs.entries().size());
    for (const Value::Entry& entry : ours.entries()) expect_close(entry.value, theirs.at(entry.key));
  } else if (ours.is_list()) {
    ASSERT_EQ(ours.items().size(), theirs.items().size());
    for (std::size_t i = 0; i < ours.items().size(); ++i) expect_close(ours.items()[i], theirs.items()[i]);
  } else {
    EXPECT_EQ(to_json(ours), to_json(theirs));
  }
}

class Sources : public ScratchTest {
 protected:
  Sources() { setenv("LAMINA_CACHE", std::filesystem::path(file).parent_path().c_str(), 1); }
  ~Sources() override { unsetenv("LAMINA_CACHE"); }

  static Value section(const std::string& train, const std::string& keys) {
    return parse_yaml(fmt::format("{{train: '{}', test: 0.2, {}}}", train, keys), "config");
  }

  Dataset load(const std::string& train, const std::string& keys) const {
    return load_data(section(train, keys), {.fp64 = true, .tables = tables});
  }

  Weights weights_from(const std::string& table, const std::string& keys) const {
    Value config = parse_yaml(
        "{model: [{type: Linear, units: 8}, Tanh, Linear], train: {epochs: 3, batch_size: 32, precision: fp64}}", "c");
    config.set("data", section(table, keys));
    TrainingRequest request;
    request.setup.config = config;
    request.setup.tables = tables;
    request.setup.device.name = "cpu";
    return train(request).value().model.members.front().weights;
  }

  Frame frame;
  std::string file = write("frame.csv", frame.csv());
  tables::MemoryTables tables = {{"frame", frame.source()}};
};

TEST_F(Sources, GiveTheSameTypesSplitsAndPreprocessing) {
  for (const std::string keys :
       {"target: price", "target: town", "target: price, time: day", "target: member, group: id"}) {
    const Dataset expected = load(file, keys);
    for (const auto& [train, more] : {std::pair<std::string, std::string>{"memory:frame", ""},
                                      {"memory:frame", ", chunk_rows: 50"},
                                      {file, ", chunk_rows: 50"}}) {
      SCOPED_TRACE(train + " with " + keys + more);
      const Dataset data = load(train, keys + more);
      EXPECT_EQ(store_of(data.train) != nullptr, !more.empty());
      EXPECT_EQ(to_json(data.columns), to_json(expected.columns));
      expect_close(to_value(data.preprocessing), to_value(expected.preprocessing));
      for (const Part Dataset::*part : {&Dataset::train, &Dataset::validation, &Dataset::test}) {
        EXPECT_EQ(in_memory(data.*part).rows, (expected.*part).rows);
      }
    }
  }
}

TEST_F(Sources, ARunOfTheFirstReleaseKeepsTheColumnsThatItTrainedOn) {
  std::string text = "user_id,rounded,x,y\n";
  for (int row = 0; row < 60; ++row)
    text += fmt::format("{},{},{},{}.5\n", std::max(row, 1), row % 2 == 0 ? 0.3 : 0.1 + 0.2, row % 7, row % 5);
  const Value data = section(write("users.csv", text), "target: y");
  EXPECT_EQ(load_data(data, {.fp64 = true}).shape.inputs.size(), 1U);
  EXPECT_EQ(load_data(data, {.fp64 = true, .is_begun_by_1_0 = true}).shape.inputs.size(), 3U);
}

TEST_F(Sources, ArrowAndItsFileGiveTheSameWeightsBitForBit) {
  EXPECT_EQ(weights_from("memory:frame", "target: price"), weights_from(file, "target: price"));
  EXPECT_NE(weights_from("memory:frame", "target: price, split_seed: 1"), weights_from(file, "target: price"));
}

TEST_F(Sources, AStridedArrayAndItsFileGiveTheSameWeightsBitForBit) {
  std::vector<double> by_columns = frame.sizes;
  by_columns.insert(by_columns.end(), frame.prices.begin(), frame.prices.end());
  tables["array"] = tables::strided_source("array", {by_columns.data(), true, rows, 2, 8, 8 * rows, {"size", "price"}});
  std::string text = "size,price\n";
  for (int row = 0; row < rows; ++row) text += fmt::format("{},{}\n", frame.sizes[row], frame.prices[row]);
  EXPECT_EQ(weights_from("memory:array", "target: price"), weights_from(write("array.csv", text), "target: price"));
}

TEST_F(Sources, AFileATableInMemoryAndOneRawRowAreEncodedAlike) {
  const Preprocessing fitted = load(file, "target: price").preprocessing;
  const Part of_file = InputFile({.files = file}, fitted).encode(fitted, true);
  EXPECT_EQ(inputs_of(InputFile({.files = "memory:frame", .tables = tables}, fitted).encode(fitted, true)),
            inputs_of(of_file));
  const RawRowEncoder encoder(fitted);
  ASSERT_EQ(encoder.columns(), (std::vector<std::string>{"size", "day", "town", "member"}));
  std::vector<double> inputs(rows * encoder.width());
  for (int row = 0; row < rows; ++row) {
    const std::string day = tables::date_text(frame.days[row]);
    const RawCell cells[] = {{row % 17 == 0 ? NAN : frame.sizes[row]},
                             row % 2 == 0 ? RawCell{.text = day.c_str()} : RawCell{1.0 * frame.days[row]},
                             {.text = frame.towns[row].c_str()},
                             {.text = frame.is_member(row) ? "yes" : "False"}};
    encoder.encode(cells, &inputs[row * encoder.width()]);
  }
  EXPECT_EQ(inputs, inputs_of(of_file));
  const RawCell wrong[] = {{.text = "big"}, {}, {}, {}};
  EXPECT_TRUE(refuses([&] { encoder.encode(wrong, inputs.data()); }, {"'size'", "'big'", "not a number"}));
}

}  // namespace
}  // namespace lamina
