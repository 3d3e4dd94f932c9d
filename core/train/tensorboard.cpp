#include "train/tensorboard.h"

#include <array>
#include <bit>
#include <chrono>

namespace lamina {
namespace {

// An event file is a run of TFRecords, each an Event message. So few fields are needed that no library is.
// Each key is a field's number times 8, plus its wire type.
constexpr char event_wall_time = 1 * 8 + 1;
constexpr char event_step = 2 * 8;
constexpr char event_file_version = 3 * 8 + 2;
constexpr char event_summary = 5 * 8 + 2;
constexpr char summary_value = 1 * 8 + 2;
constexpr char value_tag = 1 * 8 + 2;
constexpr char value_number = 2 * 8 + 5;

template <class Number> std::string raw(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string delimited(char key, std::string_view content) { return key + varint(content.size()).append(content); }

/// CRC-32C, rotated and shifted as TFRecords want it.
std::uint32_t masked_crc(std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> entries{};
    for (std::uint32_t byte = 0; byte < entries.size(); ++byte) {
      entries[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) entries[byte] = (entries[byte] >> 1) ^ ((entries[byte] & 1) * 0x82f63b78);
    }
    return entries;
  }();
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) crc = (crc >> 8) ^ table[(crc ^ byte) & 0xff];
  return std::rotr(~crc, 15) + 0xa282ead8;
}

std::string record(const std::string& fields) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const std::string event = event_wall_time + raw(now.count()) + fields;
  const std::string length = raw<std::uint64_t>(event.size());
  return length + raw(masked_crc(length)) + event + raw(masked_crc(event));
}

}  // namespace

std::string tensorboard_header() { return record(delimited(event_file_version, "brain.Event:2")); }

std::string tensorboard_event(std::int64_t step, std::span<const Scalar> scalars) {
  std::string summary;
  for (const Scalar& scalar : scalars) {
    summary += delimited(summary_value,
                         delimited(value_tag, scalar.tag) + value_number + raw(static_cast<float>(scalar.value)));
  }
  return record(event_step + varint(step) + delimited(event_summary, summary));
}

}  // namespace lamina
