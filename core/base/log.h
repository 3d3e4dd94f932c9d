#pragma once

#include <string>

namespace lamina {

/// Tells the user, on standard error, of a choice that Lamina made for them. `--quiet` hides it.
void notice(const std::string& message);

/// Tells the user, on standard error, of something that may make the result worse than they expect.
void warn(const std::string& message);

void set_quiet(bool quiet);
bool is_quiet();

/// Hides warnings too, for good: another process gives the same ones.
void mute_log();

/// Shows `line` at the foot of a terminal, in place of the last such line. Messages scroll above it. Empty clears it.
void show_status(const std::string& line);

}  // namespace lamina
