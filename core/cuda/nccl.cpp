#include "cuda/nccl.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/shared_library.h"
#include "cuda/gpu_rules.h"
#include "cuda/runtime.h"
#include "ranks/launch.h"
#include "ranks/wire.h"

namespace lamina {
namespace {

// The little of NCCL's interface that is used, which has stood since its version 2.0. Its enums are ints.
struct UniqueId {
  std::array<char, 128> bytes;
};
constexpr int nccl_sum = 0;
constexpr int nccl_float32 = 7;
constexpr int nccl_float64 = 8;

struct Functions {
  SharedLibrary library{"libnccl.so.2", LAMINA_CUDA_FOLDER};

  template <class Function> Function* find(const char* name) const {
    return reinterpret_cast<Function*>(library.symbol(name));
  }

  const char* (*error_string)(int) = find<const char*(int)>("ncclGetErrorString");
  int (*get_version)(int*) = find<int(int*)>("ncclGetVersion");
  int (*get_unique_id)(UniqueId*) = find<int(UniqueId*)>("ncclGetUniqueId");
  int (*init_rank)(void**, int, UniqueId, int) = find<int(void**, int, UniqueId, int)>("ncclCommInitRank");
  int (*all_reduce)(const void*, void*, std::size_t, int, int, void*, cudaStream_t) =
      find<int(const void*, void*, std::size_t, int, int, void*, cudaStream_t)>("ncclAllReduce");
};

const Functions& nccl() {
  static const Functions functions;
  return functions;
}

void check_nccl(int status, const char* action) {
  if (status == 0) return;
  throw RunError(fmt::format("NCCL could not {}: {}. NCCL_DEBUG=WARN tells more, and LAMINA_NCCL=0 does without it.",
                             action, nccl().error_string(status)));
}

const char* obstacle_in_gpus(Ranks& ranks) {
  int index = 0;
  check(cudaGetDevice(&index), "be selected");
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "report its properties");
  const std::vector<std::string> uuids = ranks.gather(packed(properties.uuid));
  return obstacle_to_nccl(uuids, ranks.gather(properties.name));
}

/// Why this rank cannot open the library, or nothing.
std::string own_obstacle() {
  try {
    nccl();
    return "";
  } catch (const RunError& error) {
    return error.what();
  }
}

bool can_use_nccl(Ranks& ranks) {
  const std::string route = "The ranks add up their gradients through MPI and the host's memory";
  const std::vector<std::string> wishes = ranks.gather(switch_named("LAMINA_NCCL").value_or(true) ? "1" : "0");
  const bool is_declined = std::ranges::count(wishes, "0") > 0;
  const char* obstacle = is_declined ? nullptr : obstacle_in_gpus(ranks);
  if (is_declined || obstacle != nullptr) {
    notice(is_declined ? route + ", as LAMINA_NCCL asks." : fmt::format("{}, since {}.", route, obstacle));
    return false;
  }
  const std::vector<std::string> obstacles = ranks.gather(own_obstacle());
  for (int rank = 0; rank < ranks.count; ++rank) {
    if (obstacles[rank].empty()) continue;
    warn(fmt::format("{}, which is slower than NCCL. {}", route, ranks.said_by(rank, obstacles[rank])));
    return false;
  }
  return true;
}

}  // namespace

std::optional<Nccl> Nccl::between(Ranks& ranks) {
  return can_use_nccl(ranks) ? std::optional(Nccl(ranks)) : std::nullopt;
}

Nccl::Nccl(Ranks& ranks) {
  UniqueId id{};
  if (ranks.leads()) check_nccl(nccl().get_unique_id(&id), "start");
  std::string bytes = packed(id);
  ranks.broadcast(bytes);
  check_nccl(nccl().init_rank(&communicator_, ranks.count, unpacked<UniqueId>(bytes), ranks.rank), "join the GPUs");

  // The first sum opens the connections, which is better done outside a graph. It also shows that they work.
  const Stream stream;
  const DeviceMemory one = DeviceMemory::of<double>(std::array{1.0}, stream);
  sum(one.as(), 1, Element::f64, stream);
  if (download_reals(one, 1, true).front() != ranks.count) throw RunError("NCCL gave a wrong sum.");

  int version = 0;
  check_nccl(nccl().get_version(&version), "tell its version");
  notice(fmt::format("The ranks add up their gradients through NCCL {}.{}.", version / 10000, version / 100 % 100));
}

void Nccl::sum(void* values, std::int64_t count, Element element, cudaStream_t stream) const {
  const int type = element == Element::f64 ? nccl_float64 : nccl_float32;
  check_nccl(nccl().all_reduce(values, values, count, type, nccl_sum, communicator_, stream), "add up");
}

}  // namespace lamina
