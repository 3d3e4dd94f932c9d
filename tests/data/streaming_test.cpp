// The parts of streaming that only data of great size reaches. The rest is tested through the command line.

#include <random>

#include "data/load.h"
#include "prepare/stream/sorter.h"
#include "scratch.h"

namespace lamina::tables {
namespace {

using StreamingTest = ScratchTest;

TEST_F(StreamingTest, SortsMoreRecordsThanItHolds) {
  const std::filesystem::path folder = std::filesystem::path(write("empty", "")).parent_path();
  setenv("LAMINA_CACHE", folder.c_str(), 1);
  std::mt19937 generator;
  std::vector<unsigned> records(10'007), sorted;
  Sorter<unsigned> sorter(400);
  for (unsigned& record : records) sorter.add(record = generator() % 5000);
  std::move(sorter).drain([&](unsigned record) { sorted.push_back(record); });
  std::ranges::sort(records);
  EXPECT_EQ(sorted, records);
  EXPECT_TRUE(std::filesystem::is_empty(folder / "data"));
  unsetenv("LAMINA_CACHE");
}

TEST_F(StreamingTest, SamplesThatOutgrowTheGpuGetABudget) {
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (5000000, 100), }";
  header.resize(118, ' ');
  const std::string path = write("holes.npy", std::string("\x93NUMPY\1\0\x76\0", 10) + header);
  std::filesystem::resize_file(path, 128 + 2'000'000'000);
  Value data = Value::map({{"train", path}, {"target", -1}});
  const auto budget = [&](std::int64_t gpu_bytes) { return budget_for_gpu(data, {}, [=] { return gpu_bytes; }); };
  EXPECT_TRUE(budget(0).is_null());
  EXPECT_TRUE(budget(4'000'000'000).is_null());
  EXPECT_EQ(budget(1'000'000'000).text(), "700MB");
  data.set("memory", "100MB");
  EXPECT_TRUE(budget(1'000'000'000).is_null());
}

}  // namespace
}  // namespace lamina::tables
