#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lamina::tables {

/// The path that stands for standard input.
inline constexpr std::string_view standard_input = "-";

/// The file that holds what a path names: an archive for one of its members, and /dev/stdin for standard input.
std::string file_behind(const std::string& path);

/// Some of a file's bytes, which stay valid for as long as `owner` lives.
struct BytePiece {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

class DiskFile;

/// A file's content, inflated if it was gzipped. A plain file stays on disk, and is copied a piece at a time. It is
/// never mapped, since a mapped file that is cut short ends the process with SIGBUS. Copies share the content.
class FileBytes {
 public:
  /// `path` may end in `:NAME`, for one member of an archive, or be `standard_input`. `named_at` is the place that
  /// names the file.
  FileBytes(const std::string& path, const Location& named_at);
  FileBytes(std::string name, std::vector<std::uint8_t> content);

  const std::string& name() const { return name_; }
  const std::string& member() const { return member_; }
  std::size_t size() const;

  /// Throws `DataLost` if the file has been written to since it was opened. So does each reading.
  void require_unchanged() const;

  /// Gives fewer than `count` bytes where the content ends first.
  BytePiece read(std::size_t offset = 0, std::size_t count = SIZE_MAX) const;
  /// Whole lines from `offset` on, of about `count` bytes, or one line if that is longer. They stop at `end`.
  BytePiece read_lines(std::size_t offset, std::size_t count, std::size_t end) const;

  /// The content from `offset` on, without a copy where that is possible.
  std::vector<std::uint8_t> take(std::size_t offset) &&;

 private:
  void inflate_if_gzipped();

  std::string name_;
  std::string member_;
  /// One of the two is set.
  std::shared_ptr<const DiskFile> disk_;
  std::shared_ptr<std::vector<std::uint8_t>> owned_;
};

bool is_gzip(std::string_view start);

/// The size in a gzip file's last four bytes, which is that of its last member modulo 4 GiB. In a file that is cut
/// short it means nothing.
std::size_t declared_gzip_size(std::string_view packed);

/// Estimates a gzip file's inflated size, which `declared` understates for several members or past 4 GiB. It inflates
/// only as much as it takes to tell on which side of `limit` the size lies, and keeps none of it.
double estimate_gzip_size(const std::string& path, std::size_t declared, double limit);

/// Refuses content that would inflate past the limit.
void check_inflated_size(const std::string& file, std::uint64_t packed_bytes, std::uint64_t bytes);

}  // namespace lamina::tables
