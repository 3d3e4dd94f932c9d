#include "learner/device_choice.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/context.h"
#include "base/log.h"
#include "cpu/cpu_device.h"
#include "engine/dense_device.h"

namespace lamina {
namespace {

Location place_of(const std::string& name) { return {option_name("device") + " " + name}; }

/// The N of "cuda:N", or nothing for a name without one. An invalid name is an InputError.
std::optional<int> gpu_index(const std::string& name) {
  if (name == "auto" || name == "cpu" || name == "cuda") return std::nullopt;
  constexpr std::string_view prefix = "cuda:";
  if (name.starts_with(prefix)) {
    int index = -1;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + prefix.size(), end, index).ptr == end && index >= 0) return index;
  }
  throw InputError(place_of(name), "The device must be auto, cpu, cuda or cuda:N.");
}

/// Unlike opening a GPU, this is quick.
bool could_have_gpu() { return has_cuda_compiler() && dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

std::string without_full_stop(std::string text) {
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace

void check_device_name(const std::string& name) { gpu_index(name); }

DeviceChoice::DeviceChoice(DeviceRequest request) : request_(std::move(request)) {
  if (request_.name == "cpu") return;
  const auto open_gpu = [index = gpu_index(request_.name), turn = request_.local_rank] {
    CudaProbe probe = open_cuda(index.value_or(turn % std::max(count_gpus(), 1)));
    if (probe.device) probe.device = with_dense_inputs(std::move(probe.device));
    return probe;
  };
  probe_ = std::async(std::launch::async, in_this_context(open_gpu));
  // The commonest refusal need not wait until the data is read.
  if (request_.name.starts_with("cuda") && !could_have_gpu()) get();
}

bool DeviceChoice::could_be_gpu() const { return probe_.valid() && could_have_gpu(); }

// A shared future may be waited for on several threads only through a copy for each.
Device* DeviceChoice::gpu() const { return probe_.valid() ? std::shared_future(probe_).get().device.get() : nullptr; }

Device& DeviceChoice::get() {
  if (device_ != nullptr) return *device_;
  const std::string why_not = probe_.valid() ? without_full_stop(probe_.get().why_not) : "";
  std::string reason = fmt::format("as {} asks", option_name("device"));
  if (request_.name == "auto") {
    reason = gpu() != nullptr ? "the first GPU" : "since no GPU can be used: " + why_not;
  } else if (request_.name != "cpu" && gpu() == nullptr) {
    throw InputError(place_of(request_.name), fmt::format("No such GPU can be used: {}.", why_not));
  }
  if (gpu() == nullptr) cpu_ = open_cpu();
  device_ = cpu_ ? cpu_.get() : gpu();
  notice(fmt::format("Device: {} ({}), {}.", device_->id(), device_->description(), reason));
  return *device_;
}

}  // namespace lamina
