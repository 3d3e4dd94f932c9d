#include "export/graph.h"

#include <numeric>

namespace lamina {
namespace {

template <class Stored> std::string bytes_of(const std::vector<double>& values) {
  const std::vector<Stored> stored(values.begin(), values.end());
  return {reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(Stored)};
}

}  // namespace

int Graph::add_constant(Type type, const std::vector<std::int64_t>& shape, const std::vector<double>& values) {
  const auto encode = type == Type::int64     ? bytes_of<std::int64_t>
                      : type == Type::float64 ? bytes_of<double>
                                              : bytes_of<float>;
  constants_.push_back({values_, type, shape, encode(values)});
  return values_++;
}

int Graph::constant(bool is_int64, const std::vector<std::int64_t>& shape, const std::vector<double>& values) {
  return add_constant(is_int64 ? Type::int64 : Type::float32, shape, values);
}

int Graph::vector(const std::vector<double>& values, Type type) {
  return add_constant(type, {std::ssize(values)}, values);
}

int Graph::node(const std::string& op, const std::vector<int>& inputs,
                const std::vector<std::pair<std::string, std::int64_t>>& attributes) {
  nodes_.push_back({values_, op, inputs, {attributes.begin(), attributes.end()}});
  return values_++;
}

int Graph::input(std::string name, Type type, std::vector<std::string> columns) {
  inputs_.push_back({values_, std::move(name), type, std::move(columns)});
  return values_++;
}

void Graph::output(int value, std::string name, std::vector<std::string> columns, std::string rows, Type type) {
  // A node of its own, since the value may also be an input or another output.
  outputs_.push_back({op("Identity", {value}), std::move(name), type, std::move(columns), std::move(rows)});
}

int Graph::columns(int matrix, const std::vector<double>& places) {
  return node("Gather", {matrix, vector(places, Type::int64)}, {{"axis", 1}});
}

int Graph::side_by_side(const std::vector<int>& matrices) {
  return matrices.size() == 1 ? matrices.front() : node("Concat", matrices, {{"axis", 1}});
}

int Graph::look_up(int value, Attribute keys, std::vector<std::int64_t> codes) {
  const char* keys_name = std::holds_alternative<std::vector<float>>(keys)         ? "keys_floats"
                          : std::holds_alternative<std::vector<std::string>>(keys) ? "keys_strings"
                                                                                   : "keys_int64s";
  nodes_.push_back(
      {values_,
       "LabelEncoder",
       {value},
       {{keys_name, std::move(keys)}, {"values_int64s", std::move(codes)}, {"default_int64", std::int64_t{0}}},
       true});
  return values_++;
}

int Graph::name_of(int places, std::vector<std::string> names) {
  std::vector<std::int64_t> keys(names.size());
  std::iota(keys.begin(), keys.end(), 0);
  nodes_.push_back({values_,
                    "LabelEncoder",
                    {places},
                    {{"keys_int64s", std::move(keys)}, {"values_strings", std::move(names)}},
                    true});
  return values_++;
}

int Graph::scan(int first_state, int rows, const std::function<int(int state, int row)>& step) {
  const int state = values_++, row = values_++;
  const auto first = std::ssize(nodes_);
  op("Identity", {step(state, row)});
  std::vector<Node> body(nodes_.begin() + first, nodes_.end());
  nodes_.resize(first);
  nodes_.push_back({values_,
                    "Scan",
                    {first_state, rows},
                    {{"num_scan_inputs", std::int64_t{1}}},
                    false,
                    std::move(body),
                    {state, row}});
  return values_++;
}

std::vector<bool> Graph::needed() const {
  std::vector<bool> needed(values_);
  for (const Port& output : outputs_) needed[output.value] = true;
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    if (!needed[node->value]) continue;
    for (const int input : node->inputs) needed.at(input) = true;
    for (const Node& inner : node->body) {
      for (const int input : inner.inputs) needed.at(input) = true;
    }
  }
  return needed;
}

}  // namespace lamina
