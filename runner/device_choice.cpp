#include "device_choice.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/context.h"
#include "base/log.h"
#include "cpu/cpu_device.h"
#include "team.h"

namespace lamina {
namespace {

/// Nothing where the request leaves that open.
std::optional<int> gpu_index(const std::string& request) {
  if (request == "auto" || request == "cuda") return std::nullopt;
  constexpr std::string_view prefix = "cuda:";
  if (request.starts_with(prefix)) {
    int index = -1;
    const char* end = request.data() + request.size();
    if (std::from_chars(request.data() + prefix.size(), end, index).ptr == end && index >= 0) return index;
  }
  throw InputError({"--device " + request}, "The device must be auto, cpu, cuda or cuda:N.");
}

/// The ranks on one machine take its GPUs in turn.
CudaProbe open_gpu(std::optional<int> index) {
  const int local_rank = team() != nullptr ? team()->local_rank : 0;
  return open_cuda(index.value_or(local_rank % std::max(count_gpus(), 1)));
}

/// Unlike opening a GPU, this is quick.
bool could_have_gpu() { return has_cuda_compiler() && dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

std::string without_full_stop(std::string text) {
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace

Flag device_flag() {
  return {
      "--device", "DEVICE", "auto (the default), cpu, cuda or cuda:N", Flag::Count::optional, {"auto", "cpu", "cuda"}};
}

DeviceChoice::DeviceChoice(const Arguments& arguments) : request_(arguments.text("--device", "auto")) {
  if (request_ != "cpu")
    probe_ = std::async(std::launch::async, in_this_context([index = gpu_index(request_)] { return open_gpu(index); }));
  // The commonest refusal need not wait until the data is read.
  if (request_.starts_with("cuda") && !could_have_gpu()) get();
}

Device& DeviceChoice::get() {
  if (device_) return *device_;
  CudaProbe probe = probe_.valid() ? probe_.get() : CudaProbe();
  const std::string why_not = without_full_stop(probe.why_not);
  std::string reason = "as --device asks";
  if (request_ == "auto") {
    reason = probe.device ? "the first GPU" : "since no GPU can be used: " + why_not;
  } else if (request_ != "cpu" && !probe.device) {
    throw InputError({"--device " + request_}, fmt::format("No such GPU can be used: {}.", why_not));
  }
  device_ = probe.device ? std::move(probe.device) : open_cpu();
  notice(fmt::format("Device: {} ({}), {}.", device_->id(), device_->description(), reason));
  return *device_;
}

}  // namespace lamina
