#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/value.h"

namespace lamina {

/// One swept key. A coordinate along it is the index of a choice, or else a place in its range, from 0 to 1.
struct Dimension {
  enum class Kind { choice, uniform, log_uniform, int_uniform };

  std::string key;
  Location place = {};
  Kind kind = Kind::uniform;
  std::vector<Value> choices = {};
  double low = 0;
  double high = 1;

  bool is_choice() const { return kind == Kind::choice; }
  Value value_at(double coordinate) const;
  /// The distinct values, or 0 for a range of real numbers.
  double size() const;
};

using Space = std::vector<Dimension>;

/// A coordinate for each dimension.
using Coordinates = std::vector<double>;

/// Checks `portfolio` and `space` of a `sweep` section, and refuses the keys that a sweep must hold fixed. A portfolio
/// is the first dimension, and each of its choices sets several keys.
Space read_space(const Value& sweep);

/// Resolves each swept `train.init_from` against the config's folder, both in the space and in the `sweep` section
/// that it was read from. No other key that can be swept holds a path.
void make_paths_absolute(Space& space, Value& sweep);

/// Whether a swept key is `path`, lies within it, or holds it.
bool touches(const Space& space, std::string_view path);

/// `config` with the values at `point`, set as `--set` would: whole components first, and then the keys within them.
Value config_at(Value config, const Space& space, std::span<const double> point);

/// The value that `point` gives exactly this key, directly or through a portfolio. It is null if the key is not swept.
Value swept_setting(const Space& space, std::span<const double> point, std::string_view key);

/// A map from each swept key to its value.
Value values_at(const Space& space, std::span<const double> point);

}  // namespace lamina
