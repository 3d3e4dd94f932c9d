#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/value.h"

namespace lamina {

enum class OptionType {
  real,
  integer,
  boolean,
  choice,
  text,
  /// A list of numbers, each within the range; a lone number is a list of one. A word from `choices` may stand instead.
  real_list,
  /// Passed through unchecked, for its owner to read: a nested component, child layers, columns.
  any,
};

/// The one declaration of an option. Validation, `runner plugins`, `runner schema` and the reference all read it.
struct OptionSpec {
  std::string name;
  OptionType type = OptionType::real;
  /// Null where the option has no default: it may then be left out, or be null, unless it is `required`.
  Value default_value = {};
  std::string help = {};
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
  bool excludes_min = false;
  bool excludes_max = false;
  std::vector<std::string> choices = {};
  bool required = false;
  /// For an option of type `any`: what it holds, such as "layers" or "initializer".
  std::string holds = {};
};

/// An option of type `any`.
OptionSpec any_option(const char* name, const char* holds, const char* help, Value default_value = {});
OptionSpec choice_option(const char* name, std::vector<std::string> choices, const char* help,
                         Value default_value = {});

/// Anything written as `{type: T, option: value}`: a layer, a loss, an optimizer, a schedule, an initializer.
struct ComponentSpec {
  std::string type;
  std::string help;
  std::vector<OptionSpec> options;
};

/// Checks a map against `specs` and returns it with every option present, in their order. `owner` names the map in
/// messages. Numbers must be finite, and choices come back in their declared spelling.
Value resolve_options(const Value& given, std::span<const OptionSpec> specs, std::string_view owner);

/// The index in `known` of the type that `T` or `{type: T, ...}` names. The error for an unknown one suggests the
/// nearest and lists them all, calling them `role`: "layer", "loss", "optimizer".
std::size_t find_component(const Value& given, std::span<const ComponentSpec> known, std::string_view role);

/// Checks `T` or `{type: T, ...}` and returns the full form: `type` in its declared spelling, then every option.
Value resolve_component(const Value& given, std::span<const ComponentSpec> known, std::string_view role);

/// "at least 0 and below 1", or nothing for an option without bounds.
std::string range_text(const OptionSpec& spec);

/// Whether two type names match without regard to case, `_` or `-`.
bool same_name(std::string_view a, std::string_view b);

/// Whether a dotted key is `path` itself, or names something inside it.
inline bool lies_within(std::string_view key, std::string_view path) {
  return key.starts_with(path) && (key.size() == path.size() || key[path.size()] == '.');
}

/// " Did you mean 'x'?" for the nearest of `names`, or nothing where none is near.
std::string suggestion(std::string_view wrong, std::span<const std::string> names);

std::string join(std::span<const std::string> words, std::string_view separator = ", ");

}  // namespace lamina
