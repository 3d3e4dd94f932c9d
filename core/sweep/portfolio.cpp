#include "sweep/portfolio.h"

#include <algorithm>

#include "config/config.h"
#include "config/yaml.h"
#include "sweep/portfolio_text.h"

namespace lamina {
namespace {

/// Whether the config has a value at the dotted path, or names the type of a component on the way there.
bool settles(const Value& node, std::string_view path) {
  if (!node.is_map() || node.find("type") != nullptr || path.empty()) return !node.is_null();
  const std::size_t dot = std::min(path.find('.'), path.size());
  const Value* child = node.find(path.substr(0, dot));
  return child != nullptr && settles(*child, path.substr(std::min(dot + 1, path.size())));
}

Value without_settled(const Value& portfolio, const Value& given) {
  const auto is_settled = [&](const Value::Entry& setting) {
    // The automatic epochs are what the factor multiplies.
    return settles(given, setting.key) || (setting.key == "train.epoch_factor" && settles(given, "train.epochs"));
  };
  Value kept = Value::list();
  for (const Value& settings : portfolio.items()) {
    std::vector<Value::Entry> open = settings.entries();
    std::erase_if(open, is_settled);
    const Value trial = Value::map(std::move(open));
    if (std::ranges::count(kept.items(), trial) == 0) kept.push_back(trial);
  }
  return kept;
}

}  // namespace

Value with_portfolio(Value given) {
  const Value checked = check_config(given);
  if (checked.at("effort") != "best") return given;
  for (const char* key : {"window", "audio"}) {
    if (settles(given.at("data"), key))
      throw InputError(checked.at("effort").location, "'effort: best' is for tables, and not for series or sound.");
  }
  Value sweep = parse_yaml(portfolio_text, "the built-in portfolio").at("sweep");
  sweep.set("portfolio", without_settled(sweep.at("portfolio"), given));
  // Rows that the config names for validation, such as the latest ones, are what the models must be chosen on.
  if (const Value* validation = given.at("data").find("validation"); validation != nullptr && !validation->is_null() &&
                                                                     !validation->is_number() &&
                                                                     checked.at("data").at("validation") != 0)
    sweep.erase("folds");
  if (checked.find("sweep") != nullptr) {
    for (const Value::Entry& own : given.at("sweep").entries()) sweep.set(own.key, own.value);
  }
  given.set("sweep", std::move(sweep));
  return given;
}

}  // namespace lamina
