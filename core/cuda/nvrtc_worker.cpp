// This program links none of the core, so that it starts within a millisecond.

#include "cuda/nvrtc_worker.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "base/shared_library.h"

namespace lamina {
namespace {

using Outcome = WorkerReply::Outcome;

/// Ends the process at once, since freeing what NVRTC holds would only keep the caller waiting.
[[noreturn]] void reply(Outcome outcome, const std::string& text) {
  const WorkerReply head{outcome, text.size()};
  std::fwrite(&head, sizeof head, 1, stdout);
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
  // Only closing would not end the output if the caller had meanwhile forked, and so copied this descriptor.
  shutdown(STDOUT_FILENO, SHUT_WR);
  std::_Exit(EXIT_SUCCESS);
}

void* found(void* address) {
  if (address == nullptr) reply(Outcome::failed, dlerror());
  return address;
}

struct Library {
  explicit Library(const char* file) : handle(found(dlopen(file, RTLD_LAZY))) {}
  void* symbol(const char* name) const { return found(dlsym(handle, name)); }

  void* handle;
};

[[noreturn]] void compile(const Library& nvrtc, const std::string& kernel, std::span<char*> options) {
  LAMINA_IMPORT(nvrtc, nvrtcCreateProgram);
  LAMINA_IMPORT(nvrtc, nvrtcAddNameExpression);
  LAMINA_IMPORT(nvrtc, nvrtcCompileProgram);
  LAMINA_IMPORT(nvrtc, nvrtcGetProgramLogSize);
  LAMINA_IMPORT(nvrtc, nvrtcGetProgramLog);
  LAMINA_IMPORT(nvrtc, nvrtcGetCUBINSize);
  LAMINA_IMPORT(nvrtc, nvrtcGetCUBIN);
  LAMINA_IMPORT(nvrtc, nvrtcGetLoweredName);
  LAMINA_IMPORT(nvrtc, nvrtcGetErrorString);
  const auto check = [&](nvrtcResult result) {
    if (result != NVRTC_SUCCESS) reply(Outcome::failed, nvrtcGetErrorString(result));
  };

  std::vector<std::string> fields;
  for (std::string field; std::getline(std::cin, field, '\0');) fields.push_back(field);
  if (fields.empty()) reply(Outcome::failed, "it was given no source");
  std::vector<const char*> names, texts;
  for (std::size_t i = 1; i < fields.size(); ++i) (i % 2 == 1 ? names : texts).push_back(fields[i].c_str());
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, fields.front().c_str(), "generated.cu", static_cast<int>(texts.size()),
                           texts.data(), names.data()));
  if (!kernel.empty()) check(nvrtcAddNameExpression(program, kernel.c_str()));

  std::size_t size = 0;
  if (nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) != NVRTC_SUCCESS) {
    check(nvrtcGetProgramLogSize(program, &size));
    std::string log(size, '\0');
    check(nvrtcGetProgramLog(program, log.data()));
    log.pop_back();
    reply(Outcome::rejected, log);
  }
  const char* lowered = "";
  if (!kernel.empty()) check(nvrtcGetLoweredName(program, kernel.c_str(), &lowered));
  check(nvrtcGetCUBINSize(program, &size));
  std::string image(size, '\0');
  check(nvrtcGetCUBIN(program, image.data()));
  reply(Outcome::compiled, lowered + ("\n" + image));
}

}  // namespace
}  // namespace lamina

int main(int argc, char** argv) {
  using namespace lamina;
  if (argc < 4) {
    std::fputs("Lamina runs this program to compile its kernels. It has no other use.\n", stderr);
    return EXIT_FAILURE;
  }
  // It blocks all other signals, and would otherwise outlive a caller that was interrupted.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::ios::sync_with_stdio(false);
  // NVRTC opens its built-ins by name, which finds them outside the loader's path only if they are open already.
  const Library builtins(argv[2]);
  compile(Library(argv[1]), argv[3], std::span(argv, argc).subspan(4));
}
