#pragma once

#include <map>
#include <set>
#include <string>

#include "model/model.h"

namespace lamina {

/// Where a list of layers stands: its path by names and by positions, each empty or ending in a dot.
struct Scope {
  std::string names;
  std::string positions;
  bool frozen = false;
  /// The list around it, or null.
  const Scope* outer = nullptr;
};

/// A name or a position, as text.
std::string reference_text(const Value& reference);

/// The layers of a built model that a name or a position stands for: the layer itself, and those inside it.
std::vector<int> layers_named(const Model& model, const std::string& reference);
std::vector<std::string> layer_names(const Model& model);

/// The names of the layers that a model has so far, by which later layers refer to them.
class LayerNames {
 public:
  /// An entry of a list of layers. A Repeat is one entry, and its output is that of its last layer.
  struct Entry {
    std::string name;
    /// An index into `Model::layers`, or `input_layer`.
    int output = input_layer;
  };

  /// `layers` is the config's whole list.
  explicit LayerNames(const Value& layers) : config_(layers) {}

  /// Gives the layer its path, which no other may have.
  void begin(Layer& layer, const Scope& scope, std::size_t position);
  /// From now on its name and its position stand for `output`, an index into `Model::layers`.
  void finish(const std::string& name, const Scope& scope, std::size_t position, int output);

  /// The entry that `reference` names, or the model's input. `reference` is the value of `key` in `reader`. A name is
  /// looked for in the reader's own list, and then in each list around that.
  Entry find(const Layer& reader, const char* key, const Value& reference, const Scope& scope) const;

  /// As in Model.
  std::map<std::string, std::string> names_by_path() const;
  std::vector<std::string> all() const { return {begun_.begin(), begun_.end()}; }
  std::size_t count() const { return begun_.size(); }

 private:
  const Value& config_;
  std::set<std::string> begun_;
  std::map<std::string, Entry> finished_;
};

}  // namespace lamina
