#pragma once

#include <future>
#include <memory>
#include <string>

#include "cuda/cuda_device.h"

namespace lamina {

struct DeviceRequest {
  /// "auto", "cpu", "cuda" or "cuda:N".
  std::string name = "auto";
  /// Where the name leaves the GPU open, the ranks on one machine take its GPUs in turn.
  int local_rank = 0;
};

/// Refuses a name that no device could have.
void check_device_name(const std::string& name);

/// The device that a request asks for. A GPU opens on a thread of its own, so make this before reading the data.
class DeviceChoice {
 public:
  explicit DeviceChoice(DeviceRequest request);

  /// The first call waits for the device, and says which it is and why.
  Device& get();

  /// False where it is known without waiting that the device is the CPU.
  bool could_be_gpu() const;
  /// Waits for the GPU without a message, and gives null where there is none. Any thread may call it.
  Device* gpu() const;

 private:
  DeviceRequest request_;
  std::shared_future<CudaProbe> probe_;
  std::unique_ptr<Device> cpu_;
  /// Null until the first `get`.
  Device* device_ = nullptr;
};

}  // namespace lamina
