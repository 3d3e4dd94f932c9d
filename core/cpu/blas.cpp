#include "cpu/blas.h"

#include "base/error.h"
#include "base/installation.h"
#include "base/log.h"
#include "base/shared_library.h"

// These are defined in blas_module.cpp.
extern "C" {
void lamina_blas_sgemm(const LaminaProduct& product);
void lamina_blas_dgemm(const LaminaProduct& product);
bool lamina_blas_is_held_back();
}

namespace lamina {
namespace {

SharedLibrary open_module() {
  const std::filesystem::path file = find_module("blas.so", "core/cpu");
  if (file.empty()) throw RunError("Lamina's blas.so is not in '" + installation_root().string() + "/lib/lamina'.");
  SharedLibrary library(file, "");
  LAMINA_IMPORT(library, lamina_blas_is_held_back);
  if (lamina_blas_is_held_back()) {
    warn(
        "OpenBLAS takes this processor for a Prescott and runs its slowest kernels. Unset OPENBLAS_CORETYPE, or "
        "build with a newer OpenBLAS.");
  }
  return library;
}

struct BlasModule {
  SharedLibrary library = open_module();
  LAMINA_IMPORT(library, lamina_blas_sgemm);
  LAMINA_IMPORT(library, lamina_blas_dgemm);
};

const BlasModule& blas() {
  static const BlasModule loaded;
  return loaded;
}

}  // namespace

void blas_product(const LaminaProduct& product, float /*type*/) { blas().lamina_blas_sgemm(product); }
void blas_product(const LaminaProduct& product, double /*type*/) { blas().lamina_blas_dgemm(product); }

}  // namespace lamina
