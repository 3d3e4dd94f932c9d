// Text files whose rows, headers or quotes could be taken for something else.

#include "reading.h"

namespace lamina::tables {
namespace {

TEST(Notes, UnderATableAreSkipped) {
  const std::string table = "x,c,y\n1,a,2\n3,b,4\n5,a,6\n7,b,8\n";
  for (const std::string notes :
       {"\nSource: statistics office\n", ",,\n,,\nData from: WDI,,\nUpdated: 01/28/2024,,\n", "(4 rows)\n",
        "* provisional\nAsk us, or see page 4\n\n", "\"Note: a, b\"", "\r\nExported,2024-01-31\r\n",
        "Total,,20\nSource: us, 2024\n", "End of report\n", "\"Source: us\nand \"\"them\"\"\",,\n",
        "Last updated,2024-01-31\n", "-----\nEnd of report\n"}) {
    EXPECT_EQ(show(read(table + notes)), "x=1|3|5|7 c=a|b|a|b y=2|4|6|8") << notes;
  }
  EXPECT_EQ(show(read("k,x\na,1\nb,2\nc,3\n,\nAll data in kg,\n")), "k=a|b|c x=1|2|3");
  EXPECT_EQ(show(read("x y\n1 2\n3 4\n5 6\n7 8\n# made by a script\n")), "x=1|3|5|7 y=2|4|6|8");
  EXPECT_EQ(read("x,y\n" + repeat("1,2\n", 5000) + "\nSource: us\n").rows, 5000);
}

TEST(Notes, AreNotRowsThatLookALittleLikeThem) {
  EXPECT_TRUE(refuses([] { read("c,x,y\na,1,2\nb,3,4\nc,5,6\nNew York,7\n"); }, {"f:5", "2 cells"}));
  EXPECT_TRUE(refuses([] { read("x,y,z\n1,2,3\n1,2,3\n1,2,3\n4\n"); }, {"f:5", "1 cell"}));
  EXPECT_EQ(read("k,x,y\na,1,2\nb,3,4\nc,5,6\nNew York,,\n").rows, 4);
  EXPECT_EQ(read("c,x\nA: one,1\nB: two,2\nC: three,3\nD: four,\n").rows, 4);
  EXPECT_EQ(read("x,k\n1,a\n2,b\n3,c\n4,\"first\nNote: second\"\n").rows, 4);
  EXPECT_EQ(read("x\n1\n2\n3\nfour\n").rows, 4);
  EXPECT_EQ(read("x,k\n1,a\n2,b\n3,c\n4,d\n5,12\"\n6,14\"\n").rows, 6);
  EXPECT_TRUE(refuses([] { read("x,y,z\n1,2,3\n1,2,3\n1,2,3\nnot known,4\n"); }, {"f:5", "2 cells"}));
}

TEST(Headers, MayNameYearsOrDates) {
  const std::string rows = "a,1.5,2,3\nb,4,5,6\nc,7,8,9\n";
  for (const std::string header :
       {"land,2019,2020,2021", "land,2020,2010,2005", "land,size,2000,2010", "land,2024-01-01,2024-02-01,2024-03-01",
        "Report\n\nland,1990,1991,1992", "land,2019.0,2020.0,2021.0", "land,201911,201912,202001",
        "land,20190131,20190228,20190331"}) {
    const Table table = read(header + "\n" + rows);
    EXPECT_EQ(table.columns[0].name, "land") << header;
    EXPECT_EQ(table.rows, 3) << header;
  }
  EXPECT_EQ(show(read("400,410,420\n1,5,2\n7,3,3\n", {.known_names = {"420"}})), "400=1|7 410=5|3 420=2|3");
  EXPECT_EQ(find_column(read("land,2019,2020,2021\n" + rows), 2021), 3);
  EXPECT_FALSE(read("a,1990,2005\nb,1980,1999\nc,2001,2002\nd,1970,2020\n").has_header);
}

TEST(Headers, MayHaveLevels) {
  EXPECT_EQ(show(read("Price,Close,Open\nTicker,A,A\nDate,,\n2024-01-02,1,2\n2024-01-03,3,4\n2024-01-04,5,6\n")),
            "Date=2024-01-02|2024-01-03|2024-01-04 Close=1|3|5 Open=2|4|6");
  const std::string rows = "a,1,2,3\nb,4,5,6\nc,7,8,9\n";
  for (const std::string top : {",x,x,y\n", ",x,,y\n"}) {
    EXPECT_EQ(show(read(top + ",min,max,min\ntown,,,\n" + rows)), "town=a|b|c x_min=1|4|7 x_max=2|5|8 y_min=3|6|9");
  }
}

TEST(Headers, MayHaveALevelOfYears) {
  const std::string rows = "a,1,2,3\nb,4,5,6\nc,7,8,9\n", cells = "=a|b|c x_2019=1|4|7 x_2020=2|5|8 y_2019=3|6|9";
  for (const std::string top : {",x,x,y\n", ",x,,y\n"}) {
    EXPECT_EQ(show(read(top + "year,2019,2020,2019\ntown,,,\n" + rows)), "town" + cells);
    EXPECT_EQ(show(read(top + ",2019,2020,2019\n" + rows)), "0" + cells);
  }
  EXPECT_EQ(show(read("x,x,y\n2019,2020,2019\n1,2,3\n4,5,6\n7,8,9\n")), "x_2019=1|4|7 x_2020=2|5|8 y_2019=3|6|9");
  EXPECT_EQ(read("k,x,y,z\nd,2019,2020,2019\n" + rows).rows, 4);
}

TEST(Headers, OneNameShortMeanRowNamesOnlyIfTheyCouldBe) {
  EXPECT_TRUE(refuses([] { read("a,b\n1.5,2,3\n2.5,4,5\n3.5,6,7\n"); }, {"f:1", "2 names for 3 columns", "'1.5'"}));
  EXPECT_TRUE(refuses([] { read("a,b\nx,2,3\ny,4,5\nx,6,7\n"); }, {"f:1", "line 4", "'x'"}));
  EXPECT_EQ(show(read("\"a\" \"b\"\n\"1\" 2 3\n\"1.1\" 4 5\n\"2\" 6 7\n")), "0=1|1.1|2 a=2|4|6 b=3|5|7");
}

TEST(Quotes, MayBeEscapedByABackslash) {
  for (const char mark : {',', ' ', '\t'}) {
    std::string text = R"("c"_"x"|"12\"~red"_1|"say~\"hi\""_2|"a\",~b"_3|"\""_4|)";
    for (const auto& [from, to] : {std::pair{'_', mark}, {'|', '\n'}, {'~', ' '}}) std::ranges::replace(text, from, to);
    EXPECT_EQ(show(read(text)), R"(c=12" red|say "hi"|a", b|" x=1|2|3|4)") << text;
  }
}

TEST(Quotes, AfterABackslashKeepTheirUsualMeaningWhereThatMakesACell) {
  EXPECT_EQ(show(read(R"(p,q,x
"C:\a\","C:\b\",1
"a\"", b","\""",2
)")),
            R"(p=C:\a\|a\", b q=C:\b\|\" x=1|2)");
}

TEST(Delimiters, SpacesWinOverOneStrayTab) {
  EXPECT_EQ(show(read("18.0   8   ?\t\"ford torino\"\n9.5   4   88.0\t\"fiat 128\"\n")),
            "0=18|9.5 1=8|4 2=nan|88 3=ford torino|fiat 128");
  EXPECT_EQ(show(read("1 2 red 3\t\"a b\"\n4 5 blue 6\t\"c d\"\n")), "0=1|4 1=2|5 2=red|blue 3=3|6 4=a b|c d");
  EXPECT_EQ(show(read("1 Jan 2020\t5\n2 Jan 2020\t6\n")), "0=1 Jan 2020|2 Jan 2020 1=5|6");
  EXPECT_EQ(show(read("Room 12\t5\nRoom 13\t6\nRoom 12\t7\n")), "0=Room 12|Room 13|Room 12 1=5|6|7");
}

TEST(EmptyRows, AreKeptOnRequestWhereverTheyStand) {
  const ReadOptions keep{.keeps_empty_rows = true};
  EXPECT_EQ(show(read("x,c\n,\n1,a\n\n\"\",\"\"\n2,b\n,\n", keep)), "x=nan|1|nan|2|nan c=|a||b|");
  EXPECT_EQ(show(read("x\ty\n1\t2\n\t\n3\t4\n", keep)), "x=1|nan|3 y=2|nan|4");
  EXPECT_EQ(show(read("x\n\n1\n\n2\n\n", keep)), "x=nan|1|nan|2");
  EXPECT_EQ(show(read("x\n\"\"\n1\n2\n", keep)), "x=nan|1|2");
  EXPECT_EQ(show(read("x,y\n-,-\n1,2\n3,4\n", keep)), "x=-|1|3 y=-|2|4");
  EXPECT_EQ(show(read("x y\n1 2\n  \n3 4\n", keep)), "x=1|3 y=2|4");
  const std::string text = "x\n" + repeat("1\n\n", 50) + "2\n";
  const auto reader = open_table(FileBytes("f", std::vector<std::uint8_t>(text.begin(), text.end())), keep);
  std::string cells;
  while (!reader->is_done()) cells += show(reader->read({.rows = 2}));
  EXPECT_EQ(cells, repeat("x=1|nan", 50) + "x=2");
}

TEST(Encodings, EachByteOfWindows1252IsWhatItWasInTheFirstRelease) {
  EXPECT_EQ(show(read("c,x\n\x80\x93\x9F\xFF,1\n\x81\x8D\x8F\x90\x9D\x85,2\né,3\n")),
            "c=€“Ÿÿ|\u0081\u008D\u008F\u0090\u009D…|é x=1|2|3");
}

TEST(OtherFormats, AreNamedWithAWayOut) {
  using namespace std::string_literals;
  EXPECT_TRUE(refuses([] { read("BZh51AY&SY\x01\x7F"); }, {"bzip2", "Unpack it"}));
  EXPECT_TRUE(refuses([] { read("SQLite format 3\0\x10"s); }, {"SQLite", "CSV or Parquet"}));
  EXPECT_TRUE(refuses([] { read("\xD0\xCF\x11\xE0\xA1"); }, {"Excel", ".xlsx"}));
  EXPECT_TRUE(refuses([] { read("r\x02\x01\0\x05\0"s + repeat("a", 999)); }, {"Stata"}));
  EXPECT_TRUE(refuses([] { read("{'x': 1, 'y': 2}\n{'x': 3, 'y': 4}\n"); }, {"Python", "json.dumps"}));
  EXPECT_TRUE(refuses([] { read("[\"x\", \"y\"]\n[1, 2]\n"); }, {"not a list of objects"}));
  EXPECT_TRUE(refuses([] { read("<table border=\"1\">\n<tr>\n"); }, {"HTML"}));
  EXPECT_EQ(show(read("ORC,PAR1\n1,2\n")), "ORC=1 PAR1=2");
}

}  // namespace
}  // namespace lamina::tables
