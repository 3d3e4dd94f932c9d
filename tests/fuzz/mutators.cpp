#include <libdeflate.h>

#include <cmath>
#include <cstring>
#include <random>

#include "audio/settings.h"
#include "config/config.h"
#include "config/yaml.h"
#include "harness.h"
#include "prepare/data_options.h"
#include "series/window.h"

namespace lamina::fuzz {
namespace {

const std::vector<double> edge_numbers = {0,     1,      -1,         2,      3,        0.5,    100,
                                          1e5,   0x1p24, 0x1p31 - 1, 0x1p31, 0x1p32,   0x1p53, 1e-300,
                                          1e300, -1e300, 1e-320,     NAN,    HUGE_VAL, -0x1p31};

/// The keys and the words that Lamina declares anywhere.
struct Vocabulary {
  Vocabulary() {
    for (const auto specs : {config_specs(), train_specs(), pretrain_specs(), sweep_specs(), range_specs(),
                             data_option_specs(), window_specs(), audio_specs()}) {
      add(specs);
    }
    for (const auto components : {schedule_specs(), normalizer_specs()}) {
      for (const ComponentSpec& component : components) add(component);
    }
    for (const Plugin& plugin : registry().plugins()) add(plugin.spec);
  }

  void add(const ComponentSpec& component) {
    words.push_back(component.type);
    add(component.options);
  }

  void add(std::span<const OptionSpec> specs) {
    for (const OptionSpec& spec : specs) {
      keys.push_back(spec.name);
      words.insert(words.end(), spec.choices.begin(), spec.choices.end());
    }
  }

  std::vector<std::string> keys;
  std::vector<std::string> words = {""};
};

const Vocabulary& vocabulary() {
  static const Vocabulary known;
  return known;
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t count) { return random_() % count; }
  template <class Item> Item pick(const std::vector<Item>& items) { return items[below(items.size())]; }

  /// Bytes that hold doubles.
  void change(std::string& numbers) {
    const double number = pick(edge_numbers);
    const std::size_t count = numbers.size() / sizeof number;
    if (count > 0) std::memcpy(&numbers[below(count) * sizeof number], &number, sizeof number);
  }

  void change(Value& root) {
    nodes_.clear();
    collect(root);
    Value& node = *pick(nodes_);
    const bool keeps_kind = below(4) != 0;
    if (keeps_kind && node.is_map()) return change_map(node);
    if (keeps_kind && node.is_list()) return change_list(node.items());
    if (keeps_kind && node.is_number()) {
      node = below(2) == 0 ? edge_number() : node.number() + static_cast<double>(below(5)) - 2;
    } else {
      node = keeps_kind && node.is_text() ? word() : any_value();
    }
  }

 private:
  void collect(Value& node) {
    nodes_.push_back(&node);
    if (node.is_list()) {
      for (Value& item : node.items()) collect(item);
    } else if (node.is_map()) {
      for (const Value::Entry& entry : node.entries()) collect(*node.find(entry.key));
    }
  }

  Value edge_number() { return below(8) == 0 ? Value(below(2) == 0 ? INT64_MAX : INT64_MIN) : pick(edge_numbers); }

  Value word() {
    const Value& other = *pick(nodes_);
    return other.is_text() ? other : pick(vocabulary().words);
  }

  Value any_value() {
    const Value other = *pick(nodes_);
    return pick<Value>({edge_number(), edge_number(), word(), other, other, Value::list({other}), below(2) == 0,
                        Value(), Value::list(), Value::map()});
  }

  void change_map(Value& map) {
    if (map.entries().empty() || below(3) != 0) {
      map.set(pick(vocabulary().keys), any_value());
    } else {
      map.erase(pick(map.entries()).key);
    }
  }

  void change_list(std::vector<Value>& items) {
    if (!items.empty() && below(3) == 0) {
      items.erase(items.begin() + below(items.size()));
    } else {
      const Value item = items.empty() || below(2) == 0 ? any_value() : pick(items);
      items.insert(items.begin() + below(items.size() + 1), item);
    }
  }

  std::mt19937 random_;
  std::vector<Value*> nodes_;
};

}  // namespace

std::string mutate_yaml(std::string_view bytes, unsigned seed) {
  Value document = parse_yaml(std::string(bytes), "input");
  Mutator(seed).change(document);
  return to_yaml(document);
}

std::string mutate_safetensors(std::string_view bytes, unsigned seed) {
  std::uint64_t length = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&length), sizeof length));
  Value header = parse_json(bytes.substr(0, length), "input");
  std::string data(bytes.substr(std::min<std::size_t>(length, bytes.size())));

  Mutator mutator(seed);
  Value* metadata = header.find("__metadata__");
  if (mutator.below(6) == 0) {
    mutator.change(data);
  } else if (mutator.below(6) == 0 || metadata == nullptr || metadata->entries().empty()) {
    mutator.change(header);
  } else {
    // Most entries of the metadata are JSON within text. The longer of two has more to change.
    const Value::Entry one = mutator.pick(metadata->entries()), other = mutator.pick(metadata->entries());
    const Value::Entry& entry = one.value.text().size() > other.value.text().size() ? one : other;
    Value inner = parse_json(entry.value.text(), "input");
    mutator.change(inner);
    metadata->set(entry.key, to_json(inner));
  }
  const std::string json = to_json(header);
  length = json.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + json + data;
}

std::string mutate_cache(std::string_view bytes, unsigned seed) {
  auto [matrices, json] = split_cache(bytes);
  Value description = parse_json(json, "input");
  Mutator mutator(seed);
  if (mutator.below(3) == 0) {
    mutator.change(matrices);
    description.set("checksum", std::int64_t{libdeflate_crc32(0, matrices.data(), matrices.size())});
  } else {
    mutator.change(description);
  }
  return join_cache(matrices, to_json(description));
}

}  // namespace lamina::fuzz
