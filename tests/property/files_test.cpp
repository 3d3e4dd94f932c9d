// Random content goes through each of Lamina's writers and comes back through its reader.

#include <bit>
#include <cmath>

#include "../data/scratch.h"
#include "config/yaml.h"
#include "dice.h"
#include "model/safetensors.h"
#include "table/csv/writer.h"
#include "table/files/open.h"

namespace lamina::test {
namespace {

/// Pieces that mean something to YAML, JSON or CSV.
std::string any_text(Dice& dice) {
  std::string text;
  for (int pieces = dice.between(0, 3); pieces > 0; --pieces) {
    text +=
        dice.pick({"a",  "b c", " ", "\t", "\n", "\r", "\"",   "'",    "\\",  ",", ";",    ":",  ": ",       "#",
                   " #", "-",   "?", "[",  "}",  "&x", "*x",   "!",    "|",   "%", "@",    "<<", "---",      "~",
                   "0",  "1e3", ".", "no", "é",  "漢", "null", "true", "=1+", "/", "\x7f", "😀",  "\xc2\x85", ".nan"});
  }
  return text;
}

template <class Number, class Bits> Number any_finite(Dice& dice) {
  const auto number = std::bit_cast<Number>(static_cast<Bits>(dice.bits()));
  using Limits = std::numeric_limits<Number>;
  if (std::isfinite(number) && !dice.one_in(3)) return number;
  return dice.pick<Number>({0, 1, -100000, 1e16F, 0.1F, Limits::max(), Limits::min(), Limits::denorm_min()});
}

double any_double(Dice& dice) { return any_finite<double, std::uint64_t>(dice); }
float any_float(Dice& dice) { return any_finite<float, std::uint32_t>(dice); }

Value any_tree(Dice& dice, int depth) {
  if (depth == 0 || dice.one_in(4)) {
    const std::int64_t whole = static_cast<std::int64_t>(dice.bits()) >> dice.between(0, 63);
    return dice.pick<Value>({Value(), dice.one_in(2), whole, any_double(dice), any_text(dice), any_text(dice)});
  }
  Value tree = dice.one_in(2) ? Value::list() : Value::map();
  for (int size = dice.between(0, 5); size > 0; --size) {
    const Value child = any_tree(dice, depth - 1);
    tree.is_list() ? tree.push_back(child) : void(tree.set(any_text(dice), child));
  }
  return tree;
}

using RoundTrip = ScratchTest;

TEST_F(RoundTrip, OfTreesThroughYamlAndJson) {
  for (int number = 0; number < case_count(200); ++number) {
    Dice dice(number);
    const Value tree = any_tree(dice, 4);
    SCOPED_TRACE(to_yaml(tree));
    // JSON's text tells 1 from 1.0, and shows the order of keys.
    EXPECT_EQ(to_json(parse_yaml(to_yaml(tree), "block")), to_json(tree));
    EXPECT_EQ(to_json(parse_yaml(to_yaml_line(tree), "line")), to_json(tree));
    EXPECT_TRUE(parse_json(to_json(tree, dice.pick({-1, 2})), "json") == tree);
  }
}

TEST_F(RoundTrip, OfTensorsAndMetadataThroughSafetensors) {
  for (int number = 0; number < case_count(30); ++number) {
    Dice dice(number);
    std::vector<std::vector<double>> values(dice.between(0, 5));
    std::vector<std::pair<std::string, std::vector<std::int64_t>>> tensors;
    TensorWriter writer;
    for (std::vector<double>& tensor : values) {
      const bool as_double = dice.one_in(2);
      const int rows = dice.between(0, 3), columns = dice.between(1, 5);
      while (std::ssize(tensor) < rows * columns) tensor.push_back(as_double ? any_double(dice) : any_float(dice));
      tensors.push_back({any_text(dice) + "." + std::to_string(tensors.size()), {rows, columns}});
      writer.add(tensors.back().first, tensors.back().second, tensor, as_double);
    }
    const std::string note = any_text(dice), path = write("tensors", "");
    writer.set_metadata("note", note);
    writer.save(path, true);

    const TensorFile file(path);
    EXPECT_NO_THROW(file.require_checksum());
    EXPECT_EQ(file.metadata().at("note").text(), note);
    ASSERT_EQ(file.tensors().size(), values.size());
    for (std::size_t t = 0; t < values.size(); ++t)
      EXPECT_EQ(file.values(tensors[t].first, tensors[t].second), values[t]);

    std::string altered = read_file(path);
    altered[dice.bits() % altered.size()] ^= static_cast<char>(1 << dice.between(0, 7));
    EXPECT_TRUE(refuses([&] { TensorFile(write("altered", altered)).require_checksum(); }, {"altered"}));
  }
}

TEST_F(RoundTrip, OfWordsAndNumbersThroughCsv) {
  for (int number = 0; number < case_count(100); ++number) {
    Dice dice(number);
    std::vector<std::pair<std::string, double>> rows(dice.between(1, 6));
    CsvWriter writer(true);
    writer.text("word");
    writer.text("number");
    writer.end_row();
    for (auto& [word, value] : rows) {
      // The reader drops the spaces around a cell, and knows only one kind of line end.
      word = "w" + any_text(dice) + "w";
      std::erase(word, '\r');
      writer.text(word);
      writer.number(value = any_double(dice));
      writer.end_row();
    }
    const std::string text = std::move(writer).finish();
    SCOPED_TRACE(text);
    const tables::Table table = tables::read_table({"table", {text.begin(), text.end()}}, {.all_exact = true});
    ASSERT_EQ(table.rows, std::ssize(rows));
    const tables::Words& words = *table.columns.at(0).words;
    for (std::int64_t row = 0; row < table.rows; ++row) {
      EXPECT_EQ(words.distinct[words.codes[row]], rows[row].first);
      EXPECT_EQ(table.columns.at(1).number(row), rows[row].second);
    }
  }
}

}  // namespace
}  // namespace lamina::test
