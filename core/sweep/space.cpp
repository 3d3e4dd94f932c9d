#include "sweep/space.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "base/options.h"
#include "config/config.h"
#include "config/key_path.h"

namespace lamina {
namespace {

constexpr std::string_view portfolio_key = "portfolio";
constexpr std::array fixed_keys = {"version", "plugins", "sweep", "portfolio"};
constexpr std::array keys_of_rows = {"data.train",      "data.test",           "data.validation", "data.target",
                                     "data.split_seed", "data.group",          "data.time",       "data.task",
                                     "data.audio",      "data.window.horizon", "data.window.gaps"};

bool overlap(std::string_view a, std::string_view b) { return lies_within(a, b) || lies_within(b, a); }

void refuse_fixed_key(const Value::Entry& entry) {
  const auto is_hit = [&](const char* path) { return overlap(entry.key, path); };
  if (std::ranges::any_of(fixed_keys, is_hit)) {
    throw InputError(entry.key_location, fmt::format("'{}' is the same for a whole sweep.", entry.key));
  }
  if (is_hit("calibrate")) {
    throw InputError(entry.key_location,
                     "'calibrate' cannot be swept. Unless there is a threshold, trials are ranked before they are "
                     "calibrated, so set it once for all.");
  }
  if (std::ranges::any_of(keys_of_rows, is_hit)) {
    throw InputError(entry.key_location,
                     fmt::format("'{}' cannot be swept: it changes the test rows or the validation rows, so the "
                                 "trials could not be compared.",
                                 entry.key));
  }
}

void read_range(const Value& given, Dimension& dimension) {
  const std::span<const OptionSpec> specs = range_specs();
  constexpr std::array kinds = {Dimension::Kind::uniform, Dimension::Kind::log_uniform, Dimension::Kind::int_uniform};
  for (const Value::Entry& entry : given.is_map() ? std::span(given.entries()) : std::span<const Value::Entry>()) {
    if (entry.key.find("uniform") != std::string::npos || (!entry.value.is_list() && !entry.value.is_map())) continue;
    throw InputError(
        entry.key_location,
        fmt::format("'{0}' is not uniform, log_uniform or int_uniform. Give choices as a plain list, and a "
                    "key within '{1}' with a dot, as '{1}.{0}'.",
                    entry.key, dimension.key));
  }
  if (!given.is_map() || given.entries().size() != 1 || given.entries().front().value.is_null()) {
    throw InputError(given.location,
                     fmt::format("'{}' needs a list of choices, or one range: {{uniform: [low, high]}}, "
                                 "log_uniform or int_uniform.",
                                 dimension.key));
  }
  const std::string& name = given.entries().front().key;
  const Value ends = resolve_options(given, specs, "a range").at(name);
  const Location& place = given.at(name).location;
  if (ends.items().size() != 2) throw InputError(place, fmt::format("'{}' takes two numbers: [low, high].", name));
  dimension.kind = kinds.at(std::ranges::find(specs, name, &OptionSpec::name) - specs.begin());
  dimension.low = ends.items()[0].number();
  dimension.high = ends.items()[1].number();
  if (dimension.low > dimension.high) throw InputError(place, "A range goes from the lower end to the higher.");
  if (dimension.kind == Dimension::Kind::log_uniform && dimension.low <= 0) {
    throw InputError(place, "Both ends of 'log_uniform' must be above 0.");
  }
  if (dimension.kind != Dimension::Kind::int_uniform) return;
  for (const Value& end : given.at(name).items()) end.integer();
}

Dimension read_portfolio(const Value& given) {
  if (!given.is_list() || given.items().empty() || !std::ranges::all_of(given.items(), &Value::is_map)) {
    throw InputError(given.location,
                     "'portfolio' needs a list of settings, such as [{optimizer.lr: 0.01, train.epochs: 20}].");
  }
  for (const Value& settings : given.items()) std::ranges::for_each(settings.entries(), refuse_fixed_key);
  return {std::string(portfolio_key), given.location, Dimension::Kind::choice, given.items()};
}

/// The keys that one value of a dimension sets, with their values.
std::vector<Value::Entry> settings_of(const Dimension& dimension, Value value) {
  if (dimension.key == portfolio_key) return value.entries();
  return {{dimension.key, std::move(value), dimension.place}};
}

}  // namespace

Value Dimension::value_at(double coordinate) const {
  if (is_choice()) return choices.at(static_cast<std::size_t>(coordinate));
  Value value;
  if (kind == Kind::int_uniform) {
    value = static_cast<std::int64_t>(std::min(low + std::floor(coordinate * size()), high));
  } else if (kind == Kind::log_uniform) {
    value = std::clamp(std::exp(std::lerp(std::log(low), std::log(high), coordinate)), low, high);
  } else {
    value = std::lerp(low, high, coordinate);
  }
  value.location = place;
  return value;
}

double Dimension::size() const {
  if (is_choice()) return static_cast<double>(choices.size());
  return kind == Kind::int_uniform ? high - low + 1 : 0;
}

Space read_space(const Value& sweep) {
  Space space;
  if (const Value& portfolio = sweep.at("portfolio"); !portfolio.is_null()) space.push_back(read_portfolio(portfolio));
  const Value& section = sweep.at("space");
  if (section.is_null()) return space;
  for (Value::Entry entry : section.entries()) {
    if (entry.key_location.file.empty()) entry.key_location = entry.value.location;
    refuse_fixed_key(entry);
    Dimension& dimension = space.emplace_back(Dimension{entry.key, entry.key_location});
    if (!entry.value.is_list()) {
      read_range(entry.value, dimension);
      continue;
    }
    dimension.kind = Dimension::Kind::choice;
    dimension.choices = entry.value.items();
    if (dimension.choices.empty()) {
      throw InputError(entry.value.location, fmt::format("'{}' needs at least one choice.", entry.key));
    }
  }
  return space;
}

void make_paths_absolute(Space& space, Value& sweep) {
  const auto resolve = [](std::string_view key, Value& value) {
    Value* path = key == "train" && value.is_map() ? value.find("init_from") : &value;
    if (path != nullptr && path->is_text()) make_absolute(*path);
  };
  for (Dimension& dimension : space) {
    for (const char* key : {"train", "train.init_from"}) {
      if (dimension.key == portfolio_key) {
        for (Value& settings : dimension.choices) {
          if (Value* value = settings.find(key)) resolve(key, *value);
        }
        sweep.set(dimension.key, Value::list(dimension.choices));
      } else if (dimension.key == key && dimension.is_choice()) {
        for (Value& choice : dimension.choices) resolve(key, choice);
        sweep.find("space")->set(dimension.key, Value::list(dimension.choices));
      }
    }
  }
}

bool touches(const Space& space, std::string_view path) {
  const auto is_hit = [&](const Value::Entry& setting) { return overlap(setting.key, path); };
  return std::ranges::any_of(space, [&](const Dimension& dimension) {
    if (!dimension.is_choice()) return overlap(dimension.key, path);
    return std::ranges::any_of(dimension.choices, [&](const Value& choice) {
      return std::ranges::any_of(settings_of(dimension, choice), is_hit);
    });
  });
}

Value config_at(Value config, const Space& space, std::span<const double> point) {
  std::vector<Value::Entry> settings;
  for (std::size_t i = 0; i < space.size(); ++i)
    std::ranges::move(settings_of(space[i], space[i].value_at(point[i])), std::back_inserter(settings));
  std::ranges::stable_sort(settings, {}, [](const Value::Entry& each) { return std::ranges::count(each.key, '.'); });
  for (Value::Entry& each : settings) set_path(config, each.key, std::move(each.value), each.key_location);
  return config;
}

Value swept_setting(const Space& space, std::span<const double> point, std::string_view key) {
  Value found;
  for (std::size_t i = 0; i < space.size(); ++i) {
    for (Value::Entry& setting : settings_of(space[i], space[i].value_at(point[i]))) {
      if (setting.key == key) found = std::move(setting.value);
    }
  }
  return found;
}

Value values_at(const Space& space, std::span<const double> point) {
  Value values = Value::map();
  for (std::size_t i = 0; i < space.size(); ++i) values.set(space[i].key, space[i].value_at(point[i]));
  return values;
}

}  // namespace lamina
