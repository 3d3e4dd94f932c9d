// A private copy of OpenBLAS. Its threads and its choice of kernels are settings of a whole copy, so sharing one would
// change the OpenBLAS of a program that loads Lamina, and that program's settings would change Lamina's sums.

#include <cblas.h>
#include <lamina/abi.h>
#include <semaphore.h>

#include <cstdint>
#include <cstdlib>
#include <new>
#include <string_view>

namespace {

/// OpenBLAS takes a processor that is newer than itself for a Prescott, and then runs its slowest kernels.
const char* kernels_by_instruction_set() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) return "SkylakeX";
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return "Haswell";
#endif
  return nullptr;
}

/// OpenBLAS has buffers for the threads that it was built for, and overruns them if more call it at once.
int most_callers() {
  constexpr std::string_view key = "MAX_THREADS=";
  const std::string_view config = openblas_get_config();
  // A build without threads of its own names no number, and has the least that any build has.
  constexpr int least_buffers = 50;
  const std::size_t at = config.find(key);
  return at == std::string_view::npos ? least_buffers : std::atoi(config.data() + at + key.size());
}

/// Waits until OpenBLAS has room for one more caller.
class Turn {
 public:
  Turn() {
    while (sem_wait(&turns()) != 0) continue;
  }
  ~Turn() { sem_post(&turns()); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  static sem_t& turns() {
    static sem_t free;
    [[maybe_unused]] static const int failed = sem_init(&free, 0, most_callers());
    return free;
  }
};

template <class S, class Gemm> void call(Gemm gemm, const LaminaProduct& p) {
  const Turn turn;
  const auto size = [](std::int64_t value) { return static_cast<blasint>(value); };
  gemm(CblasRowMajor, p.transpose_a != 0 ? CblasTrans : CblasNoTrans, p.transpose_b != 0 ? CblasTrans : CblasNoTrans,
       size(p.m), size(p.n), size(p.k), 1, static_cast<const S*>(p.a.data), size(p.a.row_stride),
       static_cast<const S*>(p.b.data), size(p.b.row_stride), 0, static_cast<S*>(p.c.data), size(p.c.row_stride));
}

}  // namespace

extern "C" {

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's --wrap gives these names.
const char* __real_getenv(const char* name);

/// OpenBLAS reads its settings from the environment as it loads. This copy is answered here instead.
const char* __wrap_getenv(const char* name) {
  const std::string_view variable = name;
  // Lamina's own pool does the threading.
  if (variable.ends_with("_NUM_THREADS")) return "1";
  const char* setting = __real_getenv(name);
  return setting == nullptr && variable == "OPENBLAS_CORETYPE" ? kernels_by_instruction_set() : setting;
}

void* __real_malloc(std::size_t bytes);

/// This is OpenBLAS's last way to get a buffer. Where it fails too, as under `ulimit -v`, it would try again for ever.
void* __wrap_malloc(std::size_t bytes) {
  void* memory = __real_malloc(bytes);
  if (memory == nullptr && bytes > 0) throw std::bad_alloc();
  return memory;
}

/// An OpenMP build asks this at every call, and would start a team of that size in each of Lamina's threads.
int __wrap_omp_get_max_threads() { return 1; }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

[[gnu::visibility("default")]] void lamina_blas_sgemm(const LaminaProduct& product) {
  call<float>(cblas_sgemm, product);
}

[[gnu::visibility("default")]] void lamina_blas_dgemm(const LaminaProduct& product) {
  call<double>(cblas_dgemm, product);
}

[[gnu::visibility("default")]] bool lamina_blas_is_held_back() {
  return kernels_by_instruction_set() != nullptr && std::string_view(openblas_get_corename()) == "Prescott";
}
}
