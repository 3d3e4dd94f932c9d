// Machines that are not at hand, each through a stand-in.

#include <gtest/gtest.h>

#include <map>

#include "base/files.h"
#include "base/machine.h"
#include "cuda/gpu_rules.h"

namespace lamina {
namespace {

std::optional<int> quota_with(const std::map<std::string, std::string>& files) {
  std::string root = testing::TempDir() + "lamina-XXXXXX";
  EXPECT_NE(mkdtemp(root.data()), nullptr);
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    write_file(root + name, content);
  }
  const std::optional<int> cores = cpu_quota(root);
  std::filesystem::remove_all(root);
  return cores;
}

TEST(CpuQuota, IsTheLeastOfTheGroupAndThoseAboveIt) {
  EXPECT_EQ(quota_with({{"/proc/self/cgroup", "0::/pod/app\n"},
                        {"/sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"},
                        {"/sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                        {"/sys/fs/cgroup/cpu.max", "800000 100000\n"}}),
            3);
  EXPECT_EQ(quota_with({{"/proc/self/cgroup", "0::/\n"}, {"/sys/fs/cgroup/cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(quota_with({}), std::nullopt);
}

TEST(CpuQuota, IsReadFromVersionOneToo) {
  std::map<std::string, std::string> files = {{"/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1\n"},
                                              {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                                              {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}};
  EXPECT_EQ(quota_with(files), 1);
  files["/sys/fs/cgroup/cpu/cpu.cfs_quota_us"] = "-1\n";
  EXPECT_EQ(quota_with(files), std::nullopt);
}

TEST(GpuRules, ANewGpuTakesTheCodeOfItsMajorVersion) {
  const std::vector supported{75, 80, 86, 90, 100, 120};
  EXPECT_EQ(architecture_to_compile_for(86, supported), 86);
  EXPECT_EQ(architecture_to_compile_for(89, supported), 86);
  EXPECT_EQ(architecture_to_compile_for(121, supported), 120);
  EXPECT_EQ(architecture_to_compile_for(110, supported), std::nullopt);
}

TEST(GpuRules, ThePageCacheIsFreeOnlyWhereTheMemoryIsShared) {
  EXPECT_EQ(usable_gpu_bytes(2, true, 100), 100);
  EXPECT_EQ(usable_gpu_bytes(2, false, 100), 2);
  EXPECT_GT(available_bytes(), 0);
}

TEST(GpuRules, NcclNeedsAWholeGpuForEachRank) {
  using Texts = std::vector<std::string>;
  const Texts whole{"NVIDIA H100 80GB HBM3", "NVIDIA H100 80GB HBM3"};
  EXPECT_EQ(obstacle_to_nccl(Texts{"a", "b"}, whole), nullptr);
  EXPECT_STREQ(obstacle_to_nccl(Texts{"a", "a"}, whole), "some of them share a GPU");
  EXPECT_STREQ(obstacle_to_nccl(Texts{"a", "b"}, Texts{whole[0], "NVIDIA A100-SXM4-40GB MIG 3g.20gb"}),
               "NCCL does not support MIG slices");
}

}  // namespace
}  // namespace lamina
