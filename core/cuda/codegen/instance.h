#pragma once

// Typed descriptions of the types and calls in the generated CUDA. Only `print` turns them into text. The templates in
// kernels/ that they instantiate are called skeletons.

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "plan/plan.h"

namespace lamina {

/// Where a kernel finds the rows of a matrix. Each kind is one of the place types in kernels/context.cuh.
struct Place {
  enum class Kind {
    /// The trial's arena, which has the plan's buffers and further room that kernels have reserved.
    arena,
    /// A block's shared memory, as rows or as the strips that warpgroups read.
    shared,
    strips,
    /// The trial's weights, their bf16 copy, and that copy's transpose.
    weights,
    rounded,
    transposed,
    /// Run::constants.
    constants,
    /// No memory at all, for a matrix that is only `held`.
    registers,
  };
  Kind kind = Kind::arena;
  Element element = Element::f32;
  /// It counts bytes in the arena and in shared memory, and values elsewhere.
  std::int64_t offset = 0;
  /// The values from one row, or one strip, to the next. With 0, one vector serves all rows.
  std::int64_t stride = 0;
  /// All trials read the first trial's buffer.
  bool common = false;
  /// A buffer has `members` rows for each row of the batch. A tensor has a copy for each member, and the copies are
  /// `member_stride` values apart.
  int members = 1;
  std::int64_t member_stride = 0;
  /// The matrix also stays in registers, from this fragment of Context::held on.
  std::optional<int> held = {};
};

/// An identifier that takes no template arguments, such as a generated struct or an enumerator.
struct Name {
  std::string text;
};

struct Argument;

/// A template with its arguments: `Instance{"AddUp", {place, 8}}`.
struct Instance {
  std::string name;
  std::vector<Argument> arguments;
};

/// A template's argument. An empty optional stands for the skeletons' type None.
struct Argument {
  std::variant<std::monostate, bool, std::int64_t, Name, Place, Instance> value;

  Argument(std::nullopt_t) {}
  Argument(Name name) : value(std::move(name)) {}
  Argument(Place place) : value(place) {}
  Argument(Instance instance) : value(std::move(instance)) {}
  template <std::integral T>
  Argument(T number) : value(std::conditional_t<std::same_as<T, bool>, bool, std::int64_t>(number)) {}
  template <class T> Argument(const std::optional<T>& maybe) {
    if (maybe) value = Argument(*maybe).value;
  }
};

/// A struct that only names types and constants, for a skeleton that would otherwise need many template arguments.
struct Description {
  std::string name;
  std::vector<std::pair<std::string, Argument>> aliases = {};
  std::vector<std::pair<std::string, Argument>> constants = {};

  void alias(std::string member, Argument type) { aliases.emplace_back(std::move(member), std::move(type)); }
  void constant(std::string member, Argument value) { constants.emplace_back(std::move(member), std::move(value)); }
};

/// The struct's definition.
std::string print(const Description& description);

/// The argument as CUDA source.
std::string print(const Argument& argument);

/// A statement that calls a function template: `name<...>(arguments);`.
std::string print_call(const Instance& function, const std::string& arguments);

/// The parts with commas between them.
std::string joined(const std::vector<std::string>& parts);

}  // namespace lamina
