#include "cuda/compiler.h"

#include <cuda_runtime_api.h>
#include <fmt/core.h>
#include <nvrtc.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>
#include <sstream>

#include "base/checksum.h"
#include "base/child_process.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/parallel.h"
#include "base/shared_library.h"
#include "cuda/gpu_rules.h"
#include "cuda/nvrtc_worker.h"

namespace lamina {
namespace {

namespace fs = std::filesystem;

/// This process only asks NVRTC about itself. The compiling is done by nvrtc_worker.
struct Nvrtc {
  SharedLibrary library{fmt::format("libnvrtc.so.{}", CUDART_VERSION / 1000), LAMINA_CUDA_FOLDER};
  LAMINA_IMPORT(library, nvrtcGetErrorString);
  LAMINA_IMPORT(library, nvrtcVersion);
  LAMINA_IMPORT(library, nvrtcGetNumSupportedArchs);
  LAMINA_IMPORT(library, nvrtcGetSupportedArchs);
  SharedLibrary builtins{"libnvrtc-builtins.so." + version(), LAMINA_CUDA_FOLDER};

  std::pair<int, int> release() const {
    std::pair<int, int> numbers;
    check(nvrtcVersion(&numbers.first, &numbers.second));
    return numbers;
  }

  std::string version() const { return fmt::format("{}.{}", release().first, release().second); }

  /// Its version leaves out the patch level, which the size of its file tells apart.
  std::string identity() const {
    std::error_code unknown;
    return fmt::format("{}-{}", version(), fs::file_size(library.file(), unknown));
  }

  int target_for(int architecture) const {
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    std::vector<int> supported(count);
    check(nvrtcGetSupportedArchs(supported.data()));
    if (const std::optional<int> target = architecture_to_compile_for(architecture, supported)) return *target;
    throw RunError(
        fmt::format("This GPU is sm_{}, and NVRTC {} compiles only for sm_{} to sm_{}. Build Lamina with a CUDA "
                    "Toolkit that knows the GPU, or use the CPU.",
                    architecture, version(), supported.front(), supported.back()));
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) throw RunError(fmt::format("NVRTC failed: {}.", nvrtcGetErrorString(result)));
  }
};

std::vector<std::string> options_for(const Compilation& compilation) {
  std::vector<std::string> options{
      "--std=c++20", "--device-as-default-execution-space", "--disable-warnings",
      // Warpgroup products need the variant that runs on sm_90 alone.
      fmt::format("--gpu-architecture=sm_{}{}", compilation.architecture, compilation.architecture == 90 ? "a" : ""),
      compilation.precision == Precision::fp64 ? "-DLAMINA_REAL=double" : "-DLAMINA_REAL=float"};
  // These are off by at most two units in the last place of an fp32 value, which is then rounded to bf16.
  if (compilation.precision == Precision::bf16) {
    options.insert(options.end(), {"--prec-div=false", "--prec-sqrt=false", "--ftz=true", "-DLAMINA_FAST_MATH"});
  }
  return options;
}

/// The first few errors, as `file:line: error: cause` with the line's text, without the notes on instantiation.
std::string errors_in(const std::string& log) {
  constexpr int most = 4;
  std::istringstream lines(log);
  std::string errors;
  int count = 0;
  for (std::string line; count < most && std::getline(lines, line);) {
    const std::size_t close = line.find("): ");
    const std::size_t open = line.rfind('(', close);
    if (close == std::string::npos || open == std::string::npos || line.find("error", close) == std::string::npos)
      continue;
    errors += "\n" + line.replace(close, 1, "").replace(open, 1, ":");
    if (std::getline(lines, line)) errors += "\n" + line;
    ++count;
  }
  return count == 0 || errors.starts_with("\nlamina/") || errors.starts_with("\ncuda/") ? "\n" + log.substr(0, 6000)
                                                                                        : errors;
}

const Nvrtc& loaded_nvrtc() {
  static const Nvrtc nvrtc;
  return nvrtc;
}

/// Permission to run one compilation. Each takes a few hundred MB, so the constructor waits until fewer are running
/// than the caller's context has threads.
class Turn {
 public:
  Turn() {
    for (int seen = running; seen >= thread_count() || !running.compare_exchange_weak(seen, seen + 1); seen = running) {
      if (seen >= thread_count()) running.wait(seen);
    }
  }
  ~Turn() {
    --running;
    running.notify_all();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  // Unlike a condition variable, this has no destructor that a forked child could hang in.
  static inline std::atomic<int> running = 0;
};

std::vector<std::string> worker_command(Compilation compilation) {
  const fs::path worker = find_module("nvrtc_worker", "core/cuda");
  if (worker.empty()) {
    throw RunError(
        fmt::format("Cannot compile for the GPU, since the installation in {} lacks lib/lamina/nvrtc_worker.",
                    installation_root().string()));
  }
  const Nvrtc& nvrtc = loaded_nvrtc();
  compilation.architecture = nvrtc.target_for(compilation.architecture);
  std::vector<std::string> command{worker, nvrtc.library.file(), nvrtc.builtins.file(), compilation.kernel};
  std::ranges::move(options_for(compilation), std::back_inserter(command));
  // From this release on, NVRTC has a cache too, which would only repeat ours.
  if (nvrtc.release() >= std::pair(12, 9)) command.emplace_back("--no-cache");
  return command;
}

/// The worker and the cache both keep a cubin as the kernel's name, a line break and the image.
Cubin unpacked_cubin(std::string_view bytes) {
  const std::size_t name_end = bytes.find('\n');
  return {std::string(bytes.substr(name_end + 1)), std::string(bytes.substr(0, name_end))};
}

Cubin run_nvrtc(const Compilation& compilation) {
  // A zero byte in a plugin's source ends it, as it would for any C string.
  std::string input = compilation.source.substr(0, compilation.source.find('\0')) + '\0';
  for (const EmbeddedHeader& header : embedded_headers()) input += std::string(header.name) + '\0' + header.text + '\0';
  const Turn turn;
  const std::string output = output_of_program(worker_command(compilation), input);
  WorkerReply reply;
  if (output.size() >= sizeof reply) std::memcpy(&reply, output.data(), sizeof reply);
  if (output.size() != sizeof reply + reply.bytes)
    throw RunError("NVRTC ended before it had compiled a kernel. The machine may have run out of memory.");
  const std::string text = output.substr(sizeof reply);
  if (reply.outcome == WorkerReply::Outcome::compiled) return unpacked_cubin(text);
  if (reply.outcome == WorkerReply::Outcome::failed) throw RunError(fmt::format("NVRTC failed: {}.", text));
  throw InputError("The model's code does not compile for the GPU, where a plugin has no standard library:" +
                   errors_in(text));
}

std::string checksum_line(std::string_view content) { return fmt::format("{:016x}\n", checksum(content)); }

/// A cached file starts with its checksum. One that is damaged is simply compiled again.
std::optional<Cubin> read_cached(const fs::path& file) {
  std::ostringstream content;
  content << std::ifstream(file, std::ios::binary).rdbuf();
  const std::string bytes = content.str();
  const std::size_t start = checksum_line({}).size();
  if (bytes.size() < start || !bytes.starts_with(checksum_line(std::string_view(bytes).substr(start))))
    return std::nullopt;
  return unpacked_cubin(std::string_view(bytes).substr(start));
}

void write_cached(const fs::path& file, const Compilation& compilation, const Cubin& cubin) {
  const std::string content = cubin.kernel + "\n" + cubin.image;
  std::error_code shows_in_writing;
  fs::create_directories(file.parent_path(), shows_in_writing);
  try {
    write_file(file, checksum_line(content) + content);
    // The source is kept for whoever wants to read what ran.
    write_file(fs::path(file).replace_extension(".cu"), compilation.source);
  } catch (const RunError&) {
    static std::once_flag warned;
    std::call_once(warned, [&] {
      warn(
          fmt::format("Cannot keep compiled kernels in {}, so every run compiles them again. Set LAMINA_CACHE to a "
                      "writable folder.",
                      file.parent_path().string()));
    });
  }
}

}  // namespace

std::string cache_key(const Compilation& compilation) {
  static const std::uint64_t headers = [] {
    std::uint64_t sum = checksum(loaded_nvrtc().identity());
    for (const EmbeddedHeader& header : embedded_headers()) sum = checksum(header.text, sum);
    return sum;
  }();
  std::string content = compilation.source + compilation.kernel;
  for (const std::string& option : options_for(compilation)) content += option;
  return fmt::format("{:016x}{:016x}", checksum(content, headers), checksum(content, ~headers));
}

Cubin compile(const Compilation& compilation) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return run_nvrtc(compilation);
  const fs::path file = folder / (cache_key(compilation) + ".kernels");
  if (auto cached = read_cached(file)) return *cached;
  Cubin cubin = run_nvrtc(compilation);
  write_cached(file, compilation, cubin);
  return cubin;
}

}  // namespace lamina
