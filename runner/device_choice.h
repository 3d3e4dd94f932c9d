#pragma once

#include <future>
#include <memory>

#include "arguments.h"
#include "cuda/cuda_device.h"

namespace lamina {

Flag device_flag();

/// The device that `--device` asks for. A GPU opens on a thread of its own, so make this before reading the data.
class DeviceChoice {
 public:
  explicit DeviceChoice(const Arguments& arguments);

  /// The first call waits for the device, and says which it is and why.
  Device& get();

 private:
  std::string request_;
  std::future<CudaProbe> probe_;
  std::unique_ptr<Device> device_;
};

}  // namespace lamina
