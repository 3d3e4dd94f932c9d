#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace lamina {

/// The machine's memory, or the limit of this process's control group where that is less. It is not what is free.
/// Where the `Context` shares the machine with other processes, it is this one's part.
std::int64_t machine_bytes();

/// What the kernel could give out without swapping, the page cache included. Empty where it does not say.
std::optional<std::int64_t> available_bytes();

/// The cores' worth of time that this process's control group may use, rounded up. Empty where it has no such limit.
/// `root` holds proc and sys.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

/// $LAMINA_CACHE, $XDG_CACHE_HOME/lamina or ~/.cache/lamina. Empty where the environment names none of them.
std::filesystem::path cache_folder();

}  // namespace lamina
