#include "base/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <numeric>

namespace lamina {
namespace {

/// In lower case, and without `_` and `-`.
std::string folded(std::string_view name) {
  std::string result;
  for (const unsigned char letter : name) {
    if (letter != '_' && letter != '-') result += static_cast<char>(std::tolower(letter));
  }
  return result;
}

/// Insertions, deletions, replacements and swaps of neighbours each count 1.
std::size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<std::size_t> older(b.size() + 1), previous(b.size() + 1), current(b.size() + 1);
  std::iota(previous.begin(), previous.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    current[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      current[j] = std::min({previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) current[j] = std::min(current[j], older[j - 2] + 1);
    }
    older.swap(previous);
    previous.swap(current);
  }
  return previous.back();
}

/// What other frameworks call a thing, and its name here, both folded.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> synonyms = {
    {{"learningrate", "lr"}, {"dense", "linear"}, {"outfeatures", "units"}}};

/// YAML reads `key:value` as one word.
std::string colon_hint(const std::string& word) {
  const std::size_t colon = word.find(':');
  return colon < word.size() - 1 && word[colon + 1] != ' ' ? " Put a space after each colon." : "";
}

/// The value, with this location for its errors.
Value placed(Value value, const Location& place) {
  value.location = place;
  return value;
}

/// Checks one option's value. Its errors name the option and its owner.
struct OptionChecker {
  const OptionSpec& spec;
  std::string_view owner;

  [[noreturn]] void refuse(const Value& value, const std::string& wanted, const std::string& hint = {}) const {
    throw InputError(value.location, fmt::format("'{}' of {} must be {}, but is {}.{}", spec.name, owner, wanted,
                                                 value.describe(), hint));
  }

  double number(const Value& value) const {
    if (!value.is_number() || !std::isfinite(value.number())) refuse(value, "a finite number");
    const double x = value.number();
    const bool below = spec.excludes_min ? x <= spec.min : x < spec.min;
    const bool above = spec.excludes_max ? x >= spec.max : x > spec.max;
    if (below || above) refuse(value, range_text(spec));
    return x;
  }

  std::int64_t integer(const Value& value) const {
    if (!value.is_number() || value.number() != std::floor(value.number())) refuse(value, "a whole number");
    number(value);
    return value.integer();
  }

  std::string choice(const Value& value) const {
    for (const std::string& word : spec.choices) {
      if (value.is_text() && same_name(word, value.text())) return word;
    }
    refuse(value,
           (spec.type == OptionType::real_list ? "a list of numbers or one of " : "one of ") + join(spec.choices),
           value.is_text() ? suggestion(value.text(), spec.choices) : "");
  }

  Value numbers(const Value& value) const {
    if (value.is_text() && !spec.choices.empty()) return choice(value);
    if (!value.is_number() && !value.is_list()) refuse(value, "a list of numbers");
    Value list = Value::list();
    for (const Value& item : value.is_list() ? std::span(value.items()) : std::span(&value, 1)) {
      list.push_back(placed(number(item), item.location));
    }
    return list;
  }

  Value operator()(const Value& value) const {
    switch (spec.type) {
      case OptionType::real:
        return number(value);
      case OptionType::integer:
        return integer(value);
      case OptionType::choice:
        return choice(value);
      case OptionType::real_list:
        return numbers(value);
      case OptionType::boolean:
        if (value.kind() != Value::Kind::boolean) refuse(value, "true or false");
        return value;
      case OptionType::text:
        if (!value.is_text()) refuse(value, "text", value.is_number() ? " Put it in quotes." : "");
        return value;
      default:
        return value;
    }
  }
};

void refuse_unknown_keys(const Value& given, std::span<const OptionSpec> specs, std::string_view owner) {
  std::vector<std::string> names;
  for (const OptionSpec& spec : specs) names.push_back(spec.name);
  for (const Value::Entry& entry : given.entries()) {
    if (std::ranges::find(names, entry.key) != names.end()) continue;
    const std::string known = names.empty() ? "It takes none." : "The keys are: " + join(names) + ".";
    const std::string hint = suggestion(entry.key, names) + colon_hint(entry.key);
    throw InputError(entry.key_location, fmt::format("Unknown key '{}' in {}.{} {}", entry.key, owner, hint, known));
  }
}

const Value& type_of(const Value& given, std::string_view role) {
  const Value* type = given.is_map() ? given.find("type") : &given;
  if (type == nullptr) {
    throw InputError(given.location,
                     fmt::format("This {} has no 'type'. Write it as {{type: NAME, option: value}}.", role));
  }
  if (!type->is_text()) {
    throw InputError(type->location,
                     fmt::format("Expected the name of a type of {}, but found {}.", role, type->describe()));
  }
  return *type;
}

}  // namespace

OptionSpec any_option(const char* name, const char* holds, const char* help, Value default_value) {
  return {
      .name = name, .type = OptionType::any, .default_value = std::move(default_value), .help = help, .holds = holds};
}

OptionSpec choice_option(const char* name, std::vector<std::string> choices, const char* help, Value default_value) {
  return {.name = name,
          .type = OptionType::choice,
          .default_value = std::move(default_value),
          .help = help,
          .choices = std::move(choices)};
}

Value resolve_options(const Value& given, std::span<const OptionSpec> specs, std::string_view owner) {
  if (given.is_null()) return resolve_options(placed(Value::map(), given.location), specs, owner);
  if (!given.is_map()) {
    std::string hint = given.is_text() ? colon_hint(given.text()) : "";
    const auto required = std::ranges::find_if(specs, &OptionSpec::required);
    if (hint.empty() && required != specs.end()) hint = fmt::format(" Write it as {{{}: ...}}.", required->name);
    throw InputError(given.location,
                     fmt::format("Expected keys and values for {}, but found {}.{}", owner, given.describe(), hint));
  }
  refuse_unknown_keys(given, specs, owner);
  Value resolved = placed(Value::map(), given.location);
  for (const OptionSpec& spec : specs) {
    const Value* value = given.find(spec.name);
    if (value != nullptr && !(value->is_null() && spec.default_value.is_null())) {
      resolved.set(spec.name, placed(OptionChecker{spec, owner}(*value), value->location));
    } else if (spec.required) {
      throw InputError(given.location, fmt::format("The key '{}' of {} is missing.", spec.name, owner));
    } else {
      resolved.set(spec.name, placed(spec.default_value, given.location));
    }
  }
  return resolved;
}

std::size_t find_component(const Value& given, std::span<const ComponentSpec> known, std::string_view role) {
  const Value& type = type_of(given, role);
  std::vector<std::string> names;
  for (const ComponentSpec& spec : known) {
    if (same_name(spec.type, type.text())) return names.size();
    names.push_back(spec.type);
  }
  throw InputError(type.location, fmt::format("Unknown {} '{}'.{} The known ones are: {}.", role, type.text(),
                                              suggestion(type.text(), names), names.empty() ? "none" : join(names)));
}

Value resolve_component(const Value& given, std::span<const ComponentSpec> known, std::string_view role) {
  const ComponentSpec& spec = known[find_component(given, known, role)];
  Value options = given.is_map() ? given : placed(Value::map(), given.location);
  options.erase("type");
  std::vector<Value::Entry> entries = resolve_options(options, spec.options, spec.type).entries();
  entries.insert(entries.begin(), {"type", placed(spec.type, given.location), given.location});
  return placed(Value::map(std::move(entries)), given.location);
}

std::string range_text(const OptionSpec& spec) {
  std::vector<std::string> bounds;
  if (std::isfinite(spec.min))
    bounds.push_back(fmt::format("{} {}", spec.excludes_min ? "above" : "at least", spec.min));
  if (std::isfinite(spec.max))
    bounds.push_back(fmt::format("{} {}", spec.excludes_max ? "below" : "at most", spec.max));
  return join(bounds, " and ");
}

bool same_name(std::string_view a, std::string_view b) { return folded(a) == folded(b); }

std::string suggestion(std::string_view wrong, std::span<const std::string> names) {
  const std::string target = folded(wrong);
  const std::string* nearest = nullptr;
  std::size_t least = std::max<std::size_t>(1, (target.size() + 1) / 3) + 1;
  for (const std::string& name : names) {
    const std::string candidate = folded(name);
    if (std::ranges::count(synonyms, std::pair<std::string_view, std::string_view>(target, candidate)) > 0) {
      nearest = &name;
      break;
    }
    if (candidate.size() + least <= target.size() && !target.starts_with(candidate)) continue;
    const bool extends = std::min(candidate.size(), target.size()) >= 3 &&
                         (candidate.starts_with(target) || target.starts_with(candidate));
    const std::size_t distance = extends ? 1 : edit_distance(target, candidate);
    if (candidate == target || distance < least) {
      nearest = &name;
      least = candidate == target ? 0 : distance;
    }
  }
  return nearest == nullptr ? "" : " Did you mean '" + *nearest + "'?";
}

std::string join(std::span<const std::string> words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) text.append(&word == words.data() ? "" : separator).append(word);
  return text;
}

}  // namespace lamina
