#include "table/zip_archive.h"

#include <fmt/core.h>
#include <zip.h>

#include <algorithm>

namespace lamina::tables {

ZipArchive::ZipArchive(FileBytes file) : file_(std::move(file)), content_(file_.read()) {
  zip_source_t* source = zip_source_buffer_create(content_.bytes.data(), content_.bytes.size(), 0, nullptr);
  zip_t* opened = source == nullptr ? nullptr : zip_open_from_source(source, ZIP_RDONLY, nullptr);
  if (opened == nullptr) {
    zip_source_free(source);
    throw InputError({file_.name()}, "This zip archive is damaged or cut short.");
  }
  zip_.reset(opened, zip_discard);
}

std::vector<std::string> ZipArchive::members() const {
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(zip_.get(), 0); ++i) {
    const char* entry = zip_get_name(zip_.get(), i, 0);
    const std::string name = entry == nullptr ? "/" : entry;
    if (!name.ends_with('/') && !name.starts_with("__MACOSX/")) names.push_back(name);
  }
  return names;
}

FileBytes ZipArchive::extract(const std::string& member) const {
  const std::string path = file_.name() + ":" + member;
  zip_stat_t stat;
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> stream(zip_fopen(zip_.get(), member.c_str(), 0), zip_fclose);
  if (!stream || zip_stat(zip_.get(), member.c_str(), 0, &stat) != 0) {
    throw InputError({path}, fmt::format("It cannot be unpacked: {}.", zip_strerror(zip_.get())));
  }
  check_inflated_size(path, std::min<std::uint64_t>(stat.comp_size, file_.size()), stat.size);
  // Memory grows with what arrives, not with what the archive declares.
  std::vector<std::uint8_t> content;
  std::uint8_t buffer[1 << 16];
  while (const zip_int64_t count = zip_fread(stream.get(), buffer, sizeof buffer)) {
    if (count < 0 || content.size() + count > stat.size) throw InputError({path}, "This member is damaged.");
    content.insert(content.end(), buffer, buffer + count);
  }
  FileBytes file(path, std::move(content));
  if (file.read().bytes.starts_with("PK\x03\x04"))
    throw InputError({path}, "It is an archive itself. Unpack it first.");
  return file;
}

}  // namespace lamina::tables
