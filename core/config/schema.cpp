#include "config/schema.h"

#include <cctype>
#include <cmath>

#include "audio/settings.h"
#include "config/config.h"
#include "model/heads.h"
#include "model/initializer.h"
#include "model/instance.h"
#include "model/optimizer.h"
#include "model/structure.h"
#include "prepare/data_options.h"
#include "series/window.h"

namespace lamina {
namespace {

Value typed(const char* type) { return Value::map({{"type", type}}); }
Value reference(const std::string& name) { return Value::map({{"$ref", "#/definitions/" + name}}); }
Value any_of(std::vector<Value> schemas) { return Value::map({{"anyOf", Value::list(std::move(schemas))}}); }
Value list_of(Value item) { return Value::map({{"type", "array"}, {"items", std::move(item)}}); }
Value one_or_list(const Value& item) { return any_of({item, list_of(item)}); }

/// The `enum` lets an editor complete a name, and the pattern accepts it in any case and with any `_` or `-`.
Value names_schema(const std::vector<std::string>& names) {
  std::vector<std::string> patterns;
  for (const std::string& name : names) {
    std::string& pattern = patterns.emplace_back();
    for (const unsigned char c : name) {
      if (c == '_' || c == '-') continue;
      pattern += {'[', static_cast<char>(std::tolower(c)), static_cast<char>(std::toupper(c)), ']'};
      pattern += "[_-]*";
    }
  }
  return any_of({Value::map({{"enum", value_list(names)}}),
                 Value::map({{"type", "string"}, {"pattern", "^(" + join(patterns, "|") + ")$"}})});
}

Value number_schema(const OptionSpec& spec, const char* type) {
  Value schema = typed(type);
  if (std::isfinite(spec.min)) schema.set(spec.excludes_min ? "exclusiveMinimum" : "minimum", spec.min);
  if (std::isfinite(spec.max)) schema.set(spec.excludes_max ? "exclusiveMaximum" : "maximum", spec.max);
  return schema;
}

class SchemaWriter {
 public:
  explicit SchemaWriter(const Registry& registry) {
    std::vector<ComponentSpec> layers, losses, listed_losses, optimizers;
    for (const Plugin& plugin : registry.plugins()) {
      if (plugin.is_optimizer()) {
        optimizers.push_back(optimizer_spec(plugin));
        continue;
      }
      (plugin.is_loss() ? losses : layers).push_back(component_spec(plugin));
      if (plugin.is_loss()) listed_losses.push_back(component_spec(plugin, listed_loss_specs()));
    }
    for (const Plugin& structure : structural_layers()) layers.push_back(component_spec(structure));
    const Value name_or_position = any_of({typed("string"), typed("integer")});
    definitions_ = Value::map({{"layers", list_of(reference("layer"))},
                               {"portfolio", list_of(typed("object"))},
                               {"paths", one_or_list(typed("string"))},
                               {"column", name_or_position},
                               {"columns", one_or_list(name_or_position)},
                               {"names", one_or_list(name_or_position)}});
    // Each definition refers only to those before it.
    definitions_.set("initializer", components(initializer_specs()));
    definitions_.set("normalizer", components(normalizer_specs()));
    definitions_.set("layer", components(layers));
    definitions_.set("model", any_of({reference("layers"), object(automatic_model_specs())}));
    definitions_.set("ensemble", any_of({number_schema({.name = "", .min = 1}, "integer"), names_schema({"greedy"})}));
    definitions_.set("threshold", any_of({number_schema({.name = "", .min = 0, .max = 1}, "number"), typed("string")}));
    definitions_.set("loss", any_of({components(losses), list_of(components(listed_losses))}));
    definitions_.set("groups", one_or_list(object(optimizer_group_specs())));
    definitions_.set("optimizer", components(optimizers, false));
    definitions_.set("schedule", components(schedule_specs()));
    definitions_.set("window", object(window_specs()));
    definitions_.set("audio", object(audio_specs()));
    definitions_.set("data", object(data_option_specs()));
    definitions_.set("pretrain", object(pretrain_specs()));
    definitions_.set("train", object(train_specs()));
    definitions_.set("space", space());
    definitions_.set("sweep", object(sweep_specs()));
  }

  Value root() const {
    Value schema = Value::map({{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "Lamina config"}});
    const Value config = object(config_specs());
    for (const Value::Entry& entry : config.entries()) schema.set(entry.key, entry.value);
    schema.set("definitions", definitions_);
    return schema;
  }

 private:
  Value values_of(const OptionSpec& spec) const {
    switch (spec.type) {
      case OptionType::real:
        return number_schema(spec, "number");
      case OptionType::integer:
        return number_schema(spec, "integer");
      case OptionType::boolean:
        return typed("boolean");
      case OptionType::text:
        return typed("string");
      case OptionType::choice:
        return names_schema(spec.choices);
      case OptionType::real_list: {
        const Value numbers = one_or_list(number_schema(spec, "number"));
        return spec.choices.empty() ? numbers : any_of({numbers, names_schema(spec.choices)});
      }
      default:
        return definitions_.find(spec.holds) != nullptr ? any_of({reference(spec.holds)}) : Value::map();
    }
  }

  Value option(const OptionSpec& spec) const {
    const bool may_be_null = spec.default_value.is_null() && !spec.required;
    Value schema = may_be_null ? any_of({values_of(spec), typed("null")}) : values_of(spec);
    schema.set("description", spec.help);
    if (!spec.default_value.is_null()) schema.set("default", spec.default_value);
    return schema;
  }

  Value object(std::span<const OptionSpec> specs) const {
    Value properties = Value::map();
    Value required = Value::list();
    for (const OptionSpec& spec : specs) {
      properties.set(spec.name, option(spec));
      if (spec.required) required.push_back(spec.name);
    }
    return Value::map(
        {{"type", "object"}, {"properties", properties}, {"required", required}, {"additionalProperties", false}});
  }

  Value space() const {
    const Value range_or_choices = any_of({object(range_specs()), typed("array")});
    return Value::map({{"type", "object"}, {"additionalProperties", range_or_choices}});
  }

  Value components(std::span<const ComponentSpec> specs, bool needs_type = true) const {
    std::vector<std::string> types;
    std::vector<Value> forms;
    for (const ComponentSpec& spec : specs) {
      types.push_back(spec.type);
      std::vector<OptionSpec> options = spec.options;
      options.insert(options.begin(), OptionSpec{.name = "type",
                                                 .type = OptionType::choice,
                                                 .help = spec.help,
                                                 .choices = {spec.type},
                                                 .required = needs_type});
      forms.push_back(object(options));
    }
    forms.push_back(names_schema(types));
    return any_of(std::move(forms));
  }

  Value definitions_;
};

}  // namespace

Value config_schema(const Registry& registry) { return SchemaWriter(registry).root(); }

}  // namespace lamina
