#include "report/image.h"

#include <png.h>

#include <array>
#include <cmath>

#include "base/error.h"

namespace lamina {
namespace {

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

std::string png(std::span<const std::uint8_t> levels, std::size_t width) {
  const std::string colours = palette();
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = width;
  image.height = levels.size() / width;
  image.format = PNG_FORMAT_RGB_COLORMAP;
  image.flags = PNG_IMAGE_FLAG_FAST;
  image.colormap_entries = colours.size() / 3;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, levels.data(), 0, colours.data()) == 0)
    throw RunError(std::string("Cannot draw a picture for the report: ") + image.message + ".");
  bytes.resize(size);
  return bytes;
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
