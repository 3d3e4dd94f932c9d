#include "config/key_path.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/options.h"
#include "config/config.h"
#include "config/yaml.h"

namespace lamina {
namespace {

bool is_position(std::string_view part) { return part.find_first_not_of("0123456789") == std::string_view::npos; }

std::string name_of(const Value& item) {
  const Value* name = item.is_map() ? item.find("name") : nullptr;
  return name != nullptr && name->is_text() ? name->text() : "";
}

/// The first part of `rest`. A key that has dots itself, as those of a sweep's space do, counts as one part.
std::string_view first_part(const Value& node, std::string_view rest) {
  std::string_view part = rest.substr(0, rest.find('.'));
  if (!node.is_map()) return part;
  for (const Value::Entry& entry : node.entries()) {
    if (lies_within(rest, entry.key) && entry.key.size() > part.size()) part = rest.substr(0, entry.key.size());
  }
  return part;
}

Value& item_of(Value& list, std::string_view part, std::string_view parent, const Location& where) {
  std::vector<Value>& items = list.items();
  std::vector<std::string> names;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (part == std::to_string(i)) return items[i];
  }
  for (Value& item : items) {
    if (name_of(item) == part) return item;
    if (!name_of(item).empty()) names.push_back(name_of(item));
  }
  throw InputError(
      where, fmt::format("'{}' has no item '{}'.{} It has {}, counted from 0{}.", parent, part, suggestion(part, names),
                         items.size(), names.empty() ? "" : ", and the names " + join(names)));
}

Value& child_of(Value& node, std::string_view part, std::string_view parent, const Location& where) {
  if (node.is_list()) return item_of(node, part, parent, where);
  const std::span<const OptionSpec> automatic = automatic_model_specs();
  if (node.is_null() && parent == "model" && std::ranges::find(automatic, part, &OptionSpec::name) == automatic.end()) {
    std::vector<std::string> keys;
    for (const OptionSpec& spec : automatic) keys.push_back(spec.name);
    throw InputError(
        where, fmt::format("The config has no 'model', so there is no layer '{}' to change. List the layers "
                           "under 'model': a run's config.yaml has the automatic ones to start from. The automatic "
                           "model has the keys {}.",
                           part, join(keys)));
  }
  if (node.is_null() && is_position(part)) {
    throw InputError(where, fmt::format("The config has no '{}', so there is no item {} to change.", parent, part));
  }
  if (node.is_null() || node.is_text()) {
    const Location place = node.is_text() ? node.location : where;
    node = node.is_text() ? Value::map({{"type", node, place}}) : Value::map();
    node.location = place;
  }
  if (!node.is_map()) {
    throw InputError(where, fmt::format("'{}' is {}, which has no key '{}'.", parent, node.describe(), part));
  }
  if (Value* child = node.find(part)) return *child;
  Value absent;
  absent.location = where;
  return node.set(std::string(part), absent);
}

void compare(const Value& before, const Value& after, const std::string& path, std::vector<Difference>& found) {
  const std::string prefix = path.empty() ? "" : path + ".";
  const auto type_of = [](const Value& map) { return map.find("type") != nullptr ? map.at("type") : Value(); };
  if (before.is_map() && after.is_map() && type_of(before) == type_of(after)) {
    for (const Value::Entry& entry : before.entries()) {
      const Value* other = after.find(entry.key);
      compare(entry.value, other != nullptr ? *other : Value(), prefix + entry.key, found);
    }
    for (const Value::Entry& entry : after.entries()) {
      if (before.find(entry.key) == nullptr) compare({}, entry.value, prefix + entry.key, found);
    }
  } else if (before.is_list() && after.is_list() && before.items().size() == after.items().size()) {
    for (std::size_t i = 0; i < before.items().size(); ++i) {
      const std::string name = name_of(before.items()[i]);
      compare(before.items()[i], after.items()[i], prefix + (name.empty() ? std::to_string(i) : name), found);
    }
  } else if (!(before == after)) {
    found.push_back({path, before, after});
  }
}

}  // namespace

void set_path(Value& root, std::string_view path, Value value, const Location& where) {
  Value* node = &root;
  for (std::size_t start = 0; start <= path.size();) {
    const std::string_view part = first_part(*node, path.substr(start));
    if (part.empty()) throw InputError(where, fmt::format("The key '{}' has an empty part.", path));
    node = &child_of(*node, part, start == 0 ? "the config" : path.substr(0, start - 1), where);
    start += part.size() + 1;
  }
  *node = std::move(value);
}

void apply_setting(Value& root, const std::string& setting) {
  const Location where{option_name("set") + " " + setting};
  const std::size_t equals = setting.find('=');
  if (equals == std::string::npos) throw InputError(where, "Expected KEY=VALUE, such as optimizer.lr=0.01.");
  set_path(root, setting.substr(0, equals), parse_yaml(setting.substr(equals + 1), where.file), where);
}

std::vector<Difference> differences(const Value& before, const Value& after) {
  std::vector<Difference> found;
  compare(before, after, "", found);
  return found;
}

}  // namespace lamina
