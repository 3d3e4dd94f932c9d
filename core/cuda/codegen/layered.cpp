#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "cuda/codegen/fused_product.h"
#include "cuda/codegen/glue.h"
#include "cuda/codegen/paths.h"
#include "engine/common.h"

namespace lamina {
namespace {

using Kind = Stage::Kind;

constexpr int threads = 256;
// For each multiprocessor, of a kernel that sums over its rows.
constexpr int summing_blocks_each = 6;
// Up to this width a warp takes a row, which needs no barrier.
constexpr int max_warp_row = 512;
// Up to this batch the update's memory traffic outweighs the weight gradient's product, so it pays to fuse them.
constexpr int max_fused_update_rows = 1024;
/// A chain writes over what it needs no more, while that is still in the cache.
void work_in_place(Plan& plan) {
  const auto share = [&](int result, int source) {
    if (plan.buffers[result].element == plan.buffers[source].element)
      plan.buffers[result].offset = plan.buffers[source].offset;
  };
  for (std::size_t i = 1; i < plan.stages.size(); ++i) {
    const Stage& stage = plan.stages[i];
    // Any other input may also be a skip's.
    if (plan.stages[i - 1].kind != Kind::product || stage.has_loss || stage.input_gradient < 0) continue;
    if (stage.slope >= 0) share(stage.output, stage.input);
    share(stage.input_gradient, stage.output_gradients[0]);
  }
}

class LayeredWriter {
 public:
  LayeredWriter(const Job& job, const GpuTraits& gpu, Program& program)
      : job_(job),
        gpu_(gpu),
        program_(program),
        plan_(program.plan),
        glue_(job, gpu, program),
        chains_(plan_.stages.size()),
        fuses_update_(plan_.bf16_products && plan_.rows <= max_fused_update_rows) {}

  void write() {
    gather();
    const int count = static_cast<int>(plan_.stages.size());
    for (int i = 0; i < count; ++i) {
      if (plan_.stages[i].kind == Kind::chain) describe_chain(i);
    }
    for (int i = 0; i < count; ++i) forward(i);
    for (int i = count - 2; i >= 0 && plan_.stages[i].runs_backward; --i) backward(i);
    if (plan_.training) glue_.finish_step(tasks_, loss_);
    glue_.finish({"fused_product", "layered", "weight_gradient"});
  }

 private:
  struct ChainKernel {
    std::string type;
    Launch launch;
    /// Where it sums over its rows, it has few enough blocks for the optimizer kernel to add up their results.
    int summing_blocks = 0;
    bool sums = false;
  };

  std::string buffer(int index) const {
    if (index < 0) return "None";
    const Buffer& b = plan_.buffers[index];
    return fmt::format("InArena<{}, {}, {}, {}>", type_name(b.element), b.offset, b.stride, b.shared);
  }

  void gather() {
    const Buffer& input = plan_.buffers[plan_.stages.front().input];
    const std::int64_t pieces = std::int64_t{plan_.rows} * input.stride * size_of(input.element) / 16;
    glue_.kernel({.kernel = "gather",
                  .blocks = static_cast<int>(ceil_div(pieces, threads)),
                  .once_for_all_trials = input.shared},
                 fmt::format("gather_kernel<{}, {}>(run);", buffer(plan_.stages.front().input), threads));
  }

  RowShape row_shape(const Stage& stage) const {
    const int stride = plan_.buffers[stage.input].stride;
    const std::int64_t per_thread = std::int64_t{plan_.trials} * plan_.rows * stride / (gpu_.multiprocessors * threads);
    const int chunk = per_thread >= 8 ? 8 : per_thread >= 2 || stride > 64 ? 4 : 2;
    const bool whole_rows = !is_pointwise(glue_.model(), stage);
    const int widest = whole_rows && stride <= max_warp_row ? 32 : threads;
    const int group = std::min<int>(std::bit_ceil<unsigned>(stride / chunk), widest);
    return {group, chunk, whole_rows ? static_cast<int>(ceil_div(stride, group * chunk)) : 1};
  }

  void describe_chain(int index) {
    const Stage& stage = plan_.stages[index];
    const Buffer& input = plan_.buffers[stage.input];
    const RowShape shape = row_shape(stage);
    ChainKernel& chain = chains_[index];
    chain.launch = {.blocks = static_cast<int>(ceil_div(plan_.rows, threads / shape.group)),
                    .depth = static_cast<int>(ceil_div(input.stride, shape.group * shape.chunk * shape.chunks)),
                    .threads = threads};
    chain.summing_blocks = static_cast<int>(std::min<std::int64_t>(
        chain.launch.blocks, ceil_div(summing_blocks_each * gpu_.multiprocessors, plan_.trials * chain.launch.depth)));
    const auto sink = [&](int tensor) -> std::string {
      if (tensor == stage.bias && fuses_update_) return "";
      auto [task, type] = glue_.summed_gradient(tensor, input.width, chain.summing_blocks);
      tasks_.push_back(task);
      chain.sums = true;
      chain.launch.shared_bytes = threads * shape.chunk * glue_.real_bytes();
      return type;
    };
    chain.type = glue_.chain(
        index, {shape, [&](int b) { return buffer(b); }, [&](int tensor) { return glue_.weights_of(tensor); }, sink});
  }

  void launch_chain(int index, bool is_backward) {
    if (std::exchange(in_epilogue_, -1) == index) return;
    const ChainKernel& chain = chains_[index];
    const bool has_loss = plan_.stages[index].has_loss && plan_.training;
    Launch launch = chain.launch;
    launch.kernel = has_loss ? "loss" : is_backward ? "backward" : "forward";
    if (has_loss || (is_backward && chain.sums)) launch.blocks = chain.summing_blocks;
    std::string partials = "None";
    if (has_loss) std::tie(loss_, partials) = glue_.loss_total(launch.blocks * threads / 32);
    glue_.kernel(launch, fmt::format("chain_kernel<{}, {}, {}, {}>(run);", chain.type, is_backward, threads, partials));
  }

  /// Whether the chain beside a product of our own runs on its sums. Its backward then has neither its input nor a
  /// way to sum the bias's gradient.
  bool takes_chain(int index) const {
    const Stage& stage = plan_.stages[index];
    if (stage.kind != Kind::chain || !is_plain_pointwise(glue_.model(), stage)) return false;
    return !stage.runs_backward || (fuses_update_ && (stage.slope >= 0 || stage.links.empty()));
  }

  void product(int index, bool is_backward) {
    const Stage& stage = plan_.stages[index];
    const int left = is_backward ? stage.output_gradients[0] : stage.input;
    const int result = is_backward ? stage.input_gradient : stage.output;
    const int columns = plan_.buffers[result].stride;
    const int terms = plan_.buffers[left].stride;
    const auto shape =
        plan_.bf16_products ? choose_product_shape(gpu_, plan_.trials, plan_.rows, columns, terms) : std::nullopt;
    if (!shape)
      return program_.launches.push_back(
          {is_backward ? Launch::Kind::input_gradient : Launch::Kind::forward_product, index});
    const int chain = is_backward ? index - 1 : index + 1;
    std::string then = fmt::format("Stored<{}, {}>", buffer(result), columns);
    if (takes_chain(chain)) {
      then = fmt::format("{}<{}>", is_backward ? "ThenBackward" : "ThenForward", chains_[chain].type);
      in_epilogue_ = chain;
    }
    glue_.kernel(
        {.kernel = "product", .blocks = shape->blocks, .threads = threads, .shared_bytes = shape->shared_bytes},
        fmt::format("FusedProduct<{}, {}, {}, {}, {}, {}, {}, {}, {}>::run<{}>(run);", buffer(left),
                    glue_.rounded_of(glue_.model().layers[stage.layer].tensors[0]), columns, terms, is_backward,
                    shape->height, shape->width, shape->depth, shape->stages, then),
        2);
  }

  void forward(int index) {
    const Kind kind = plan_.stages[index].kind;
    if (kind == Kind::product) product(index, false);
    if (kind == Kind::general) program_.launches.push_back({Launch::Kind::general_forward, index});
    if (kind == Kind::chain) launch_chain(index, false);
  }

  void backward(int index) {
    const Stage& stage = plan_.stages[index];
    if (stage.kind == Kind::chain) return launch_chain(index, true);
    const Layer& layer = glue_.model().layers[stage.layer];
    if (stage.kind == Kind::general) {
      program_.launches.push_back({Launch::Kind::general_backward, index});
      for (const int tensor : layer.tensors) {
        if (program_.layout.places[tensor].trains) tasks_.push_back(glue_.stored_gradient(tensor));
      }
      return;
    }
    if (stage.input_gradient >= 0) product(index, true);
    if (layer.frozen) return;
    if (plan_.bf16_products && glue_.state_outgrows_cache()) program_.split.push_back(layer.tensors[0]);
    if (!fuses_update_) program_.launches.push_back({Launch::Kind::weight_gradient, index});
    const Task task = fuses_update_ ? glue_.product_gradient(layer, buffer(stage.input),
                                                             buffer(stage.output_gradients[0]), plan_.rows, false)
                                    : glue_.stored_gradient(layer.tensors[0]);
    // A large stored gradient is used at once, while it is still in the cache.
    const bool at_once =
        !fuses_update_ && !clips(job_) && glue_.state_outgrows_cache() && stage.input_gradient >= 0 &&
        program_.layout.places[layer.tensors[0]].size * plan_.trials * glue_.real_bytes() > gpu_.cache_bytes / 8;
    at_once ? glue_.update({task}) : tasks_.push_back(task);
  }

  const Job& job_;
  const GpuTraits& gpu_;
  Program& program_;
  const Plan& plan_;
  Glue glue_;
  std::vector<ChainKernel> chains_;
  bool fuses_update_;
  std::vector<Task> tasks_;
  Task loss_;
  /// The chain that the latest product has already run.
  int in_epilogue_ = -1;
};

}  // namespace

Program layered_program(const Job& job, const GpuTraits& gpu, bool training, int rows) {
  Program program;
  program.path = "layered";
  program.plan = make_plan(
      job, {training, rows, static_cast<int>(job.trials.size()), !training || shares_batches(job), gpu_storage});
  program.layout = lay_out_tensors(job.model(), gpu_storage);
  work_in_place(program.plan);
  program.arena_bytes = program.plan.arena_bytes;
  program.order_stride = rows;
  program.counts_rows = true;
  LayeredWriter(job, gpu, program).write();
  return program;
}

}  // namespace lamina
