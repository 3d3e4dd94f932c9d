#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cuda/codegen/formula_tables.h"
#include "cuda/codegen/instance.h"
#include "cuda/codegen/program.h"

namespace lamina {

/// Builds up a Program: its arena, its launches, and the thin layer of CUDA that names plugins, shapes and places and
/// hands them to the skeletons in kernels/.
class ProgramWriter {
 public:
  /// `program` already has its plan and layout.
  ProgramWriter(const Job& job, const GpuTraits& gpu, Program& program) : job_(job), gpu_(gpu), program_(program) {}

  const Job& job() const { return job_; }
  const Model& model() const { return job_.model(); }
  const GpuTraits& gpu() const { return gpu_; }
  const Plan& plan() const { return program_.plan; }
  const TensorLayout& layout() const { return program_.layout; }
  const FormulaTables& tables() const { return tables_; }
  int real_bytes() const { return size_of(program_.plan.real); }

  /// Whether the weights and moments must come from device memory in every step.
  bool state_outgrows_cache() const;

  /// Takes room in each trial's arena.
  Place reserve(Element element, std::int64_t rows, std::int64_t stride, int members = 1);

  /// The place of one of the plan's buffers, or nothing for -1.
  std::optional<Place> in_arena(int buffer) const;

  /// The places of a tensor's weights, of their bf16 copy, and of that copy's transpose.
  Place weights_of(int tensor) const;
  Place rounded_of(int tensor) const;
  Place transposed_of(int tensor) const;
  /// The Tensor type of kernels/update.cuh.
  Instance tensor(int index) const;

  /// Includes a file of kernels/, named without its ending.
  void use(const std::string& skeleton) { skeletons_.insert(skeleton); }
  /// Includes the plugin's source, and returns the qualified name of its struct.
  Name use(const LaminaPlugin& plugin);
  void declare(const std::string& text);
  Name declare(const Description& description);

  /// Adds a kernel whose body has `run`, and `maps` if the launch names a stage, and its launch.
  void kernel(Launch launch, const std::string& body, int min_blocks = 1);
  /// Adds a launch that is no generated kernel.
  void launch(Launch launch) { program_.launches.push_back(std::move(launch)); }

  /// Has the matrix train as two halves, if that saves traffic to device memory.
  void split_if_large(int tensor);

  /// Completes the program's source.
  void finish(int tile_rows = 0, int tile_threads = 0, int held_fragments = 0);

 private:
  const Job& job_;
  GpuTraits gpu_;
  Program& program_;
  FormulaTables tables_{job_.model()};
  /// It holds one plugin of each source file.
  std::vector<const LaminaPlugin*> sources_;
  std::set<std::string> skeletons_;
  std::string declarations_;
};

}  // namespace lamina
