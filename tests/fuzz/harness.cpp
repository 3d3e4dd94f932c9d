#include "harness.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t max_size);

namespace lamina::fuzz {
namespace {

namespace fs = std::filesystem;

struct Target {
  std::string_view name;
  void (*run)(std::string_view);
  std::string (*mutate)(std::string_view, unsigned) = nullptr;
};

// Text, arrays, JSON and ARFF take the same way in, and differ in their seeds.
constexpr Target targets[] = {{"config", try_config, mutate_yaml},
                              {"model", try_model, mutate_safetensors},
                              {"checkpoint", try_checkpoint, mutate_safetensors},
                              {"text", try_table},
                              {"arrays", try_table},
                              {"json", try_table},
                              {"arff", try_table},
                              {"workbook", try_workbook},
                              {"pfile", try_pfile},
                              {"cache", try_cache, mutate_cache}};

const Target* target = nullptr;

struct Scratch {
  Scratch() { fs::create_directories(path); }
  ~Scratch() { fs::remove_all(path); }

  fs::path path = fs::temp_directory_path() / ("lamina-fuzz-" + std::to_string(getpid()));
};

}  // namespace

std::string sample(const std::string& name) { return LAMINA_FUZZ_SAMPLES "/" + name; }

const fs::path& scratch() {
  static const Scratch folder;
  return folder.path;
}

std::string put(const std::string& name, std::string_view bytes) {
  std::ofstream(scratch() / name, std::ios::binary) << bytes;
  return scratch() / name;
}

void require(bool holds, const std::string& claim) {
  if (holds) return;
  std::fprintf(stderr, "It is not true that %s.\n", claim.c_str());
  std::abort();
}

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  for (const Target& each : targets) {
    if (std::count(*arguments, *arguments + *count, "--" + std::string(each.name)) > 0) target = &each;
  }
  require(target != nullptr, "an argument such as --config names a target");
  require(!registry().plugins().empty(), "the built-in plugins are built");
  setenv("LAMINA_CACHE", scratch().c_str(), 1);
  // libFuzzer ends in good order on SIGUSR1, so `ulimit -t` can give it a span of processor time.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  accepts([&] { target->run({data, size}); });
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t max_size, unsigned seed) {
  std::string changed;
  if (target->mutate != nullptr && seed % 4 != 0) accepts([&] { changed = target->mutate({data, size}, seed); });
  if (changed.empty() || changed.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  return changed.copy(data, max_size);
}

}  // namespace lamina::fuzz
