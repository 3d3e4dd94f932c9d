#include "table/files/shards.h"

#include <fmt/core.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>

#include "table/files/open.h"
#include "table/table.h"

namespace lamina::tables {
namespace {

namespace fs = std::filesystem;

bool is_pattern(const Value& path) {
  std::error_code absent;
  return is_file_name(path.text()) && path.text().find_first_of("*?[") != std::string::npos &&
         !fs::exists(path.text(), absent) && file_behind(path.text()) == path.text();
}

/// Folders that exist as they are written, such as the config's, are no part of the pattern.
std::string with_plain_folders(const std::string& pattern) {
  fs::path folder = fs::path(pattern).parent_path();
  for (std::error_code absent; folder.has_relative_path() && !fs::is_directory(folder, absent);)
    folder = folder.parent_path();
  std::string escaped;
  for (const char letter : folder.string()) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped + pattern.substr(folder.string().size());
}

}  // namespace

bool names_shards(const Value& named) { return named.is_list() || is_pattern(named); }

std::vector<Value> shard_paths(const Value& named) {
  std::vector<Value> paths;
  for (const Value& path : one_or_many(named)) {
    if (!is_pattern(path)) {
      paths.push_back(path);
      continue;
    }
    glob_t found{};
    glob(with_plain_folders(path.text()).c_str(), GLOB_NOSORT, nullptr, &found);
    std::vector<std::string> names(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    if (names.empty()) throw InputError(path.location, fmt::format("No file matches '{}'.", path.text()));
    // By bytes, since the locale must not decide the order of the rows.
    std::ranges::sort(names);
    for (const std::string& name : names) paths.emplace_back(name).location = path.location;
  }
  if (paths.empty()) throw InputError(named.location, "This names no file.");
  return paths;
}

}  // namespace lamina::tables
