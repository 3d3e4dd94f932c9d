#pragma once

#include <cstdint>
#include <filesystem>

namespace lamina {

/// The machine's memory, or the limit of this process's control group where that is less. It is not what is free.
/// Where the `Context` shares the machine with other processes, it is this one's part.
std::int64_t machine_bytes();

/// $LAMINA_CACHE, $XDG_CACHE_HOME/lamina or ~/.cache/lamina. Empty where the environment names none of them.
std::filesystem::path cache_folder();

}  // namespace lamina
