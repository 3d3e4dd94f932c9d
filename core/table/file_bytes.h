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

/// A file's content, inflated if it was gzipped. A plain file is mapped, so that it need never be resident at once.
/// Copies share the content.
class FileBytes {
 public:
  /// `path` may end in `:NAME`, for one member of an archive, or be `standard_input`. `named_at` is the place that
  /// names the file.
  FileBytes(const std::string& path, const Location& named_at);
  FileBytes(std::string name, std::vector<std::uint8_t> content);

  const std::string& name() const { return name_; }
  const std::string& member() const { return member_; }
  std::string_view view() const;

  /// Says that this part has been read for now, so that its pages may leave memory.
  void release(std::string_view part) const;

  /// The content from `offset` on, without a copy where that is possible.
  std::vector<std::uint8_t> take(std::size_t offset) &&;

 private:
  void inflate_if_gzipped();

  std::string name_;
  std::string member_;
  std::shared_ptr<char> mapping_;
  std::size_t mapped_size_ = 0;
  std::shared_ptr<std::vector<std::uint8_t>> owned_;
};

bool is_gzip(std::string_view start);

/// By a gzip file's last four bytes: the size of its last member, less any multiple of 4 GiB. If it is cut short,
/// anything.
std::size_t declared_gzip_size(std::string_view packed);

/// About what a gzip file inflates to, whatever its members and its size. Where its last bytes understate that and it
/// may be near `limit`, it is inflated until that is settled, but nothing of it is kept.
double estimate_gzip_size(const std::string& path, std::size_t declared, double limit);

/// Refuses content that would inflate past the limit.
void check_inflated_size(const std::string& file, std::uint64_t packed_bytes, std::uint64_t bytes);

}  // namespace lamina::tables
