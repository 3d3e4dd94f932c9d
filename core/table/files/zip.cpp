#include <fmt/core.h>
#include <zip.h>

#include <algorithm>

#include "table/readers.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

class Archive {
 public:
  explicit Archive(const FileBytes& file) : name_(file.name()), packed_bytes_(file.view().size()) {
    zip_source_t* source = zip_source_buffer_create(file.view().data(), file.view().size(), 0, nullptr);
    zip_.reset(source == nullptr ? nullptr : zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (!zip_) {
      zip_source_free(source);
      throw InputError({name_}, "This zip archive is damaged or cut short.");
    }
  }

  /// Its files, without folders and the extra entries of macOS.
  std::vector<std::string> members() const {
    std::vector<std::string> names;
    for (zip_int64_t i = 0; i < zip_get_num_entries(zip_.get(), 0); ++i) {
      const char* entry = zip_get_name(zip_.get(), i, 0);
      const std::string name = entry == nullptr ? "/" : entry;
      if (!name.ends_with('/') && !name.starts_with("__MACOSX/")) names.push_back(name);
    }
    return names;
  }

  FileBytes extract(const std::string& member) const {
    const std::string path = name_ + ":" + member;
    zip_stat_t stat;
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> stream(zip_fopen(zip_.get(), member.c_str(), 0),
                                                                   zip_fclose);
    if (!stream || zip_stat(zip_.get(), member.c_str(), 0, &stat) != 0) {
      throw InputError({path}, fmt::format("It cannot be unpacked: {}.", zip_strerror(zip_.get())));
    }
    check_inflated_size(path, std::min(stat.comp_size, packed_bytes_), stat.size);
    // Memory grows with what arrives, not with what the archive declares.
    std::vector<std::uint8_t> content;
    std::uint8_t buffer[1 << 16];
    while (const zip_int64_t count = zip_fread(stream.get(), buffer, sizeof buffer)) {
      if (count < 0 || content.size() + count > stat.size) throw InputError({path}, "This member is damaged.");
      content.insert(content.end(), buffer, buffer + count);
    }
    FileBytes file(path, std::move(content));
    if (file.view().starts_with("PK\x03\x04")) throw InputError({path}, "It is an archive itself. Unpack it first.");
    return file;
  }

 private:
  std::string name_;
  zip_uint64_t packed_bytes_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
};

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
Table join_arrays(const FileBytes& file, const Archive& archive, const std::vector<std::string>& members) {
  Table table{.file = file.name(), .has_header = true};
  for (const std::string& member : members) {
    const Table array = read_npy(archive.extract(member));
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
  const Archive archive(file);
  const std::vector<std::string> members = archive.members();
  if (members.empty()) throw InputError({file.name()}, "The archive is empty.");
  if (std::ranges::count(members, "[Content_Types].xml") + std::ranges::count(members, "content.xml") > 0) {
    throw InputError({file.name()}, "This file is a spreadsheet workbook. Save its sheet as CSV.");
  }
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
