// What JSON, ARFF and LIBSVM allow and forbid. The files that other programs write are tested through the command line.

#include "reading.h"

namespace lamina::tables {
namespace {

TEST(Json, ReadsObjectsByTheirKeys) {
  const std::string first = R"({"x": 1.5, "c": "\u00e9 NaN", "in": {"a": true}})";
  const std::string second = R"({"c": null, "late": 12345678901234567890123, "x": NaN})";
  for (const std::string& text :
       {first + "\n" + second, "```jsonl\n// rows\n" + first + "\n# more\n" + second + "\n```",
        "\xEF\xBB\xBF" + first + "\r\n\r\n " + second + "\r\n", "[\n " + first + ",\n " + second + "\n]\n",
        "```json\n[" + first + ",\n" + second + "]\n```\n", "// rows\n[" + first + "," + second + "]"}) {
    EXPECT_EQ(show(read(text)), "x=1.5|nan c=é NaN| in.a=true| late=|12345678901234567890123") << text;
  }
}

TEST(Json, ReadsWhatPythonWritesAndRowsWithoutPlainCells) {
  EXPECT_EQ(show(read(R"({"x": Infinity, "y": -Infinity, "c": "Infinity"})")), "x=inf y=-inf c=Infinity");
  EXPECT_EQ(show(read("{}\r\n{\"x\": 1}\r\n")), "x=nan|1");
  EXPECT_EQ(show(read(R"({"in": {"a": 1}})", {.known_names = {"in.a"}})), "in.a=1");
}

TEST(Json, LeavesGapsWhereKeysAreAbsent) {
  EXPECT_EQ(show(read(R"([{"x": 1}, {"c": "a"}, {"x": 2, "c": "b"}, {"x": 3}, {}, {"c": 4}])")),
            "x=1|nan|2|3|nan|nan c=|a|b|||4");
  EXPECT_TRUE(refuses([] { require_usable(read(R"([{"v": 1}, {}, {"v": [1]}, {"v": 2}])"), 0); }, {"holds lists"}));
}

TEST(Json, NamesWhatItCannotUse) {
  EXPECT_TRUE(refuses([] { require_usable(read(R"({"x": 1, "v": [1, {"a": [2]}]})", {.known_names = {"x"}}), 1); },
                      {"'v' holds lists"}));
  EXPECT_TRUE(refuses([] { read("{\"x\": 1}\n{\"x\": 1,}\n"); }, {"f:2", "not valid JSON", "last comma"}));
  EXPECT_TRUE(refuses([] { read("{\"x\": 1},\n{\"x\": 1}\n"); }, {"f:1", "last comma"}));
  EXPECT_TRUE(refuses([] { read("# rows\n[{\"x\": 1},\n{\"x\": 1e999}]"); }, {"f:3", "overflow"}));
  EXPECT_TRUE(refuses([] { read("{\"c\": \"r\xE9ve\"}"); }, {"f:1", "ill-formed UTF-8"}));
  EXPECT_TRUE(refuses([] { read(R"({"count": 2, "data": [{"x": 1}, {"x": 2}]})"); }, {"orient='records'"}));
  EXPECT_TRUE(refuses([] { read("{\"x\": 1}\n{\"x\": "); }, {"f:2", "not complete"}));
  EXPECT_TRUE(refuses([] { read("{\"x\": 1}\n[1]\n"); }, {"f:2", "not a JSON object"}));
  EXPECT_TRUE(refuses([] { read(R"({"x": 1, "x": 2})"); }, {"f:1", "'x' twice"}));
  EXPECT_TRUE(refuses([] { read(R"({"x": {"0": 1, "1": 2}, "y": [3, 4]})"); }, {"orient='records'"}));
  EXPECT_TRUE(refuses([] { read(repeat("{\"a\":", 100'000)); }, {"limit of 32 levels"}));
  EXPECT_TRUE(refuses([] { read("{\"a\":" + repeat("[", 100'000)); }, {"limit of 32 levels"}));
}

const std::string arff_header = R"(% A comment
@RELATION 'a b'
@attribute "the size" REAL
@attribute kind{'it\'s', b}
@attribute n {0,1}
@attribute day date "dd/MM/yyyy"
@attribute note string
@data
)";

TEST(Arff, ReadsDenseAndSparseRows) {
  const Table table = read(arff_header + R"(1.5, 'it\'s', 1, 02/01/1970, 'a, b' % So far so good.
?,b,0,?,'?'

{0 -2, 2 1, 4 "x y"}
)");
  EXPECT_EQ(show(table), "the size=1.5|nan|-2 kind=it's|b|it's n=1|0|1 day=1|nan|0 note=a, b|?|x y");
  EXPECT_TRUE(table.columns[2].is_categorical && table.columns[3].holds_days);
  EXPECT_EQ(table.lines, (std::vector{9, 10, 12}));
}

TEST(Arff, ReadsDatesByTheirDeclaredFormat) {
  // 2 March 2011 is 15,035 days after the start of 1970.
  for (const auto& [format, date, days] : {std::tuple{"yy/MM/dd", "11/03/02", "15035"},
                                           {"yyyy-dd-MM", "2011-02-03", "15035"},
                                           {"MM.dd.yyyy", "03.02.2011", "15035"},
                                           {"yyyyMMdd'T'HHmm", "20110302T1800", "15035.75"},
                                           {"EEE, MMM d, yyyy h a", "Wed, Mar 2, 2011 6 PM", "15035.75"},
                                           {"yyyy", "1971", "365"},
                                           {"yyyy-MM-dd HH:mm:ss.SSSZ", "2011-03-02 07:00:00.000+0100", "15035.25"}}) {
    const std::string header = std::string("@relation r\n@attribute d date \"") + format + "\"\n@data\n";
    EXPECT_EQ(show(read(header + "'" + date + "'\n")), std::string("d=") + days) << format;
  }
}

TEST(Arff, NamesTheLineOfAFault) {
  EXPECT_TRUE(refuses([] { read(arff_header + "1,b\n"); }, {"f:9", "before column 'n'"}));
  EXPECT_TRUE(refuses([] { read(arff_header + "1,b,0,?,a,more\n"); }, {"f:9", "'more'"}));
  EXPECT_TRUE(refuses([] { read(arff_header + "1,b,0,?,a,{5}\n"); }, {"f:9", "data.weight"}));
  EXPECT_TRUE(refuses([] { read(arff_header + "1,'b,0,?,a\n"); }, {"f:9", "not closed"}));
  EXPECT_TRUE(refuses([] { read(arff_header + "{2 1, 0 1}\n"); }, {"f:9", "rising"}));
  EXPECT_TRUE(refuses([] { read("@relation r\n@attribute bag relational\n"); }, {"f:2", "'bag'", "'relational'"}));
}

TEST(Arff, CountsItsCellsBeforeItReadsAnyRow) {
  const std::string text = "@relation r\n" + repeat("@attribute a real\n", 50'000) + "@data\n% rows\n";
  EXPECT_TRUE(refuses([&] { read(text + repeat("broken\n", 10'001)); }, {"10001 rows", "limit of 500000000"}));
}

TEST(Libsvm, GivesEachOfSeveralLabelsAColumn) {
  EXPECT_EQ(show(read("1,10 1:1 2:2\n2 1:3\n 2:4\n")), "label_1=1|0|0 label_2=0|1|0 label_10=1|0|0 1=1|3|0 2=2|0|4");
  EXPECT_EQ(show(read("2 1:3 2:1\n", {.known_names = {"label_1", "label_2", "1"}})), "label_1=0 label_2=1 1=3 2=1");
}

TEST(Libsvm, KeepsABlankLineAsARowOfZerosOnlyWhereRowsHaveNoLabel) {
  const ReadOptions keep{.keeps_empty_rows = true};
  EXPECT_EQ(show(read("1:1 2:2\n\n2:3\n\n", keep)), "label=nan|nan|nan 1=1|0|0 2=2|0|3");
  EXPECT_EQ(show(read("5 1:1 2:2\n\n6 2:3\n", keep)), "label=5|6 1=1|0 2=2|3");
}

TEST(Libsvm, NamesIndicesThatFallInItsFirstRow) {
  EXPECT_TRUE(refuses([] { read("1 2:0.5 1:0.25\n"); }, {"f:1", "'1:0.25'", "rising"}));
  EXPECT_EQ(show(read("1 10:30 09:15\n2 11:30 08:15\n")), "0=1|2 1=10:30|11:30 2=09:15|08:15");
}

TEST(Libsvm, TakesIndicesUpToItsLimitWithoutColumnsForTheRest) {
  EXPECT_EQ(show(read("1 1:1 200000:2\n0 2000000:3\n")), "label=1|0 1=1|0 200000=2|0 2000000=0|3");
  EXPECT_TRUE(refuses([] { read("1 1:1 2000001:1\n"); }, {"f:1", "limit of 2000000"}));
}

}  // namespace
}  // namespace lamina::tables
