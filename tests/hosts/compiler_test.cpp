#include "cuda/compiler.h"

#include <gtest/gtest.h>

namespace lamina {
namespace {

Compilation empty_kernel(int architecture) { return {"__global__ void nothing() {}", Precision::fp32, architecture}; }

TEST(Compiler, BlamesItselfForAGpuThatItDoesNotKnow) {
  try {
    compile(empty_kernel(990));
    FAIL() << "It compiled.";
  } catch (const RunError& error) {
    EXPECT_NE(std::string(error.what()).find("This GPU is sm_990, and NVRTC"), std::string::npos) << error.what();
  }
}

TEST(Compiler, ServesALaterGpuOfAMajorVersionThatItKnows) { EXPECT_FALSE(compile(empty_kernel(129)).image.empty()); }

}  // namespace
}  // namespace lamina
