#include "base/installation.h"

#include <dlfcn.h>
#include <link.h>

namespace lamina {
namespace {

namespace fs = std::filesystem;

/// The loader's name for a library may be relative, so it is resolved before the program can change its folder.
const fs::path own_file = []() noexcept {
  static const char landmark = 0;
  Dl_info unused{};
  link_map* object = nullptr;
  dladdr1(&landmark, &unused, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool is_library = object != nullptr && *object->l_name != '\0';
  std::error_code unknown;
  return fs::canonical(is_library ? object->l_name : "/proc/self/exe", unknown);
}();

}  // namespace

fs::path installation_root() {
  const fs::path root = own_file.parent_path().parent_path();
  // In a build folder, the library and some programs lie one level deeper than the runner.
  const bool is_deeper = !fs::exists(root / "lib" / "lamina") && !fs::exists(root / "layers") &&
                         fs::exists(root.parent_path() / "layers" / "linear.so");
  return is_deeper ? root.parent_path() : root;
}

fs::path find_module(const std::string& name, const fs::path& build_folder) {
  const fs::path root = installation_root();
  for (const fs::path& folder : {root / "lib" / "lamina", root / build_folder}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  return {};
}

}  // namespace lamina
