#include <gtest/gtest.h>

#include <functional>

#include "base/options.h"
#include "config/key_path.h"
#include "config/yaml.h"

namespace lamina {
namespace {

Value yaml(const std::string& text) { return parse_yaml(text, "test"); }
Value json(const std::string& text) { return parse_json(text, "test"); }

testing::AssertionResult refuses(const std::function<void()>& action, const std::string& part) {
  try {
    action();
  } catch (const InputError& error) {
    if (std::string(error.what()).find(part) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "The message is: " << error.what();
  }
  return testing::AssertionFailure() << "Nothing was refused.";
}

TEST(Yaml, TypesScalarsAsVersion12Does) {
  EXPECT_EQ(yaml("[1e-3, +2, .5, -7, '1', no, True, ~, 1960-01-01, 1.2.3, e, -x, !!str 3]"),
            json(R"([0.001, 2, 0.5, -7, "1", "no", true, null, "1960-01-01", "1.2.3", "e", "-x", "3"])"));
}

TEST(Yaml, OwnKeysWinOverMergedOnesAndEarlierMergesOverLater) {
  const Value merged = yaml("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}").at("c");
  EXPECT_EQ(merged, json(R"({"x": 3, "y": 1, "z": 2})"));
}

TEST(Yaml, TakesAQuotedMergeKeyForText) { EXPECT_EQ(yaml("'<<': {x: 1}"), json(R"({"<<": {"x": 1}})")); }

TEST(Yaml, ReadsEscapesAsUtf8) {
  EXPECT_EQ(yaml(R"("a\_b\N\u00e0\_\u2005")"), json(R"("a\u00a0b\u0085\u00e0\u00a0\u2005")"));
}

TEST(Yaml, RefusesWhatItWouldMisread) {
  EXPECT_TRUE(refuses([] { yaml("{a: 1, a: 2}"); }, "Duplicate key 'a'"));
  EXPECT_TRUE(refuses([] { yaml("a: 1\n---\na: 2"); }, "after the end"));
  EXPECT_TRUE(refuses([] { yaml("a: &a [*a]"); }, "inside the value"));
  EXPECT_TRUE(refuses([] { yaml("a: !!binary abcd"); }, "not supported"));
  EXPECT_TRUE(refuses([] { yaml("{<<: 3}"); }, "takes a map"));
  EXPECT_TRUE(refuses([] { yaml("{[1]: 3}"); }, "must be a name"));
  EXPECT_TRUE(refuses([] { yaml("a: [1, 2"); }, "not valid YAML"));
}

TEST(Yaml, LimitsNestingAndAliasExpansion) {
  EXPECT_NO_THROW(yaml(std::string(64, '[') + std::string(64, ']')));
  EXPECT_TRUE(refuses([] { yaml(std::string(65, '[') + std::string(65, ']')); }, "deeper than 64"));
  std::string deep = "a0: &a0 [x]\n", wide = deep;
  for (int i = 1; i < 80; ++i) {
    const std::string head = "a" + std::to_string(i) + ": &a" + std::to_string(i) + " ";
    const std::string alias = "*a" + std::to_string(i - 1);
    deep += head + "[" + alias + "]\n";
    wide += head + "[" + alias + ", " + alias + ", " + alias + "]\n";
  }
  EXPECT_TRUE(refuses([&] { yaml(deep); }, "deeper than 64"));
  EXPECT_TRUE(refuses([&] { yaml(wide); }, "more than 500000 values"));
}

TEST(Yaml, WhatIsWrittenReadsBack) {
  const Value value =
      json(R"({"texts": ["", "true", "No", "null", "1e3", "007", "a: b", "#x", " x", "q\"\\", "l\nb\t", "é", "-", "*a"],
    "numbers": [1e-5, 0.1, 1e300, -3, 2.0, 9007199254740993], "odd key: 1": {"empty": {}, "none": [], "null": null},
    "nested": [[1, [2]], {"layers": [{"a": 1}, {"b": [{"c": 2}]}]}]})");
  EXPECT_EQ(yaml(to_yaml(value)), value) << to_yaml(value);
  EXPECT_EQ(yaml(to_yaml_line(value)), value);
  EXPECT_EQ(json(to_json(value)), value);
}

TEST(Json, RefusesBrokenAndBottomlessText) {
  EXPECT_TRUE(refuses([] { json("{\"a\": }"); }, "not valid at byte 7"));
  EXPECT_TRUE(refuses([] { json(std::string(100000, '[')); }, "deeper than"));
}

TEST(KeyPath, AddressesByNameAndByPosition) {
  Value config = yaml("{model: [{name: block, layers: [Linear]}, Dropout], space: {a.b: {low: 1}}}");
  for (const char* setting :
       {"model.block.layers.0.units=4", "model.1.p=0.5", "model.0.x=[1]", "train.epochs=2", "space.a.b.low=3"}) {
    apply_setting(config, setting);
  }
  EXPECT_EQ(config, yaml("{model: [{name: block, layers: [{type: Linear, units: 4}], x: [1]}, {type: Dropout, p: 0.5}],"
                         " space: {a.b: {low: 3}}, train: {epochs: 2}}"));
}

TEST(KeyPath, RefusesAPathThatAddressesNothing) {
  Value config = yaml("{model: [{name: hidden}], seed: 1}");
  EXPECT_TRUE(refuses([&] { apply_setting(config, "model.hiden.units=1"); }, "Did you mean 'hidden'?"));
  EXPECT_TRUE(
      refuses([&] { apply_setting(config, "model.1.units=1"); }, "'set' model.1.units=1: 'model' has no item '1'"));
  EXPECT_TRUE(refuses([&] { apply_setting(config, "seed.x=1"); }, "has no key 'x'"));
  EXPECT_TRUE(refuses([&] { apply_setting(config, "seed.=1"); }, "empty part"));
  EXPECT_TRUE(refuses([&] { apply_setting(config, "seed"); }, "KEY=VALUE"));
}

TEST(KeyPath, DifferencesAreTheInnermost) {
  const auto found = differences(yaml("{m: [{name: h, u: 1}, {u: 2}], o: {type: A, x: 1}, same: 1}"),
                                 yaml("{m: [{name: h, u: 5}, {u: 6}], o: {type: B, y: 1}, same: 1.0, added: 1}"));
  std::vector<std::string> paths;
  for (const Difference& difference : found) paths.push_back(difference.path);
  EXPECT_EQ(join(paths), "m.h.u, m.1.u, o, added");
}

TEST(Options, SuggestOnlyNamesThatAreNear) {
  const std::vector<std::string> names = {"lr", "momentum", "weight_decay", "epochs"};
  EXPECT_EQ(suggestion("momentun", names), " Did you mean 'momentum'?");
  EXPECT_EQ(suggestion("WeightDecay", names), " Did you mean 'weight_decay'?");
  EXPECT_EQ(suggestion("rl", names), " Did you mean 'lr'?");
  EXPECT_EQ(suggestion("colour", names), "");
}

}  // namespace
}  // namespace lamina
