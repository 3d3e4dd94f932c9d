#pragma once

#include <string>
#include <vector>

#include "report/html.h"

namespace lamina {

struct Point {
  double x;
  double y;
};

struct Series {
  enum class Mark { line, dashes, dots, bars, ring, band };

  static constexpr int grey = 5;

  /// Empty for a series that the legend leaves out.
  std::string name;
  Mark mark = Mark::line;
  /// From 0 to `grey`.
  int colour = 0;
  /// Those that are not finite are left out. Bars stand at equal distances. A band's points go round it.
  std::vector<Point> points = {};
  /// Only a band uses it.
  double opacity = 0.2;
};

struct Axis {
  std::string label;
  /// Ignored where a value is not positive, or the values span less than a factor of 20.
  bool prefers_log = false;
  bool whole_numbers = false;
};

/// A figure with an inline SVG. A long series is thinned, keeping a line's peaks, so that the page stays small.
Html chart(const Axis& x, const Axis& y, std::vector<Series> series);

}  // namespace lamina
