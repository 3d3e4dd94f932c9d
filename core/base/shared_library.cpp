#include "base/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include "base/error.h"

namespace lamina {

SharedLibrary::SharedLibrary(const std::string& name, const std::string& folder)
    : name_(name), handle_(dlopen(name.c_str(), RTLD_LAZY)) {
  if (handle_ == nullptr) handle_ = dlopen((folder + "/" + name).c_str(), RTLD_LAZY);
  if (handle_ == nullptr) {
    throw RunError("Cannot load " + name + " (" + dlerror() + "). Install it, or add its folder to LD_LIBRARY_PATH.");
  }
  link_map* loaded = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  file_ = std::filesystem::absolute(loaded->l_name);
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) throw RunError(name_ + " has no function " + name + ". It may be too old.");
  return address;
}

}  // namespace lamina
