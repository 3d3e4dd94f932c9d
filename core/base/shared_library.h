#pragma once

#include <filesystem>
#include <string>

namespace lamina {

/// A library that is opened when it is first needed, not when the program starts, and then stays open.
class SharedLibrary {
 public:
  /// Looks where the system's loader does, and then in `folder`. A failure is a RunError.
  SharedLibrary(const std::string& name, const std::string& folder);

  void* symbol(const char* name) const;
  /// The absolute path at which it was found.
  const std::filesystem::path& file() const { return file_; }

 private:
  std::string name_;
  void* handle_;
  std::filesystem::path file_;
};

}  // namespace lamina

/// Declares a variable or a member that is the library's function of this name, with the type from its header.
// NOLINTBEGIN(bugprone-macro-parentheses): `function` is a name that is being declared.
#define LAMINA_IMPORT(library, function) \
  decltype(&::function) function = reinterpret_cast<decltype(&::function)>((library).symbol(#function))
// NOLINTEND(bugprone-macro-parentheses)
