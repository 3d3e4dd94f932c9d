#pragma once

// The jobs that gpu_paths_test.cpp runs on each GPU path, and the bugs that it plants in them.

#include "fixture.h"

namespace lamina::test {

struct PathCase {
  std::string name;
  std::string path;
  Case job;
  /// What an H100 must run for it: templates of cuda/kernels, "cuBLASLt", or "general" for a layer's own kernels.
  std::vector<std::string> kernels;
  /// What it runs under portable traits, where that differs.
  std::vector<std::string> portable_kernels = {};
};

/// The last `from` in the generated source of the case named `job` becomes `to`.
struct PlantedBug {
  std::string name;
  std::string job;
  std::string from;
  std::string to;
};

inline std::ostream& operator<<(std::ostream& stream, const PathCase& c) { return stream << c.job; }
inline std::ostream& operator<<(std::ostream& stream, const PlantedBug& bug) { return stream << bug.to; }

/// A list of `depth` hidden layers, each followed by `between`, and then the output layer.
std::string stack(int width, int depth, const std::string& between);

std::vector<PathCase> plain_cases();
/// Embeddings, batch statistics, parts and members.
std::vector<PathCase> table_cases();
/// Branches, joins and shared parameters.
std::vector<PathCase> graph_cases();
std::vector<PlantedBug> planted_bugs();

}  // namespace lamina::test
