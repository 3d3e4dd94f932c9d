#pragma once

// Writes the thin layer of CUDA that names plugins, shapes and places, and hands them to the skeletons in kernels/.

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "cuda/codegen/program.h"

namespace lamina {

/// How a chain's row is spread over threads: the arguments of Lanes.
struct RowShape {
  int group = 1;
  int chunk = 2;
  int chunks = 1;
};

inline constexpr int max_chunk = 8;

/// For a row that has at most these threads to itself.
RowShape whole_row_shape(int threads, int stride);

/// The types, as text, of the places that a chain reads and writes.
struct ChainPlaces {
  RowShape shape;
  std::function<std::string(int buffer)> buffer;
  std::function<std::string(int tensor)> vector;
  /// The sink of a tensor's gradient. Empty where the chain leaves that to a product.
  std::function<std::string(int tensor)> sink;
};

/// A part of the optimizer kernel.
struct Task {
  std::string type;
  std::int64_t blocks = 1;
  int shared_bytes = 0;
  /// Tasks start in this order.
  int rank = -1;
};

class Glue {
 public:
  /// `program` has its plan and layout. The glue adds to its arena, launches and source.
  Glue(const Job& job, const GpuTraits& gpu, Program& program);

  const Model& model() const { return job_.model(); }
  int real_bytes() const { return size_of(program_.plan.real); }

  /// Whether the weights and moments must come from device memory in every step.
  bool state_outgrows_cache() const;

  /// Takes room in each trial's arena, and returns the type of that place.
  std::string reserve(Element element, std::int64_t rows, std::int64_t stride);

  /// The place of one of the plan's buffers, or None for -1.
  std::string in_arena(int buffer) const;

  /// The places of a tensor's weights, of their bf16 copy, and of that copy's transpose.
  std::string weights_of(int tensor) const;
  std::string rounded_of(int tensor) const;
  std::string transposed_of(int tensor) const;
  /// The Tensor type of update.cuh.
  std::string tensor(int index) const;

  /// Writes a chain's description, and returns its type.
  std::string chain(int stage, const ChainPlaces& places);

  /// The task that adds up the blocks' partial gradients of a chain's tensor, and the sink that writes them.
  std::pair<Task, std::string> summed_gradient(int index, int width, int blocks);
  Task summed_gradient_from(int index, const std::string& partials, int count) const;
  Task stored_gradient(int index) const;
  /// `x` and `dy` are places with at most `rows` rows, or exactly as many. An `early` task does not wait for the last
  /// launch.
  Task product_gradient(const Layer& layer, const std::string& x, const std::string& dy, int rows, bool exact,
                        bool early = false) const;
  /// The task that records the loss, and the place where each of `warps` leaves its part.
  std::pair<Task, std::string> loss_total(std::int64_t warps);

  /// A kernel that updates the weights that these tasks cover.
  void update(const std::vector<Task>& tasks);
  /// The step's last kernels: `update`, or with clipping the three that it takes. Ranks add up their gradients first.
  void finish_step(std::vector<Task> tasks, const Task& loss);

  /// Includes a file of kernels/, named without its ending.
  void use(const std::string& skeleton) { skeletons_.insert(skeleton); }
  void declare(const std::string& text);
  /// Adds a kernel whose body has `run`, and `maps` if the launch names a stage, and its launch.
  void kernel(Launch launch, const std::string& body, int min_blocks = 1);

  /// Completes the program's source.
  void finish(int tile_rows = 0, int tile_threads = 0, int held_fragments = 0);

 private:
  /// A kernel that stores these tasks' gradients. Returns the place of its blocks' parts of their squared norm.
  std::string keep_gradients(const std::vector<Task>& tasks);
  std::string layer_type(int index);
  std::string link_type(const Link& link, const ChainPlaces& places, std::vector<std::string>& sinks);
  std::string parameter(int index, const ChainPlaces& places, std::vector<std::string>& sinks) const;
  void task_kernel(const std::string& name, const std::string& use, const std::vector<Task>& tasks);

  const Job& job_;
  GpuTraits gpu_;
  Program& program_;
  /// A plugin of each source file.
  std::vector<const LaminaPlugin*> sources_;
  std::set<std::string> skeletons_;
  std::string declarations_;
};

const char* type_name(Element element);
std::string joined(const std::vector<std::string>& parts);

/// Whether all of a chain's links are pointwise layers, and none of them has operands.
bool is_pointwise(const Model& model, const Stage& chain);
bool is_plain_pointwise(const Model& model, const Stage& chain);

}  // namespace lamina
