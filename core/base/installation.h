#pragma once

// Lamina's own files are found from the program or library that holds this code, so an installation can be moved.

#include <filesystem>
#include <string>

namespace lamina {

/// The prefix of an installation, or the build folder.
std::filesystem::path installation_root();

/// A module or a program that is used on demand, such as "mpi.so": in lib/lamina, or else in `build_folder` below the
/// root. The path is empty where this build has no such module.
std::filesystem::path find_module(const std::string& name, const std::filesystem::path& build_folder);

}  // namespace lamina
