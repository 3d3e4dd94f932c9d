#pragma once

#include <filesystem>
#include <string>

#include "base/value.h"

namespace lamina {

/// Reads one YAML document. Each node knows its line and column.
Value load_yaml(const std::filesystem::path& file);

/// Reads YAML that stands in no file, such as an argument. The place of each node is `source` alone.
Value parse_yaml(const std::string& text, const std::string& source);

/// YAML that reads back as the same value, here and in readers of YAML 1.1.
std::string to_yaml(const Value& value);

/// The same on one line, in flow style.
std::string to_yaml_line(const Value& value);

}  // namespace lamina
