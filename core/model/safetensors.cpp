#include "model/safetensors.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/checksum.h"
#include "base/files.h"
#include "base/options.h"

namespace lamina {
namespace {

static_assert(std::endian::native == std::endian::little, "The format is little-endian.");

constexpr std::size_t length_bytes = sizeof(std::uint64_t);
constexpr std::size_t max_header_bytes = 100'000'000;  // The format's own limit.
constexpr std::size_t checksum_digits = 16;
// The checksum opens the header, so that it lies at a known offset.
constexpr std::string_view checksum_opening = R"({"__metadata__":{"checksum":")";
constexpr std::size_t checksum_offset = length_bytes + checksum_opening.size();

std::string checksum_of(std::string_view bytes) {
  return fmt::format("{:016x}", checksum(bytes.substr(checksum_offset + checksum_digits)));
}

template <class Stored> Stored load(const char* bytes) {
  Stored stored;
  std::memcpy(&stored, bytes, sizeof stored);
  return stored;
}

template <class Stored> double decode(const char* bytes) { return static_cast<double>(load<Stored>(bytes)); }

double decode_bfloat16(const char* bytes) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(load<std::uint16_t>(bytes)) << 16);
}

double decode_float16(const char* bytes) {
  const int bits = load<std::uint16_t>(bytes);
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  return (bits >> 15) != 0 ? -size : size;
}

struct ElementType {
  std::string_view name;
  std::size_t bytes;
  double (*decode)(const char*);
};

constexpr std::array<ElementType, 6> element_types = {{{"F32", 4, decode<float>},
                                                       {"F64", 8, decode<double>},
                                                       {"F16", 2, decode_float16},
                                                       {"BF16", 2, decode_bfloat16},
                                                       {"I64", 8, decode<std::int64_t>},
                                                       {"I32", 4, decode<std::int32_t>}}};

template <class Stored> void encode(std::span<const double> values, std::string& bytes) {
  const std::vector<Stored> stored(values.begin(), values.end());
  bytes.append(reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(Stored));
}

}  // namespace

void TensorWriter::add(std::string name, std::vector<std::int64_t> shape, std::span<const double> values,
                       bool as_double) {
  tensors_.push_back({std::move(name), std::move(shape), values, as_double});
}

std::string TensorWriter::bytes(bool with_checksum) const {
  // Doubles go first, so that every tensor is aligned to its type.
  std::vector<Tensor> tensors = tensors_;
  std::stable_partition(tensors.begin(), tensors.end(), [](const Tensor& tensor) { return tensor.as_double; });
  std::vector<Value::Entry> metadata = metadata_.entries();
  if (with_checksum) metadata.insert(metadata.begin(), {"checksum", std::string(checksum_digits, '0')});
  std::vector<Value::Entry> header = {{"__metadata__", Value::map(std::move(metadata))}};
  std::int64_t end = 0;
  for (const Tensor& tensor : tensors) {
    const std::int64_t begin = end;
    end += static_cast<std::int64_t>(tensor.values.size_bytes()) / (tensor.as_double ? 1 : 2);
    header.push_back({tensor.name, Value::map({{"dtype", tensor.as_double ? "F64" : "F32"},
                                               {"shape", value_list(tensor.shape)},
                                               {"data_offsets", Value::list({begin, end})}})});
  }
  std::string json = to_json(Value::map(std::move(header)));
  json.append((length_bytes - json.size() % length_bytes) % length_bytes, ' ');

  const std::uint64_t length = json.size();
  std::string bytes(reinterpret_cast<const char*>(&length), length_bytes);
  bytes.reserve(length_bytes + json.size() + end);
  bytes += json;
  for (const Tensor& tensor : tensors) (tensor.as_double ? encode<double> : encode<float>)(tensor.values, bytes);
  if (with_checksum) bytes.replace(checksum_offset, checksum_digits, checksum_of(bytes));
  return bytes;
}

void TensorWriter::save(const std::filesystem::path& path, bool with_checksum) const {
  write_file(path, bytes(with_checksum));
}

TensorFile::TensorFile(const std::filesystem::path& path, const Location& named_at)
    : TensorFile(Location{path.string()}, read_file(path, named_at)) {}

TensorFile::TensorFile(Location place, std::string bytes) : place_(std::move(place)), bytes_(std::move(bytes)) {
  metadata_.location = place_;
  read_header();
}

void TensorFile::read_header() {
  if (bytes_.starts_with("PK\3\4")) {
    refuse("This is a zip archive, as torch.save writes. Save the weights with safetensors.torch.save_file instead.");
  }
  if (bytes_.size() <= length_bytes) refuse("The file is too short for a safetensors file: it may be truncated.");
  const auto length = load<std::uint64_t>(bytes_.data());
  if (bytes_[length_bytes] != '{' || length > max_header_bytes)
    refuse("This is not a safetensors file, or it is damaged.");
  if (length > bytes_.size() - length_bytes) refuse("The file is truncated: it ends inside its header.");

  const Value header = parse_json(std::string_view(bytes_).substr(length_bytes, length), place_.file);
  for (const Value::Entry& entry : header.entries()) {
    if (entry.key != "__metadata__") {
      places_.emplace(entry.key, tensors_.size());
      tensors_.push_back(read_entry(entry, length_bytes + length));
    } else if (entry.value.is_map()) {
      metadata_ = entry.value;
    }
  }
}

TensorFile::Tensor TensorFile::read_entry(const Value::Entry& entry, std::size_t data_start) const {
  Tensor tensor{entry.key, entry.value.at("dtype").text(), {}};
  for (const Value& extent : entry.value.at("shape").items()) tensor.shape.push_back(extent.integer());
  const std::vector<Value>& offsets = entry.value.at("data_offsets").items();
  if (offsets.size() != 2 || offsets[0].integer() < 0 || offsets[0].integer() > offsets[1].integer()) {
    refuse(fmt::format("The file is damaged: the offsets of tensor '{}' make no range.", entry.key));
  }
  tensor.begin = data_start + offsets[0].integer();
  tensor.end = data_start + offsets[1].integer();
  if (tensor.end > bytes_.size()) {
    refuse(fmt::format("The file is truncated: it has {} bytes, and tensor '{}' ends at byte {}.", bytes_.size(),
                       entry.key, tensor.end));
  }
  return tensor;
}

const TensorFile::Tensor* TensorFile::find(const std::string& name) const {
  const auto found = places_.find(name);
  return found == places_.end() ? nullptr : &tensors_[found->second];
}

std::vector<double> TensorFile::values(const Tensor& tensor) const {
  const auto* const type = std::ranges::find(element_types, tensor.type, &ElementType::name);
  if (type == element_types.end()) {
    refuse(fmt::format("Tensor '{}' has the type {}, which Lamina does not read.", tensor.name, tensor.type));
  }
  auto declared_bytes = static_cast<double>(type->bytes);  // A double cannot overflow into a valid size.
  for (const std::int64_t extent : tensor.shape) declared_bytes *= extent < 0 ? NAN : static_cast<double>(extent);
  if (declared_bytes != static_cast<double>(tensor.end - tensor.begin)) {
    refuse(fmt::format("The file is damaged: tensor '{}' has {} bytes, which do not make the shape {}.", tensor.name,
                       tensor.end - tensor.begin, shape_text(tensor.shape)));
  }
  std::vector<double> values((tensor.end - tensor.begin) / type->bytes);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = type->decode(&bytes_[tensor.begin + i * type->bytes]);
  return values;
}

std::vector<double> TensorFile::values(const std::string& name, const std::vector<std::int64_t>& shape) const {
  const Tensor* tensor = find(name);
  if (tensor == nullptr) refuse(fmt::format("The file has no tensor '{}'.", name));
  if (tensor->shape != shape) {
    refuse(fmt::format("Tensor '{}' has the shape {}, but the model needs {}.", name, shape_text(tensor->shape),
                       shape_text(shape)));
  }
  return values(*tensor);
}

void TensorFile::require_format(const std::string& format, int newest) const {
  const Value* stated = metadata_.find("format");
  if (stated == nullptr || !(*stated == Value(format))) {
    const std::string other = stated != nullptr && stated->is_text() ? " It says '" + stated->text() + "'." : "";
    refuse(fmt::format("The file's metadata does not name the format '{}'.{}", format, other));
  }
  const std::string& text = metadata_.at("format_version").text();
  int version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  if (version < 1) refuse(fmt::format("The file is damaged: '{}' is no format version.", text));
  if (version > newest) {
    refuse(fmt::format("The file has format version {}, and this Lamina reads up to version {}. Use a newer Lamina.",
                       version, newest));
  }
}

void TensorFile::require_checksum() const {
  const std::string_view bytes = bytes_;
  const bool has_one =
      bytes.size() > checksum_offset + checksum_digits && bytes.substr(length_bytes).starts_with(checksum_opening);
  if (!has_one || bytes.substr(checksum_offset, checksum_digits) != checksum_of(bytes)) {
    refuse("The file does not match its checksum: it was damaged or altered after it was written.");
  }
}

std::string shape_text(std::span<const std::int64_t> shape) {
  std::vector<std::string> extents;
  for (const std::int64_t extent : shape) extents.push_back(std::to_string(extent));
  return "[" + join(extents) + "]";
}

}  // namespace lamina
