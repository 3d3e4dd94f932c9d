#include "series/window.h"

#include <algorithm>
#include <array>

namespace lamina {
namespace {

constexpr double most_steps = 100'000;
constexpr std::array unit_names = {"plain", "months", "weekdays"};

}  // namespace

std::span<const OptionSpec> window_specs() {
  static const std::vector<OptionSpec> specs = {
      {.name = "lags",
       .type = OptionType::integer,
       .help = "The past rows that a forecast is made from",
       .min = 1,
       .max = most_steps,
       .required = true},
      {"horizon", OptionType::integer, 1, "The rows that are forecast at once", 1, most_steps},
      {.name = "gaps",
       .type = OptionType::choice,
       .default_value = "split",
       .help = "split keeps windows from spanning a gap in the times; ignore takes the rows as evenly spaced",
       .choices = {"split", "ignore"}},
  };
  return specs;
}

Value to_value(const Window& window) {
  Value linear = Value::list();
  for (const std::vector<double>& weights : window.linear)
    linear.push_back(Value::list({weights.begin(), weights.end()}));
  return Value::map({{"lags", window.lags},
                     {"horizon", window.horizon},
                     {"ignores_gaps", window.ignores_gaps},
                     {"time_column", window.time_column},
                     {"group_column", window.group_column},
                     {"has_dates", window.has_dates},
                     {"unit", unit_names[static_cast<int>(window.cadence.unit)]},
                     {"step", window.cadence.step},
                     {"linear", std::move(linear)}});
}

Window window_from_value(const Value& stored, int columns, int targets) {
  const auto require = [&](bool holds) {
    if (!holds) throw InputError(stored.location, "The model's preprocessing is damaged: its window is not valid.");
  };
  const auto whole = [&](const char* key, double min, double max) {
    require(stored.at(key).number() >= min && stored.at(key).number() <= max);
    return static_cast<int>(stored.at(key).integer());
  };
  const auto unit = std::ranges::find(unit_names, stored.at("unit").text());
  require(unit != unit_names.end() && stored.at("step").number() > 0);
  Window window{.lags = whole("lags", 1, most_steps),
                .horizon = whole("horizon", 1, most_steps),
                .ignores_gaps = stored.at("ignores_gaps").boolean(),
                .time_column = whole("time_column", 0, columns - 1),
                .group_column = whole("group_column", -1, columns - 1),
                .has_dates = stored.at("has_dates").boolean(),
                .cadence = {static_cast<Cadence::Unit>(unit - unit_names.begin()), stored.at("step").number()}};
  for (const Value& weights : stored.at("linear").items()) {
    require(!weights.items().empty() && std::ssize(weights.items()) <= window.lags + 1);
    window.linear.emplace_back();
    for (const Value& weight : weights.items()) window.linear.back().push_back(weight.number());
  }
  require(std::ssize(window.linear) == targets);
  return window;
}

}  // namespace lamina
