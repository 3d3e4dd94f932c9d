#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lamina {

/// Runs a program that first reads all of its standard input, and returns what it then wrote to standard output.
/// `command` starts with the program's path. The exit status is not known, since a program that embeds Lamina may
/// collect it first, so the output must show whether it is complete.
std::string output_of_program(std::vector<std::string> command, std::string_view input);

}  // namespace lamina
