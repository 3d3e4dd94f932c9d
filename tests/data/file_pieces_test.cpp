// A file is read a piece at a time, and may change between two pieces.

#include "reading.h"
#include "table/file_stamp.h"

namespace lamina::tables {
namespace {

using namespace std::string_literals;

using FilePieces = ScratchTest;

TEST_F(FilePieces, AFileThatIsCutShortIsAnErrorInEveryFormat) {
  constexpr int rows = 3000;
  for (const std::string& content :
       {"x,y\n" + repeat("1,a\n", rows), repeat("{\"x\": 1}\n", rows), repeat("1 1:2 3:4\n", rows),
        "@relation r\n@attribute x real\n@data\n" + repeat("1.5\n", rows),
        "\0\0\x08\x01\0\0\x0B\xB8"s + repeat("a", rows), "\0\0\x0D\x01\0\0\x0B\xB8"s + repeat("abcd", rows)}) {
    const std::string path = write("table", content);
    EXPECT_EQ(open_path(path, {})->read().rows, rows);
    const std::unique_ptr<TableReader> reader = open_path(path, {});
    std::filesystem::resize_file(path, 0);
    EXPECT_THROW(reader->read(), DataLost) << content.substr(0, 20);
  }
}

TEST_F(FilePieces, TheRowsAreTheSameWhereverThePiecesEnd) {
  const std::string rows = "1,\"a\r\n\r\nb\"\r\n\r\n\r\n2,\"say \"\"x\"\"\"\r\nTotal,3\r\n,\r\n\r\n4,c\r\n";
  const std::string path = write("t.csv", "x,c\r\n" + repeat("5,d\r\n", 1000) + rows + "Total,9\r\n,\r\n");
  for (std::size_t bytes = 16; bytes < 16 * rows.size(); bytes += 16) {
    const std::unique_ptr<TableReader> reader = open_path(path, {});
    reader->read({.rows = 1000});
    std::string cells;
    while (!reader->is_done()) {
      const Table batch = reader->read({.bytes = bytes});
      for (std::int64_t row = 0; row < batch.rows; ++row)
        cells += std::to_string(batch.lines[row]) + ":" + cell(batch, row, 0) + "," + cell(batch, row, 1) + " ";
    }
    EXPECT_EQ(cells, "1002:1,a\n\nb 1007:2,say \"x\" 1008:Total,3 1011:4,c ") << bytes;
  }
}

TEST_F(FilePieces, LinesWithinQuotesAreNoRowsWhereverTheThreadsStart) {
  const std::string rows = "1,\"a\r\n7,b\r\n8,\"\"c\"\"\r\n9,\"\r\n2,d\r\n\r\nTotal,3\r\n" + repeat("4,e\r\n", 6);
  constexpr int repeats = 3000, rows_in_repeat = 9, lines_in_repeat = 13;
  const std::string path = write("t.csv", "x,c\r\n" + repeat(rows, repeats) + "5,f\r\n");
  const auto line_of = [](std::int64_t row) {
    const std::int64_t place = row % rows_in_repeat;
    return 2 + row / rows_in_repeat * lines_in_repeat + (place == 0 ? 0 : place == 1 ? 4 : place + 4);
  };
  for (const BatchLimit limit : {BatchLimit{.bytes = 5'000}, {.bytes = 33'333}, {1000, 20'000}, {.bytes = 200'000}}) {
    const std::unique_ptr<TableReader> reader = open_path(path, {});
    std::int64_t row = 0;
    while (!reader->is_done()) {
      const Table batch = reader->read(limit);
      ASSERT_LE(batch.rows, limit.rows);
      for (std::int64_t i = 0; i < batch.rows; ++i, ++row) {
        ASSERT_EQ(batch.lines[i], line_of(row)) << limit.bytes;
        ASSERT_EQ(cell(batch, i, 0) == "Total", row % rows_in_repeat == 2) << limit.bytes;
      }
    }
    EXPECT_EQ(row, repeats * rows_in_repeat + 1);
  }
}

TEST_F(FilePieces, TheEndsOfALargeFileShowItsLayout) {
  const std::string cell_of_lines = "\"" + repeat("some words, and more\n", 100) + "\"";
  const std::string table =
      "\xEF\xBB\xBF"
      "x,c,y\n" +
      repeat("1," + cell_of_lines + ",2\n", 1100) + repeat("3,a,4\n", 1'200'000);
  for (const std::string& end : {""s, "\nSource: us\n" + repeat(",,\n", 400'000)}) {
    const Table whole = open_path(write("t.csv", table + end), {})->read();
    EXPECT_EQ(whole.names(), (std::vector{"x"s, "c"s, "y"s}));
    EXPECT_EQ(whole.rows, 1'201'100);
    EXPECT_EQ(whole.lines.back(), 1 + 1100 * 101 + 1'200'000);
    EXPECT_EQ(whole.columns[1].words->distinct.size(), 2);
  }
  const std::string unclosed =
      write("t.csv", table.substr(0, table.size() - 6'000'000) + "5,\"a,6\n" + repeat("3,a,4\n", 500'000));
  EXPECT_TRUE(refuses([&] { open_path(unclosed, {})->read(); }, {"t.csv:311102", "not closed"}));
}

}  // namespace
}  // namespace lamina::tables
