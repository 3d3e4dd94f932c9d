#include <fmt/core.h>

#include <algorithm>

#include "table/files/open.h"
#include "table/text.h"
#include "table/workbook/reader.h"
#include "table/zip_archive.h"

namespace lamina::tables {
namespace {

bool is_array(const std::string& member) { return member.ends_with(".npy"); }

std::string short_name(const std::string& member) {
  return is_array(member) ? member.substr(0, member.size() - 4) : member;
}

[[noreturn]] void ask_for_member(const FileBytes& file, const std::string& cause, std::vector<std::string> members) {
  std::ranges::transform(members, members.begin(), short_name);
  throw InputError({file.name()}, fmt::format("{} Name one of its members, as in '{}:{}'. They are {}.", cause,
                                              file.name(), members.front(), some_of(members, 20)));
}

/// The arrays side by side. A column is named `y`, or `x[3]` where its array has several.
Table join_arrays(const FileBytes& file, const ZipArchive& archive, const std::vector<std::string>& members) {
  Table table{.file = file.name(), .has_header = true, .is_array = true};
  for (const std::string& member : members) {
    const Table array = read_table(archive.extract(member), {.format = "npy"});
    if (&member != members.data() && array.rows != table.rows) {
      ask_for_member(file, "Its arrays differ in their number of rows, so they make no single table.", members);
    }
    table.rows = array.rows;
    for (Column column : array.columns) {
      column.name = short_name(member) + (array.columns.size() == 1 ? "" : "[" + column.name + "]");
      table.columns.push_back(std::move(column));
    }
    check_size(table.file, static_cast<double>(table.rows), static_cast<double>(table.columns.size()), 1);
  }
  return table;
}

}  // namespace

Table read_zip(const FileBytes& file, const ReadOptions& options) {
  const ZipArchive archive(file);
  const std::vector<std::string> members = archive.members();
  if (members.empty()) throw InputError({file.name()}, "The archive is empty.");
  const auto has = [&](const char* member) { return std::ranges::count(members, member) > 0; };
  if (has("content.xml")) throw InputError({file.name()}, "This is an OpenDocument workbook. Save it as .xlsx or CSV.");
  if (has("xl/workbook.bin")) throw InputError({file.name()}, "This is a binary workbook. Save it as .xlsx or CSV.");
  if (has("[Content_Types].xml")) return read_workbook(file, archive, options);
  if (!file.member().empty()) {
    for (const std::string& member : members) {
      if (member == file.member() || short_name(member) == file.member()) {
        return read_table(archive.extract(member), options);
      }
    }
    ask_for_member(file, fmt::format("It has no member {}.", in_quotes(file.member())), members);
  }
  if (members.size() == 1) return read_table(archive.extract(members.front()), options);
  if (!std::ranges::all_of(members, is_array)) ask_for_member(file, "It holds several files.", members);
  return join_arrays(file, archive, members);
}

}  // namespace lamina::tables
