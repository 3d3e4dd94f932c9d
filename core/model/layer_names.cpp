#include "model/layer_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/options.h"

namespace lamina {
namespace {

constexpr const char* input_name = "input";

bool is_number(const std::string& name) { return name.find_first_not_of("-0123456789") == std::string::npos; }

/// Takes `name` out of the options where it only repeats the position.
std::string own_name(Value& options, std::size_t position) {
  const Value given = options.at("name");
  const std::string number = std::to_string(position);
  std::string name = given.is_null() ? number : reference_text(given);
  if (name == number) {
    options.erase("name");
  } else if (name.find('.') != std::string::npos || is_number(name)) {
    throw InputError(given.location,
                     fmt::format("'{}' cannot name a layer: a name has no dot and is not a number.", name));
  }
  return name;
}

bool lists_name(const Value& layers, const std::string& name) {
  return layers.is_list() && std::ranges::any_of(layers.items(), [&](const Value& layer) {
           return layer.is_map() && layer.find("name") != nullptr && layer.at("name") == Value(name);
         });
}

}  // namespace

std::string reference_text(const Value& reference) {
  return reference.kind() == Value::Kind::integer ? std::to_string(reference.integer()) : reference.text();
}

std::vector<int> layers_named(const Model& model, const std::string& reference) {
  // A layer that has a name may still be asked for by its position, and so may each block around it.
  std::string name = reference;
  for (std::size_t end = reference.size(); end > 0 && end != std::string::npos; end = reference.rfind('.', end - 1)) {
    const auto entry = model.names_by_path.find(reference.substr(0, end));
    if (entry == model.names_by_path.end()) continue;
    name = entry->second + reference.substr(end);
    break;
  }
  std::vector<int> found;
  for (int i = 0; i < std::ssize(model.layers); ++i) {
    if (lies_within(model.layers[i].name, name)) found.push_back(i);
  }
  return found;
}

std::vector<std::string> layer_names(const Model& model) {
  std::vector<std::string> names;
  for (const Layer& layer : model.layers) names.push_back(layer.name);
  return names;
}

void LayerNames::begin(Layer& layer, const Scope& scope, std::size_t position) {
  layer.name = scope.names + own_name(layer.options, position);
  if (!begun_.insert(layer.name).second)
    throw InputError(layer.options.location, fmt::format("Another layer has this name: '{}'.", layer.name));
}

void LayerNames::finish(const std::string& name, const Scope& scope, std::size_t position, int output) {
  const std::string number = std::to_string(position);
  for (const std::string& path : {name, scope.names + number, scope.positions + number})
    finished_[path] = {name, output};
}

std::map<std::string, std::string> LayerNames::names_by_path() const {
  std::map<std::string, std::string> names;
  for (const auto& [path, entry] : finished_) {
    if (path != entry.name) names[path] = entry.name;
  }
  return names;
}

LayerNames::Entry LayerNames::find(const Layer& reader, const char* key, const Value& reference,
                                   const Scope& scope) const {
  const std::string name = reference_text(reference);
  // Every list has a position 0, so a number that is not in the reader's own list would find one by accident.
  for (const Scope* list = &scope; list != nullptr; list = is_number(name) ? nullptr : list->outer) {
    if (const auto found = finished_.find(list->names + name); found != finished_.end()) {
      if (name != input_name) return found->second;
      throw InputError(reference.location,
                       fmt::format("In {}: 'input' is the model's input, and also a layer's name. Rename that layer.",
                                   reader.label()));
    }
  }
  if (name == input_name) return {input_name, input_layer};
  std::vector<std::string> known{input_name};
  for (const auto& [path, entry] : finished_) {
    if (begun_.contains(path) && !is_number(path)) known.push_back(path);
  }
  const bool comes_later = lists_name(config_, name) || begun_.contains(scope.names + name);
  throw InputError(reference.location,
                   fmt::format("In {}: `{}` names '{}', {}", reader.label(), key, name,
                               comes_later ? "which does not end before this layer. List that one first."
                                           : "but no earlier layer has that name." + suggestion(name, known)));
}

}  // namespace lamina
