#include <fmt/core.h>

#include <cmath>
#include <random>

#include "reading.h"
#include "table/limits.h"

namespace lamina::tables {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& descr, const std::string& shape, const std::string& data = "") {
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}\n", descr, shape);
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(Csv, ReadsOneTableHoweverItWasSaved) {
  for (const std::string text : {
           "x,y,c\n1.5,2000,é\n-3,4,b\n5,6,b\n",
           "x,y,c\r\n1.5,2000,é\r-3,4,b\n5,6,b",
           "\xEF\xBB\xBFx\ty\tc\n1.5\t2000\te\u0301\n-3\t4\tb\n5\t6\tb\n",
           "x;y;c\n1,5;2.000;\xE9\n-3;4;b\n5;6;b\n",
           "  x   y  c\n 1.5 2e3  é \n-3\t4 b\n5 6 b\n",
           "# x y c\n1,5 2000 é\n-3,0 4 b\n5,0 6 b\n",
           "x\ty\tc\n1.5\t\t2000\té\n-3\t4\tb\n5\t6\tb\n",
           "x|y|c\n1.5|2000|é\n-3|4|b\n5|6|b\n",
           "\"x\", \"y\", \"c\"\n\"1.5\", \"2,000\", \"é\"\n(3), $4, b\n+5, 6, b\n",
           "Sales, by shop\n\nExported,2024-01-31\nx,y,c\n1.5,2000,é\n,,\n  \n-3,4,b\n5,6,b\n\n",
           "Sales,,,,\nx,y,c,,\n1.5,2000,é,,\n-3,4,b,,\n5,6,b,,\n,,,,\n",
           "x, y, c\n1.5, 2000, é,\n-3, 4, b,\n5, 6, b,\n",
           "x,y,c\n-,-,\n1.5,2000,é\n-3,4,b\n5,6,b\n",
           "Rows,3,\nx,y,c\n1.5,2000,é\n-3,4,b\n5,6,b\n",
           "x,y,c\n1.5,2000,é,\n-3,4,b,\n5,6,b,\n",
           "sep=;\nx;y;c\nkg;m;\n1.5;2000;é\n-3;4;b\n5;6;b\nTotal;2010;\n",
       }) {
    EXPECT_EQ(show(read(text)), "x=1.5|-3|5 y=2000|4|6 c=é|b|b") << text;
  }
}

TEST(Csv, TellsAHeaderFromData) {
  EXPECT_EQ(show(read("1,a\n2,b\n")), "0=1|2 1=a|b");
  EXPECT_EQ(show(read("1, a,\n2, b,\n")), "0=1|2 1=a|b");
  EXPECT_EQ(show(read("?,a\n2,b\n3,c\n")), "0=nan|2|3 1=a|b|c");
  EXPECT_EQ(show(read("a,x\nb,x\na,y\n")), "0=a|b|a 1=x|x|y");
  EXPECT_EQ(show(read("k,v\nb,x\na,x\n")), "k=b|a v=x|x");
  EXPECT_EQ(show(read("0,1,2,3\n5,5,5,5\n")), "0=5 1=5 2=5 3=5");
  EXPECT_EQ(show(read("city,2020\na,1\nb,2\n", {.known_names = {"City"}})), "city=a|b 2020=1|2");
  EXPECT_EQ(show(read("x,y\nr1,1,2\nr2,3,4\nr3,5,6\n")), "0=r1|r2|r3 x=1|3|5 y=2|4|6");
  EXPECT_EQ(show(read("x\n1\n\"\"\n3\n")), "x=1|nan|3");
  EXPECT_EQ(show(read("x,x\n1,2\n")), "x=1 x.1=2");
  EXPECT_EQ(show(read("x,y,z\n1,2,\n3,4,\n5,6,\n")), "x=1|3|5 y=2|4|6 z=nan|nan|nan");
  EXPECT_EQ(show(read("x,y,c,d,e\n1,,,,\n3,4,a,5,6\n5,6,b,7,8\n")), "x=1|3|5 y=nan|4|6 c=|a|b d=nan|5|7 e=nan|6|8");
  EXPECT_EQ(show(read("1,2,,,\n3,4,5,6,7\n5,6,7,8,9\n")), "0=1|3|5 1=2|4|6 2=nan|5|7 3=nan|6|8 4=nan|7|9");
}

TEST(Csv, ObeysEachOverride) {
  EXPECT_EQ(show(read("1,2\n3,4\n", {.header = true})), "1=3 2=4");
  EXPECT_EQ(show(read("a,b\n3,4\n", {.header = false})), "0=a|3 1=b|4");
  EXPECT_EQ(show(read("9,9\na:b\n3:4\n", {.delimiter = ':', .skip_rows = 1})), "a=3 b=4");
  EXPECT_EQ(show(read("a;b\n1,234;1\n", {.decimal = ','})), "a=1.234 b=1");
  EXPECT_EQ(show(read("a,b\n\xE4,1\n", {.encoding = "CP1251"})), "a=д b=1");
  EXPECT_EQ(show(read("5 10:30\n6 11:30\n", {.format = "csv"})), "0=5|6 1=10:30|11:30");
}

TEST(Csv, NamesThePlaceAndCauseOfAFault) {
  EXPECT_TRUE(refuses([] { read("a,b,c\n1,2,3\n4,5\n6,7,8\n"); }, {"f:3", "2 cells", "'c'"}));
  EXPECT_TRUE(refuses([] { read("a,b\n1,2\n\"x\ny\",2\n4,5,6\n"); }, {"f:5", "3 cells", "quotes"}));
  EXPECT_TRUE(refuses([] { read("1,2\n4,5,6\n6,7,8\n"); }, {"f:1", "2 cells"}));
  EXPECT_TRUE(refuses([] { read("a,b\n1,\"open\n2,x\n"); }, {"f:2", "column 1", "not closed"}));
  EXPECT_TRUE(refuses([] { read("a;b\n7;1\n1,234;2\n"); }, {"f:3", "'a'", "'1,234'", "data.decimal"}));
  EXPECT_TRUE(refuses([] { read("a,b\n"); }, {"no rows"}));
  EXPECT_TRUE(refuses([] { read("\x1f\x8b\x08 and no more"); }, {"gzip", "damaged"}));
  EXPECT_TRUE(refuses([] { read("\x80\x04\x95 anything"); }, {"pickle"}));
  EXPECT_TRUE(refuses(
      [] {
        read(
            "\xFF\xFE"
            "a\0\n\0\0\xD8"s);
      },
      {"f:2", "UTF-16"}));
}

TEST(Csv, ReadsNumbersExactlyAndWordsInPlaceAcrossBlocks) {
  std::mt19937_64 random(1);
  std::string numbers;
  std::string mixed;
  std::vector<double> expected;
  for (int row = 0; row < 60'000; ++row) {
    const double value = std::normal_distribution<>()(random) * std::pow(10, row % 9);
    const std::string text = row % 7 == 0 ? fmt::format("{:e}", value) : fmt::format("{:.{}f}", value, row % 19);
    expected.push_back(std::stod(text));
    numbers += fmt::format("{},{}\n", row, text);
    mixed += fmt::format("{},\"line\n{}\"\n", text, row % 1000);
  }
  const Table bare = read(numbers);
  const Table quoted = read(mixed);
  ASSERT_EQ(bare.rows, 60'000);
  ASSERT_EQ(quoted.rows, 60'000);
  for (int row = 0; row < bare.rows; ++row) {
    ASSERT_EQ(bare.columns[1].number(row), expected[row]) << row;
    ASSERT_EQ(quoted.columns[0].number(row), expected[row]) << row;
    ASSERT_EQ(cell(quoted, row, 1), fmt::format("line\n{}", row % 1000));
  }
  EXPECT_EQ(quoted.lines.back(), 119'999);
  EXPECT_EQ(cell(read(numbers + "1,late word\n2,3\n"), 60'000, 1), "late word");
}

TEST(Csv, KeepsDoublesInALargeTableWhereFloatsWouldBlur) {
  const Table table = read(repeat("1700000001,0.1,0.1,1,1,1,1,1,1,1,1\n", 200'000), {.exact_columns = {2}});
  EXPECT_EQ(table.columns[0].number(9), 1700000001);
  EXPECT_EQ(table.columns[1].number(9), 0.1F);
  EXPECT_EQ(table.columns[2].number(9), 0.1);
}

TEST(Cells, ParsesNumbersAndNothingElse) {
  EXPECT_EQ(parse_number("1'234'567.5", '.'), 1234567.5);
  EXPECT_EQ(parse_number("12,34,567", '.'), 1234567);
  EXPECT_EQ(parse_number("\u22121\u00A0234,5 €", ','), -1234.5);
  EXPECT_EQ(parse_number("12.5%", '.'), 0.125);
  EXPECT_EQ(parse_number("7-", '.'), -7);
  for (const char* text : {"1,23", "0,123", "1.2.3", "18-25", "--1", "5 kg", "0x10", "e5", "1e", "+", "$"}) {
    EXPECT_EQ(parse_number(text, '.'), std::nullopt) << text;
  }
}

TEST(Cells, ParsesDates) {
  constexpr double leap_day = 19782;  // 2024-02-29, by Python's datetime
  for (const char* text : {"2024-02-29", "2024/2/29", "29.02.2024", "2/29/24", "29 Feb 2024", "February 29, 2024",
                           "29-FEB-24", "2024-02-29T01:30:00+01:30", "2/29/2024 12:00 AM"}) {
    EXPECT_EQ(parse_date(text, false), leap_day) << text;
  }
  EXPECT_EQ(parse_date("29/02/2024 6:00:00.0 pm", true), leap_day + 0.75);
  for (const char* text : {"2023-02-29", "1.2.10", "10-20", "May", "12:30", "2024-02-29 x", "1 2 2024"}) {
    EXPECT_EQ(parse_date(text, true), std::nullopt) << text;
  }
}

TEST(Libsvm, FillsInZerosAndRefusesBrokenLines) {
  EXPECT_EQ(show(read("# note\n+1 qid:3 1:0.5 3:2 # more\n-1\n0 2:-1\r\n")), "label=1|-1|0 1=0.5|0|0 2=0|0|-1 3=2|0|0");
  EXPECT_EQ(show(read("0:1 1:2\n")), "label=nan 0=1 1=2");
  EXPECT_TRUE(refuses([] { read("1 1:1 2:1\n1 3:1 2:1\n"); }, {"f:2", "'2:1'", "rising"}));
}

TEST(Arrays, ReadsIdxAndRefusesWhatIsCutShort) {
  EXPECT_EQ(show(read("\0\0\x08\3\0\0\0\2\0\0\0\1\0\0\0\2\1\2\3\xFF"s)), "0=1|3 1=2|255");
  EXPECT_EQ(show(read("\0\0\x0B\1\0\0\0\2\1\0\xFF\xFE"s)), "0=256|-2");
  EXPECT_TRUE(refuses([] { read("\0\0\x08\1\0\0\0\3\1\2"s); }, {"3 bytes", "cut short"}));
  const std::string whole = npy("<i2", "(2,)", "\1\0\2\0"s);
  EXPECT_EQ(show(read(whole)), "0=1|2");
  for (std::size_t size = 6; size < whole.size(); ++size) {
    EXPECT_TRUE(refuses([&] { read(whole.substr(0, size)); }, {"cut short"})) << size;
  }
  EXPECT_TRUE(refuses([] { read(npy("|O", "(2,)")); }, {"pickled"}));
}

TEST(Limits, AreNamedWhenPassed) {
  EXPECT_EQ(read(repeat("1,", max_columns - 1) + "1\n").columns.size(), max_columns);
  EXPECT_TRUE(refuses([] { read(repeat("1,", max_columns) + "1\n"); }, {"f:1", "200000 columns"}));
  EXPECT_TRUE(refuses([] { read("a,b\n1," + std::string(max_cell_bytes + 1, 'x')); }, {"f:2", "1048576"}));
  EXPECT_TRUE(refuses([] { read("1 1:1 2000000000:1\n"); }, {"f:1", "limit"}));
  EXPECT_TRUE(refuses([] { read(npy("<f8", "(4294967296, 4294967296)")); }, {"declares"}));
  EXPECT_TRUE(refuses([] { read(npy("<f8", "(0, 4294967296)")); }, {"limit"}));
  EXPECT_TRUE(refuses([] { read("\x93NUMPY\2\0\xFF\xFF\xFF\x7F{}"s); }, {"limit is 65536"}));
}

/// The test files of other readers, where a folder of them stands beside the project.
class ForeignFiles : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(folder)) GTEST_SKIP() << folder << " is absent.";
  }

  static Value json(const std::string& path) { return parse_json(read_file(path), path); }

  static void expect_array(const std::string& path, const Value& expected) {
    const auto load = [&] { return read_table(FileBytes(path, Location{}), {}); };
    if (!expected.at("numeric").boolean()) {
      EXPECT_TRUE(refuses(load, {"The array holds"})) << path;
      return;
    }
    const Table table = load();
    const std::vector<Value>& values = expected.at("values_c_order").items();
    const std::size_t width = table.columns.size();
    ASSERT_EQ(table.rows * width, values.size()) << path;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::string wanted = values[i].is_text() ? values[i].text() : number_text(values[i].number());
      EXPECT_EQ(cell(table, static_cast<std::int64_t>(i / width), i % width), wanted) << path << " " << i;
    }
  }

  const std::string folder = "../shared/formats/";
};

TEST_F(ForeignFiles, ArraysReadAsNumpyReadsThem) {
  const Value files = json(folder + "npy/expected.json");
  ASSERT_FALSE(files.entries().empty());
  for (const Value::Entry& file : files.entries()) {
    const std::string path = folder + "npy/" + file.key;
    if (const Value* members = file.value.find("members")) {
      for (const Value::Entry& member : members->entries()) expect_array(path + ":" + member.key, member.value);
    } else {
      expect_array(path, file.value);
    }
  }
}

TEST_F(ForeignFiles, CsvSpectrumReadsAsItsJsonSays) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder + "csv-spectrum")) {
    if (entry.path().extension() != ".csv") continue;
    const Value rows = json(std::filesystem::path(entry.path()).replace_extension(".json"));
    ReadOptions options;
    for (const Value::Entry& column : rows.items().front().entries()) options.text_columns.emplace_back(column.key);
    const Table table = read(read_file(entry.path()), options);
    ASSERT_EQ(table.rows, std::ssize(rows.items())) << entry.path();
    for (std::int64_t row = 0; row < table.rows; ++row) {
      for (const Value::Entry& wanted : rows.items()[row].entries()) {
        EXPECT_EQ(cell(table, row, require_column(table, wanted.key)), wanted.value.text()) << entry.path();
      }
    }
    ++files;
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace lamina::tables
