#include "series/window.h"

#include <algorithm>
#include <array>

#include "series/smoothing.h"

namespace lamina {
namespace {

constexpr double most_steps = 100'000;
constexpr double longest_season = 10'000;
constexpr std::array unit_names = {"plain", "months", "weekdays"};
constexpr std::array scale_names = {"global", "series", "window"};
constexpr std::array form_names = {"day_first", "month_first", "year_first", "weeks", "quarters"};

Value table_of(const std::vector<std::vector<double>>& rows) {
  Value table = Value::list();
  for (const std::vector<double>& row : rows) table.push_back(value_list(row));
  return table;
}

void require(bool holds, const Value& stored) {
  if (!holds) throw InputError(stored.location, "The model's preprocessing is damaged: its window is not valid.");
}

int whole(const Value& stored, double min, double max) {
  require(stored.number() >= min && stored.number() <= max, stored);
  return static_cast<int>(stored.integer());
}

template <class Enum, class Names> Enum named(const Value& stored, const Names& names) {
  const auto found = std::ranges::find(names, stored.text());
  require(found != names.end(), stored);
  return static_cast<Enum>(found - names.begin());
}

std::vector<double> numbers_of(const Value& stored) {
  std::vector<double> numbers;
  for (const Value& item : stored.items()) numbers.push_back(item.number());
  return numbers;
}

/// The keys that release 1.0.0 did not write.
void read_later_keys(const Value& stored, int columns, Window& window) {
  const auto positions = [&](const char* key) {
    std::vector<int> found;
    for (const Value& item : stored.at(key).items()) found.push_back(whole(item, 0, columns - 1));
    return found;
  };
  window.season = whole(stored.at("season"), 1, longest_season);
  window.scale = scale_named(stored.at("scale"));
  window.time_columns = positions("time_columns");
  window.group_columns = positions("group_columns");
  window.future_columns = positions("future_columns");
  window.static_columns = positions("static_columns");
  window.cycles = numbers_of(stored.at("cycles"));
  window.date_form = named<tables::DateForm>(stored.at("date_form"), form_names);
  window.cadence.working_days = whole(stored.at("working_days"), 1, 127);
  window.cadence.holidays = whole(stored.at("holidays"), 0, 100);
  for (const Value& row : stored.at("preferences").items()) {
    require(row.items().size() == series::smoother_count, stored);
    window.preferences.push_back(numbers_of(row));
  }
  require(!window.time_columns.empty() && (window.has_dates || window.time_columns.size() == 1) &&
              std::ranges::all_of(window.cycles, [](double period) { return period > 0; }),
          stored);
}

}  // namespace

bool Window::is_time(int column) const { return std::ranges::count(time_columns, column) > 0; }
bool Window::is_group(int column) const { return std::ranges::count(group_columns, column) > 0; }

bool Window::suits_first_release() const {
  return scale == Scale::global && time_columns.size() == 1 && group_columns.size() <= 1 && future_columns.empty() &&
         static_columns.empty() && cycles.empty() && cadence.holidays == 0;
}

std::span<const OptionSpec> window_specs() {
  static const std::vector<OptionSpec> specs = {
      {"lags", OptionType::integer, {}, "The past rows that the network sees; automatic by default", 1, most_steps},
      {"horizon", OptionType::integer, 1, "The rows that are forecast at once", 1, most_steps},
      {.name = "gaps",
       .type = OptionType::choice,
       .default_value = "split",
       .help = "split keeps windows from spanning a gap in the times; ignore takes the rows as evenly spaced",
       .choices = {"split", "ignore"}},
      {"season",
       OptionType::integer,
       {},
       "The rows in one cycle, or 1 for none; automatic by default",
       1,
       longest_season},
      {.name = "scale",
       .type = OptionType::choice,
       .help = "What the targets are scaled by; window for the automatic model, and global for one's own",
       .choices = {scale_names.begin(), scale_names.end()}},
  };
  return specs;
}

const char* scale_name(Window::Scale scale) { return scale_names[static_cast<int>(scale)]; }
Window::Scale scale_named(const Value& name) { return named<Window::Scale>(name, scale_names); }

Value to_value(const Window& window) {
  Value stored = Value::map({{"lags", window.lags},
                             {"horizon", window.horizon},
                             {"ignores_gaps", window.ignores_gaps},
                             {"time_column", window.time_column()},
                             {"group_column", window.group_columns.empty() ? -1 : window.group_columns.front()},
                             {"has_dates", window.has_dates},
                             {"unit", unit_names[static_cast<int>(window.cadence.unit)]},
                             {"step", window.cadence.step},
                             {"linear", table_of(window.linear)}});
  if (window.is_first_version) return stored;
  stored.set("season", window.season);
  stored.set("scale", scale_name(window.scale));
  stored.set("time_columns", value_list(window.time_columns));
  stored.set("group_columns", value_list(window.group_columns));
  stored.set("future_columns", value_list(window.future_columns));
  stored.set("static_columns", value_list(window.static_columns));
  stored.set("cycles", value_list(window.cycles));
  stored.set("date_form", form_names[static_cast<int>(window.date_form)]);
  stored.set("working_days", window.cadence.working_days);
  stored.set("holidays", window.cadence.holidays);
  stored.set("preferences", table_of(window.preferences));
  return stored;
}

Window window_from_value(const Value& stored, int columns, int targets) {
  require(stored.at("step").number() > 0, stored);
  Window window{.lags = whole(stored.at("lags"), 1, most_steps),
                .horizon = whole(stored.at("horizon"), 1, most_steps),
                .ignores_gaps = stored.at("ignores_gaps").boolean(),
                .is_first_version = stored.find("season") == nullptr,
                .time_columns = {whole(stored.at("time_column"), 0, columns - 1)},
                .has_dates = stored.at("has_dates").boolean(),
                .cadence = {named<Cadence::Unit>(stored.at("unit"), unit_names), stored.at("step").number()}};
  if (const int group = whole(stored.at("group_column"), -1, columns - 1); group >= 0) window.group_columns = {group};
  if (!window.is_first_version) read_later_keys(stored, columns, window);
  for (const Value& weights : stored.at("linear").items()) {
    require(!weights.items().empty() && std::ssize(weights.items()) <= window.lags + 1, stored);
    window.linear.push_back(numbers_of(weights));
  }
  const int smoothed = window.scale == Window::Scale::window ? targets / window.horizon : 0;
  require(std::ssize(window.linear) == targets && std::ssize(window.preferences) == smoothed, stored);
  for (const int column : window.group_columns) require(!window.is_time(column), stored);
  return window;
}

}  // namespace lamina
