#pragma once

#include <memory>
#include <string>
#include <vector>

#include "table/file_bytes.h"

struct zip;

namespace lamina::tables {

inline bool is_zip(std::string_view bytes) {
  return bytes.starts_with("PK\x03\x04") || bytes.starts_with("PK\x05\x06");
}

class ZipArchive {
 public:
  explicit ZipArchive(FileBytes file);

  /// Its files, without folders and the extra entries of macOS.
  std::vector<std::string> members() const;
  FileBytes extract(const std::string& member) const;

 private:
  FileBytes file_;
  BytePiece content_;
  std::shared_ptr<zip> zip_;
};

}  // namespace lamina::tables
