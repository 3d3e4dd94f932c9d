#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/value.h"

namespace lamina {

/// Sets what a dotted path such as `model.hidden.units` addresses. In a list, a part is an item's `name` or its
/// position. Missing keys are created, and `T` grows into `{type: T}`. Errors, and the new keys, have the place
/// `where`.
void set_path(Value& root, std::string_view path, Value value, const Location& where);

/// Applies the argument of one `--set`: KEY=VALUE, where VALUE is YAML.
void apply_setting(Value& root, const std::string& setting);

struct Difference {
  std::string path;
  /// Null where the key is absent.
  Value before;
  Value after;
};

/// The innermost places at which two trees differ.
std::vector<Difference> differences(const Value& before, const Value& after);

}  // namespace lamina
