#pragma once

#include <lamina/abi.h>

#include <string>

namespace lamina {

/// A plugin's own includes stand inside its namespace, so these must come first.
std::string sdk_includes();

/// A plugin's source, marked with the file that it came from, and with its macros kept to itself.
std::string plugin_source(const LaminaPlugin& plugin);

}  // namespace lamina
