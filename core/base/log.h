#pragma once

// Messages go to the observer of the calling thread's `Context`. The core itself prints nothing.

#include <string>
#include <string_view>

namespace lamina {

/// Tells the user of a choice that Lamina made for them.
void notice(const std::string& message);

/// Tells the user of something that may make the result worse than they expect.
void warn(const std::string& message);

/// For a message that names an option which is no key of the config. The runner spells "out" as "--out".
std::string option_name(std::string_view option);

}  // namespace lamina
