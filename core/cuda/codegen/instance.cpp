#include "cuda/codegen/instance.h"

namespace lamina {
namespace {

/// The type that kernels/context.cuh has for the place's memory.
std::optional<Instance> memory_type(const Place& place) {
  const Name element{place.element == Element::bf16 ? "Bf16" : "Real"};
  const auto in_tensors = [&](const std::string& array) {
    return Instance{"InTensors",
                    {element, Name{"&TensorViews::" + array}, place.offset, place.stride, place.member_stride}};
  };
  using enum Place::Kind;
  switch (place.kind) {
    case arena:
      return Instance{"InArena", {element, place.offset, place.stride, place.common, place.members}};
    case shared:
      return Instance{"InShared", {element, place.offset, place.stride}};
    case strips:
      return Instance{"InStrips", {place.offset, place.stride}};
    case weights:
      return in_tensors("weights");
    case rounded:
      return in_tensors("rounded");
    case transposed:
      return in_tensors("transposed");
    case constants:
      return Instance{"InConstants", {place.offset}};
    case registers:
      break;
  }
  return std::nullopt;
}

struct Printer {
  std::string operator()(std::monostate) const { return "None"; }
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(std::int64_t number) const { return std::to_string(number); }
  std::string operator()(const Name& name) const { return name.text; }

  std::string operator()(const Place& place) const {
    return place.held ? print(Instance{"Held", {*place.held, memory_type(place)}}) : print(memory_type(place));
  }

  std::string operator()(const Instance& instance) const {
    std::vector<std::string> arguments;
    arguments.reserve(instance.arguments.size());
    for (const Argument& argument : instance.arguments) arguments.push_back(print(argument));
    return instance.name + "<" + joined(arguments) + ">";
  }
};

}  // namespace

std::string print(const Argument& argument) { return std::visit(Printer{}, argument.value); }

std::string print(const Description& description) {
  std::string text = "struct " + description.name + " {\n";
  for (const auto& [name, type] : description.aliases) text += "  using " + name + " = " + print(type) + ";\n";
  for (const auto& [name, value] : description.constants)
    text += "  static constexpr auto " + name + " = " + print(value) + ";\n";
  return text + "};";
}

std::string print_call(const Instance& function, const std::string& arguments) {
  return Printer{}(function) + "(" + arguments + ");";
}

std::string joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : ", ") + part;
  return text;
}

}  // namespace lamina
