#include "model/initializer.h"

#include <cmath>

namespace lamina {
namespace {

Distribution centred(double deviation, bool is_normal) {
  const double bound = std::sqrt(3.0) * deviation;
  return is_normal ? Distribution{true, 0, deviation} : Distribution{false, -bound, 2 * bound};
}

}  // namespace

std::span<const ComponentSpec> initializer_specs() {
  const OptionSpec gain{.name = "gain", .default_value = 1.0, .help = "Multiplies the spread", .min = 0};
  const OptionSpec slope{.name = "a", .default_value = 0.0, .help = "The negative slope of the rectifier that follows"};
  static const std::vector<ComponentSpec> specs = {
      {"Uniform",
       "Uniform between two bounds",
       {{.name = "low", .default_value = 0.0, .help = "Lower bound"},
        {.name = "high", .default_value = 1.0, .help = "Upper bound"}}},
      {"Normal",
       "Normal",
       {{.name = "mean", .default_value = 0.0, .help = "Mean"},
        {.name = "std", .default_value = 1.0, .help = "Standard deviation", .min = 0}}},
      {"Constant", "One value", {{.name = "value", .default_value = 0.0, .help = "The value"}}},
      {"XavierUniform", "Uniform with variance 2 / (inputs + outputs)", {gain}},
      {"XavierNormal", "Normal with variance 2 / (inputs + outputs)", {gain}},
      {"KaimingUniform", "Uniform with variance 2 / ((1 + a^2) inputs)", {slope}},
      {"KaimingNormal", "Normal with variance 2 / ((1 + a^2) inputs)", {slope}},
  };
  return specs;
}

Distribution initializer_distribution(const Value& component, std::int64_t fan_in, std::int64_t fan_out) {
  const std::string& type = component.at("type").text();
  const auto option = [&](const char* name) { return component.at(name).number(); };
  if (type == "Constant") return {false, option("value"), 0};
  if (type == "Normal") return {true, option("mean"), option("std")};
  if (type == "Uniform") {
    if (option("high") < option("low")) throw InputError(component.location, "Uniform's `high` is below its `low`.");
    return {false, option("low"), option("high") - option("low")};
  }
  const double variance = type.starts_with("Xavier")
                              ? option("gain") * option("gain") * 2 / static_cast<double>(fan_in + fan_out)
                              : 2 / ((1 + option("a") * option("a")) * static_cast<double>(fan_in));
  return centred(std::sqrt(variance), type.ends_with("Normal"));
}

}  // namespace lamina
