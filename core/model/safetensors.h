#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/value.h"

namespace lamina {

/// Gathers tensors for a file in the safetensors format. It only points to their values, which must outlive it.
class TensorWriter {
 public:
  void add(std::string name, std::vector<std::int64_t> shape, std::span<const double> values, bool as_double);
  void set_metadata(const std::string& key, const std::string& text) { metadata_.set(key, text); }

  /// A checksum covers every byte, so it suits only files that no other tool should edit.
  std::string bytes(bool with_checksum = false) const;
  /// Writes those bytes atomically.
  void save(const std::filesystem::path& path, bool with_checksum = false) const;

 private:
  struct Tensor {
    std::string name;
    std::vector<std::int64_t> shape;
    std::span<const double> values;
    bool as_double;
  };

  std::vector<Tensor> tensors_;
  Value metadata_ = Value::map();
};

/// A safetensors file in memory. Whatever is wrong with it is an InputError that names it.
class TensorFile {
 public:
  struct Tensor {
    std::string name;
    std::string type;
    std::vector<std::int64_t> shape;
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  explicit TensorFile(const std::filesystem::path& path, const Location& named_at = {});
  TensorFile(Location place, std::string bytes);

  const Location& place() const { return place_; }
  const std::vector<Tensor>& tensors() const { return tensors_; }
  const Tensor* find(const std::string& name) const;
  std::vector<double> values(const Tensor& tensor) const;
  /// The values of a tensor that must be there, with this shape.
  std::vector<double> values(const std::string& name, const std::vector<std::int64_t>& shape) const;

  const Value& metadata() const { return metadata_; }
  /// A metadata entry that holds JSON.
  Value json(const std::string& key) const { return parse_json(metadata_.at(key).text(), place_.file); }

  /// Refuses a file whose `format` is not `format`, or whose `format_version` is above `newest`.
  void require_format(const std::string& format, int newest) const;
  void require_checksum() const;

 private:
  void read_header();
  Tensor read_entry(const Value::Entry& entry, std::size_t data_start) const;
  [[noreturn]] void refuse(const std::string& cause) const { throw InputError(place_, cause); }

  Location place_;
  std::string bytes_;
  std::vector<Tensor> tensors_;
  /// The place of each name among `tensors_`.
  std::map<std::string, std::size_t> places_;
  Value metadata_ = Value::map();
};

/// "[128, 64]".
std::string shape_text(std::span<const std::int64_t> shape);

}  // namespace lamina
