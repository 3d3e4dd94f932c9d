#include "report/image.h"

#include <libdeflate.h>

#include <array>
#include <cmath>
#include <memory>

namespace lamina {
namespace {

std::string big_endian(std::size_t number) {
  std::string bytes;
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
  return bytes;
}

std::string chunk(const char* type, const std::string& content) {
  const std::string body = type + content;
  return big_endian(content.size()) + body + big_endian(libdeflate_crc32(0, body.data(), body.size()));
}

/// From black through purple and orange to pale yellow, growing brighter all the way.
std::string palette() {
  constexpr std::array<std::array<double, 3>, 4> stops = {
      {{5, 5, 20}, {110, 30, 120}, {235, 105, 50}, {255, 250, 190}}};
  std::string colours;
  for (int level = 0; level < 256; ++level) {
    const double position = level / 256.0 * (stops.size() - 1);
    const auto stop = static_cast<std::size_t>(position);
    for (int i = 0; i < 3; ++i)
      colours += static_cast<char>(std::lround(std::lerp(stops[stop][i], stops[stop + 1][i], std::fmod(position, 1))));
  }
  return colours;
}

std::string deflated(const std::string& bytes) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::string packed(libdeflate_zlib_compress_bound(compressor.get(), bytes.size()), '\0');
  packed.resize(libdeflate_zlib_compress(compressor.get(), bytes.data(), bytes.size(), packed.data(), packed.size()));
  return packed;
}

std::string png(std::span<const std::uint8_t> levels, std::size_t width) {
  std::string rows;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    // Each row starts with its filter, which is none.
    if (i % width == 0) rows += '\0';
    rows += static_cast<char>(levels[i]);
  }
  const std::string eight_bit_palette = {8, 3, 0, 0, 0};
  return "\x89PNG\r\n\x1A\n" +
         chunk("IHDR", big_endian(width) + big_endian(levels.size() / width) + eight_bit_palette) +
         chunk("PLTE", palette()) + chunk("IDAT", deflated(rows)) + chunk("IEND", "");
}

std::string base64(const std::string& bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t first = 0; first < bytes.size(); first += 3) {
    unsigned group = 0;
    for (std::size_t i = first; i < first + 3; ++i)
      group = group << 8 | (i < bytes.size() ? static_cast<std::uint8_t>(bytes[i]) : 0);
    for (std::size_t i = 0; i < 4; ++i) text += first + i <= bytes.size() ? digits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

}  // namespace

Html heat_map(std::span<const std::uint8_t> levels, int width, const std::string& caption) {
  const Html image =
      Html::element("img", {{"src", "data:image/png;base64," + base64(png(levels, width))}, {"alt", caption}}, "");
  return Html::element("figure", {{"class", "picture"}}, image + Html::element("figcaption", caption));
}

}  // namespace lamina
