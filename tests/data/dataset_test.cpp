#include "prepare/dataset.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "config/yaml.h"
#include "data/load.h"
#include "scratch.h"

namespace lamina {
namespace {

using namespace std::string_literals;
using Rows = std::vector<std::int64_t>;

std::string table_of(const std::string& header, int rows, const std::function<std::string(int)>& row) {
  std::string text = header + "\n";
  for (int i = 0; i < rows; ++i) text += row(i) + "\n";
  return text;
}

std::vector<double> inputs_of(const Part& part, std::int64_t sample) {
  const Segment& segment = part.samples->inputs.front();
  const auto* first = std::get<std::vector<double>>(*segment.numbers).data() + segment.start(sample);
  return {first, first + segment.width};
}

Rows range(std::int64_t from, std::int64_t to) {
  Rows rows;
  while (from < to) rows.push_back(from++);
  return rows;
}

class Data : public ScratchTest {
 protected:
  /// `keys` are those of a `data` section besides `train`. The target is `y`.
  std::unique_ptr<DataSource> open(const std::string& table, const std::string& keys) {
    Value data = parse_yaml("{" + keys + "}", "config");
    data.set("train", write("train.csv", table));
    if (data.find("target") == nullptr) data.set("target", "y");
    return read_data(data, needs);
  }

  Dataset load(const std::string& table, const std::string& keys = "validation: 0") {
    return open(table, keys)->prepare();
  }

  static std::string field(const Dataset& data, const char* key) {
    std::string text;
    for (const Value& column : data.columns.items()) text += (text.empty() ? "" : ",") + column.at(key).text();
    return text;
  }

  DataNeeds needs{.fp64 = true};
};

TEST_F(Data, InfersTypesAndLeavesOutWhatCannotHelp) {
  const Dataset data = load(table_of("row,code,note,same,x,flag,day,kind,y", 40, [](int i) {
    return fmt::format("{},A{},it was number {} today,7,{},{},2024-01-{:02},k{},{}", i + 1, i, i, i * 0.5,
                       i % 2 == 0 ? "Yes" : "no", i % 28 + 1, i % 3, i % 2);
  }));
  EXPECT_EQ(field(data, "type"), "number,category,category,number,number,boolean,date,category,category");
  EXPECT_EQ(field(data, "role"), "left out,left out,left out,left out,feature,feature,feature,feature,target");
  EXPECT_EQ(data.preprocessing.features[2].periods, std::vector{7.0});
  EXPECT_EQ(data.shape.inputs.size(), 1 + 1 + 3 + 3);
  EXPECT_EQ(to_value(preprocessing_from_value(parse_json(to_json(to_value(data.preprocessing)), "stored"))),
            to_value(data.preprocessing));
}

TEST_F(Data, ImputesAndFlagsMissingValues) {
  const std::string table = "x,c,y\n1,b,0.5\n-200,a,1.5\n3,?,2.5\n9,a,\n";
  const Dataset data = load(table, "validation: 0, missing: [-200]");
  EXPECT_EQ(data.train.rows, range(0, 3));
  EXPECT_EQ(inputs_of(data.train, 0), (std::vector<double>{-1, 0, 0, 1, 0}));
  EXPECT_EQ(inputs_of(data.train, 1), (std::vector<double>{0, 1, 1, 0, 0}));
  EXPECT_EQ(inputs_of(data.train, 2), (std::vector<double>{1, 0, 0, 0, 1}));
  EXPECT_EQ(data.train.truth, (std::vector{0.5, 1.5, 2.5}));

  needs.category_indices = true;
  const Dataset indexed = load(table, "validation: 0, features: c");
  EXPECT_EQ(indexed.shape.inputs.front().categories, 3);
  for (const auto& [row, index] : {std::pair{0, 2.0}, {1, 1.0}, {2, 0.0}}) {
    EXPECT_EQ(inputs_of(indexed.train, row), std::vector{index});
  }
}

TEST_F(Data, NeverTurnsNumbersWithAStrayWordIntoCategories) {
  const std::string table =
      table_of("x,y", 30, [](int i) { return fmt::format("{},{}", i == 4 ? "oops" : std::to_string(i % 5), i % 2); });
  EXPECT_TRUE(refuses([&] { load(table); }, {"train.csv:6", "'x'", "'oops'", "data.missing", "data.categorical"}));
  EXPECT_EQ(field(load(table, "missing: oops"), "type"), "number,category");
  EXPECT_EQ(field(load(table, "categorical: [x]"), "type"), "category,category");
  EXPECT_TRUE(refuses([&] { load(table, "target: x"); }, {"train.csv:6", "'oops'"}));
  EXPECT_TRUE(refuses([&] { load("x,y\n1,0\ninf,1\n"); }, {"train.csv:3", "inf"}));
}

TEST_F(Data, AsksForTheOrderOfAmbiguousDates) {
  const std::string table = "day,y\n01/01/1970,0\n01/02/1970,1\n";
  EXPECT_TRUE(refuses([&] { load(table); }, {"train.csv:3", "'day'", "data.date_order"}));
  EXPECT_EQ(load(table, "validation: 0, date_order: dmy").preprocessing.features[0].fill, 15.5);
  EXPECT_EQ(load(table, "validation: 0, date_order: mdy").preprocessing.features[0].fill, 0.5);
  EXPECT_EQ(load(table + "01/30/1970,1\n").preprocessing.reading.at("date_order").text(), "mdy");
}

TEST_F(Data, ChoosesTheTask) {
  const auto whole = [](int values) {
    return table_of("x,y", 60, [=](int i) { return fmt::format("{},{}", i * 0.5, i % values); });
  };
  EXPECT_EQ(load(whole(20)).shape.classes, 20);
  EXPECT_EQ(load(whole(21)).shape.targets, 1);
  EXPECT_EQ(load(whole(3), "task: regression").shape.targets, 1);
  EXPECT_EQ(load("x,y\n1,10\n2,9\n3,-1\n").preprocessing.classes, (std::vector{"-1"s, "9"s, "10"s}));
  EXPECT_EQ(load("x,y\n1,b\n2,B2\n3,a\n").preprocessing.classes, (std::vector{"B2"s, "a"s, "b"s}));
  EXPECT_EQ(load("x,y,z\n1,0,yes\n2,1,no\n3,1,no\n", "target: [y, z]").preprocessing.task, Task::multi_label);
  EXPECT_TRUE(refuses([&] { load("x,y\n1,a\n2,a\n"); }, {"classes", "has 1"}));
  EXPECT_TRUE(refuses([&] { load(table_of("x,y", 30, [](int i) { return fmt::format("1,id{}", i); })); },
                      {"30 different labels"}));
  EXPECT_EQ(load("Sale Price,y\n1,a b\n2,a\u00A0b\n3,c\n", "features: sale_price").shape.classes, 2);
  needs.target.implies_classes = true;
  EXPECT_EQ(load(whole(21)).shape.classes, 21);
  needs = {.target = {.implies_values = true}};
  EXPECT_EQ(load(whole(3)).shape.targets, 1);
  EXPECT_EQ(load("x,y\n1,a\n2,b\n").shape.classes, 2);
}

TEST_F(Data, ScalesAsTheNormalizerSays) {
  const auto scaled = [&](const std::string& normalizer, int row) {
    return inputs_of(load("x,y\n0,0\n1,1\n10,0\n", "validation: 0, normalize: " + normalizer).train, row)[0];
  };
  EXPECT_NEAR(scaled("Standard", 2), 1.4083737, 1e-7);
  EXPECT_DOUBLE_EQ(scaled("{type: MinMax, range: [0.1, 0.9]}", 1), 0.18);
  EXPECT_DOUBLE_EQ(scaled("{type: MinMax, bounds: [-10, 30]}", 2), 0.5);
  EXPECT_NEAR(scaled("Quantile", 2), 0.9674216, 1e-7);  // The normal quantile of 5/6
  EXPECT_EQ(scaled("{type: Scale, divide_by: 4}", 2), 2.5);
  EXPECT_EQ(scaled("None", 2), 10);
  EXPECT_EQ(inputs_of(load("x,y\n5,0\n5,1\n", "validation: 0, features: x, normalize: MinMax").train, 0)[0], 0);
}

TEST_F(Data, StratifiesAndFitsOnTrainingRowsOnly) {
  const std::string table = table_of("x,y", 200, [](int i) { return fmt::format("{},{}", i * i, i < 20 ? 1 : 0); });
  const Dataset data = load(table, "test: 0.2");
  EXPECT_EQ(data.preprocessing.class_counts, (Rows{126, 14}));
  EXPECT_EQ(std::ranges::count(data.test.samples->labels, 1), 4);
  double mean = 0;
  for (const std::int64_t row : data.train.rows) mean += static_cast<double>(row * row) / 140;
  EXPECT_NEAR(data.preprocessing.features[0].scaler.offset, mean, 1e-9);

  EXPECT_EQ(load(table, "test: 0.2, validation: 0.3").test.rows, data.test.rows);
  needs.seed = 1;
  EXPECT_NE(load(table, "test: 0.2").test.rows, data.test.rows);
  EXPECT_EQ(load(table, "test: 0.2, split_seed: 0").test.rows, data.test.rows);
}

TEST_F(Data, FoldsValidateOnEachRowOnce) {
  const auto source = open(table_of("x,y", 100, [](int i) { return fmt::format("{},{}", i * i, i % 2); }), "test: 0.1");
  Rows seen = source->prepare().test.rows;
  for (int fold = 0; fold < 4; ++fold) {
    const Dataset data = source->prepare_fold(fold, 4);
    EXPECT_EQ(data.train.count() + data.validation.count(), 90);
    EXPECT_NEAR(data.validation.count(), 22.5, 0.5);
    seen.insert(seen.end(), data.validation.rows.begin(), data.validation.rows.end());
  }
  std::ranges::sort(seen);
  EXPECT_EQ(seen, range(0, 100));
}

TEST_F(Data, KeepsGroupsTogether) {
  // As doubles these ids would all be one.
  const auto row = [](int i) { return fmt::format("{},9000000000000000{:03},{}", i * i, i % 20, i % 3); };
  const Dataset data = load(table_of("x,g,y", 100, row), "group: g, test: 0.2");
  std::size_t groups = 0;
  for (const Part* part : {&data.train, &data.validation, &data.test}) {
    std::set<std::int64_t> own;
    for (const std::int64_t i : part->rows) own.insert(i % 20);
    groups += own.size();
  }
  EXPECT_EQ(groups, 20);
  EXPECT_EQ(data.test.count(), 20);
  EXPECT_TRUE(refuses([&] { load("x,g,y\n1,a,0\n2,a,1\n", "group: g"); }, {"too few groups"}));
}

TEST_F(Data, HoldsOutTheLatestRows) {
  const auto row = [](int i) { return fmt::format("2024-03-{:02} 12:00,{},{}", 20 - i / 2, i * i, i * 0.5); };
  const std::string table = table_of("t,x,y", 40, row);
  const Dataset data = load(table, "time: t, test: 0.12");
  EXPECT_EQ(data.test.rows, range(0, 6));
  EXPECT_EQ(data.validation.rows, range(6, 10));
  const Dataset ranged = load(table, "time: t, test: {from: 2024-03-17, to: 2024-03-19}, validation: 0");
  EXPECT_EQ(ranged.test.rows, range(2, 8));
  EXPECT_EQ(ranged.train.rows, range(8, 40));
  const Dataset fold = open(table, "time: t")->prepare_fold(1, 3);
  EXPECT_EQ(fold.validation.rows, range(10, 20));
  EXPECT_EQ(fold.train.rows, range(20, 40));
}

TEST_F(Data, ReadsATestFileByNameAndNamesTheMendForItsLabels) {
  const std::string train = "x,c,y\n1,a,no\n3,b,yes\n";
  const std::string keys = "validation: 0, test: " + write("test.csv", "Y;extra;c;x\nyes.;1;new;4\n");
  EXPECT_TRUE(refuses([&] { load(train, keys); }, {"test.csv:2", "final '.'", R"(data.label_map: {"yes.":"yes"})"}));
  const Dataset data = load(train, keys + ", label_map: {yes.: 'yes'}");
  EXPECT_EQ(inputs_of(data.test, 0), (std::vector<double>{2, 0, 0}));
  EXPECT_EQ(data.test.samples->labels, std::vector{1});
}

TEST_F(Data, KeepsImagesAsBytes) {
  const Value pair = Value::map({{"inputs", write("x", "\0\0\x08\2\0\0\0\3\0\0\0\2\0\1\0\2\0\3"s)},
                                 {"targets", write("y", "\0\0\x08\1\0\0\0\3\7\5\7"s)}});
  const Dataset data = load_data(Value::map({{"train", pair}, {"validation", 0.3}, {"test", pair}}), needs);
  const auto& bytes = std::get<Bytes>(*data.test.samples->inputs.front().numbers);
  EXPECT_EQ(bytes.values, (std::vector<std::uint8_t>{0, 1, 0, 2, 0, 3}));
  EXPECT_EQ(bytes.divide_by, 255);
  EXPECT_EQ(data.test.samples->labels, (std::vector{1, 0, 1}));
  EXPECT_EQ(std::get<Bytes>(*data.validation.samples->inputs.front().numbers).values[1], data.validation.rows[0] + 1);
}

TEST_F(Data, ChecksColumnsAndWeights) {
  const std::string table = "price,w,y\n1,2,0\n2,0.5,1\n";
  EXPECT_EQ(load(table, "validation: 0, weight: w").train.samples->weights, (std::vector{2.0, 0.5}));
  EXPECT_TRUE(refuses([&] { load(table + "3,-1,1\n", "validation: 0, weight: w"); }, {"train.csv:4", "weight"}));
  EXPECT_TRUE(refuses([&] { load(table, "ignore: [prise]"); }, {"config", "Did you mean 'price'"}));
  EXPECT_TRUE(refuses([&] { load(table, "features: [price, y]"); }, {"already in data.target"}));
  EXPECT_TRUE(refuses([&] { load(table, "test: 0.9"); }, {"no rows to train on"}));
  EXPECT_TRUE(refuses([&] { load(table, "max_categories: 1000001"); }, {"at most"}));
}

TEST_F(Data, FingerprintFollowsTheValuesNotTheirSpelling) {
  const std::string fingerprint = load("x,y\n1.5,a\n2,b\n").fingerprint;
  EXPECT_EQ(load("x;y\r\n1,50;a\r\n2;b").fingerprint, fingerprint);
  EXPECT_NE(load("x,y\n1.5,a\n3,b\n").fingerprint, fingerprint);
  EXPECT_NE(load("x,y\n1.5,b\n2,a\n").fingerprint, fingerprint);
}

}  // namespace
}  // namespace lamina
