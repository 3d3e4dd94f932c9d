#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/value.h"
#include "table/file_bytes.h"
#include "table/table.h"

namespace lamina::tables {

/// What 8-bit images are divided by, unless the user says otherwise.
inline constexpr double pixel_scale = 255;

/// The user's overrides of each guess, and what the caller knows or needs.
struct ReadOptions {
  std::string format = "auto";
  std::string encoding = {};
  /// A space stands for any run of spaces and tabs.
  std::optional<char> delimiter = {};
  std::optional<char> decimal = {};
  std::optional<bool> header = {};
  std::optional<std::int64_t> skip_rows = {};
  std::vector<std::string> missing = {};

  /// Names that a header would hold.
  std::vector<std::string> known_names = {};
  /// False where a table of nothing but words more likely has no header.
  bool expects_header = true;
  /// Columns to keep as they were written, even if they hold numbers.
  std::vector<Value> text_columns = {};
  /// A large text table holds floats, except in these columns and those that a float would blur.
  std::vector<Value> exact_columns = {};
  bool all_exact = false;

  bool takes_as(std::string_view wanted, bool looks_so) const {
    return format == wanted || (format == "auto" && looks_so);
  }
};

/// From a resolved `data` section.
ReadOptions read_options(const Value& data);

/// Reads any format that Lamina knows, by its content.
Table read_table(FileBytes file, const ReadOptions& options);

// The formats. Text ones take UTF-8 or Windows-1252, after any byte-order mark.
Table read_csv(const FileBytes& file, std::string_view text, const ReadOptions& options);
bool looks_like_libsvm(std::string_view text);
Table read_libsvm(const std::string& file, std::string_view text);
bool looks_like_idx(std::string_view bytes);
Table read_idx(FileBytes file);
inline bool looks_like_npy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }
Table read_npy(FileBytes file);
Table read_zip(const FileBytes& file, const ReadOptions& options);

}  // namespace lamina::tables
