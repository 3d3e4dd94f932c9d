#include <lamina/abi.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <utility>

#include "cuda/codegen/chain.h"
#include "cuda/codegen/embedding.h"
#include "cuda/codegen/fused_product.h"
#include "cuda/codegen/head.h"
#include "cuda/codegen/hopper_product.h"
#include "cuda/codegen/paths.h"
#include "cuda/codegen/statistics.h"
#include "cuda/codegen/tasks.h"
#include "engine/common.h"
#include "engine/rank_share.h"

namespace lamina {
namespace {

using Kind = Stage::Kind;

// The blocks for each multiprocessor in a kernel that sums gradients or losses over its rows.
constexpr int summing_blocks_each = 6;
// Members' parameters take so many registers that more blocks would only come in further waves.
constexpr int member_summing_blocks_each = 2;
// Up to this width a warp takes a row, which needs no barrier.
constexpr int max_warp_row = 512;
// Up to this batch the update's memory traffic outweighs the weight gradient's product, so it pays to fuse them.
constexpr int max_fused_update_rows = 1024;

/// A chain overwrites the buffers that it no longer needs, since those are still in the cache.
void work_in_place(Plan& plan) {
  const auto share = [&](int result, int source) {
    if (plan.buffers[result].element == plan.buffers[source].element)
      plan.buffers[result].offset = plan.buffers[source].offset;
  };
  for (const Stage& stage : plan.stages) {
    // Only a product's output is sure to have no other reader, such as a skip connection.
    if (!plan.is_product(stage.producer) || stage.has_loss() || stage.input_gradient < 0 || stage.parts > 1) continue;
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
        writer_(job, gpu, program),
        chains_(plan_.stages.size()) {}

  void write() {
    if (plan_.stages.front().kind != Kind::embedding || plan_.rereads_input()) gather();
    const int last_product = plan_.stages.back().producer;
    const bool has_head = fits_head(writer_.model(), plan_, gpu_) && fuses_update(last_product);
    // The head stands for the last product and the loss.
    std::vector<int> stages;
    for (int i = 0; i < std::ssize(plan_.stages); ++i) {
      if (!has_head || (i != last_product && !plan_.stages[i].has_loss())) stages.push_back(i);
    }
    for (const int i : stages) {
      if (plan_.stages[i].kind == Kind::chain) describe_chain(i);
    }
    if (plan_.training && !has_head) reserve_losses();
    for (const int i : stages) forward(i);
    if (has_head) {
      loss_ = write_head(writer_, epilogue(last_product, true));
      update_weights(last_product);
    }
    for (auto i = stages.rbegin(); i != stages.rend(); ++i) {
      if (plan_.stages[*i].runs_backward && !plan_.stages[*i].has_loss()) backward(*i);
    }
    if (plan_.training) finish_step();
    writer_.use("layered");
    writer_.use("weight_gradient");
    writer_.finish();
  }

 private:
  struct ChainKernel {
    Instance type;
    Launch launch;
    /// The grid where it sums over its rows. It is small, since the update kernel must add up a partial sum from each
    /// block.
    int summing_blocks = 0;
    bool sums = false;
    std::optional<Place> member_gradient = {};
    /// Where the warps of a loss leave their parts of it.
    std::optional<Place> loss_parts = {};
    /// Set where an OverlappedProduct runs the chain: first for the product before it in forward, and then for the
    /// product after it in backward.
    std::array<std::optional<RingShape>, 2> overlapped = {};
  };

  std::optional<Place> buffer(int index) const { return writer_.in_arena(index); }

  bool is_per_member(int product) const {
    return writer_.model().layers[plan_.stages[product].layer].has(LAMINA_TRAIT_PER_MEMBER);
  }

  /// The rows that a stage works on. For a product with a matrix for each member, those of one member.
  TaskRows rows_of(int index) const {
    return {plan_.rows, false, plan_.is_product(index) && is_per_member(index) ? 1 : plan_.stages[index].members};
  }

  /// Whether the update itself computes a product's gradients, which include that of the bias in the chain after it.
  bool fuses_update(int index) const {
    const int producer = plan_.stages[index].producer;
    const bool adds_bias = plan_.stages[index].kind == Kind::chain && plan_.is_product(producer);
    return plan_.bf16_products && rows_of(adds_bias ? producer : index).most() <= max_fused_update_rows;
  }

  void gather() {
    const Buffer& input = plan_.buffers[plan_.stages.front().input];
    const std::int64_t pieces = std::int64_t{plan_.rows} * input.stride * size_of(input.element) / 16;
    writer_.kernel({.kernel = "gather",
                    .blocks = static_cast<int>(ceil_div(pieces, block_threads)),
                    .once_for_all_trials = input.shared},
                   print_call({"gather_kernel", {buffer(plan_.stages.front().input), block_threads}}, "run"));
  }

  RowShape row_shape(const Stage& stage) const {
    const int stride = padded(stage.width);
    const std::int64_t per_thread =
        std::int64_t{plan_.trials} * plan_.rows * stage.members * stride / (gpu_.multiprocessors * block_threads);
    const int chunk = per_thread >= 8 ? 8 : per_thread >= 2 || stride > 64 ? 4 : 2;
    const bool whole_rows = !is_pointwise(writer_.model(), stage);
    const int widest = whole_rows && stride <= max_warp_row ? 32 : block_threads;
    const int group = std::min<int>(std::bit_ceil<unsigned>(stride / chunk), widest);
    return {group, chunk, whole_rows ? static_cast<int>(ceil_div(stride, group * chunk)) : 1};
  }

  ProductSize size_of_product(int index, bool is_backward) const {
    const Stage& stage = plan_.stages[index];
    const int inputs = plan_.buffers[stage.input].stride;
    const int outputs = plan_.buffers[stage.output].stride;
    return {plan_.trials, rows_of(index).most(), is_backward ? inputs : outputs, is_backward ? outputs : inputs};
  }

  /// A chain overlaps with its product only if the product's result is stored in bf16 anyway, and the chain reads
  /// little else.
  std::optional<RingShape> overlapped_shape(int index, bool is_backward) const {
    const Stage& stage = plan_.stages[index];
    const int product = is_backward ? stage.reader() : stage.producer;
    if (!plan_.is_product(product) || is_per_member(product) || !is_plain_pointwise(writer_.model(), stage))
      return std::nullopt;
    const bool has_slope = stage.slope >= 0 || stage.links.empty();
    if (stage.runs_backward && !has_slope) return std::nullopt;
    if (is_backward && stage.output_gradients.size() != 1) return std::nullopt;
    if (plan_.buffers[is_backward ? stage.output_gradients[0] : stage.input].element != Element::bf16)
      return std::nullopt;
    return choose_overlapped_shape(gpu_, size_of_product(product, is_backward));
  }

  void describe_chain(int index) {
    const Stage& stage = plan_.stages[index];
    ChainKernel& chain = chains_[index];
    chain.overlapped = {overlapped_shape(index, false), overlapped_shape(index, true)};
    const RowShape shape = stage.statistics >= 0                        ? statistics_shape
                           : chain.overlapped[0] || chain.overlapped[1] ? RowShape{32, overlapped_width / 32, 1}
                                                                        : row_shape(stage);
    // A block works for one member, unless it averages their predictions.
    const int members = stage.has_loss() && !plan_.training ? 1 : stage.members;
    const std::int64_t passes = ceil_div(plan_.rows, block_threads / shape.group);
    chain.launch = {.blocks = static_cast<int>(members * passes),
                    .depth = static_cast<int>(ceil_div(padded(stage.width), shape.group * shape.chunk * shape.chunks)),
                    .threads = block_threads};
    const std::int64_t filling =
        ceil_div((stage.members > 1 ? member_summing_blocks_each : summing_blocks_each) * gpu_.multiprocessors,
                 plan_.trials * chain.launch.depth);
    chain.summing_blocks = members * static_cast<int>(std::clamp<std::int64_t>(filling / members, 1, passes));
    if (chain.overlapped[1]) chain.summing_blocks = chain.overlapped[1]->launch.blocks;
    if (stage.statistics >= 0) chain.summing_blocks = 1;
    if (stage.repeats && stage.input_gradient >= 0) {
      const Element element = stage.has_loss() ? plan_.real : plan_.buffers[stage.output_gradients[0]].element;
      chain.member_gradient = writer_.reserve(element, plan_.rows, padded(stage.width), stage.members);
    }
    const auto sink = [&](int tensor) -> std::optional<Instance> {
      if (tensor == stage.bias && fuses_update(index)) return std::nullopt;
      auto [task, type] = summed_gradient(writer_, tensor, columns_of(stage, tensor), chain.summing_blocks);
      tasks_.push_back(task);
      chain.sums = true;
      chain.launch.shared_bytes = block_threads * shape.chunk * writer_.real_bytes();
      return type;
    };
    chain.type = write_chain(writer_, index,
                             {shape, [&](int b) { return buffer(b); },
                              [&](int tensor) { return writer_.weights_of(tensor); }, sink, chain.member_gradient});
  }

  /// The parts of all losses lie side by side, so that one task adds them up.
  void reserve_losses() {
    const auto warps_of = [&](int i) {
      return plan_.stages[i].has_loss() ? chains_[i].summing_blocks * block_warps : 0;
    };
    std::int64_t warps = 0;
    for (int i = 0; i < std::ssize(chains_); ++i) warps += warps_of(i);
    Place next;
    std::tie(loss_, next) = loss_total(writer_, warps);
    for (int i = 0; i < std::ssize(chains_); ++i) {
      if (warps_of(i) > 0) chains_[i].loss_parts = next;
      next.offset += std::int64_t{warps_of(i)} * writer_.real_bytes();
    }
  }

  void launch_chain(int index, bool is_backward) {
    if (std::exchange(in_epilogue_, -1) == index) return;
    const ChainKernel& chain = chains_[index];
    const Stage& stage = plan_.stages[index];
    if (stage.statistics >= 0) return write_statistics(writer_, stage, chain.type, is_backward);
    const bool has_loss = stage.has_loss() && plan_.training;
    Launch launch = chain.launch;
    launch.kernel = has_loss ? "loss" : is_backward ? "backward" : "forward";
    if (has_loss || (is_backward && chain.sums)) launch.blocks = chain.summing_blocks;
    writer_.kernel(launch,
                   print_call({"chain_kernel", {chain.type, is_backward, block_threads, chain.loss_parts}}, "run"));
    if (!chain.member_gradient || !(has_loss || is_backward)) return;
    const std::int64_t values = std::int64_t{plan_.rows} * padded(stage.width);
    writer_.kernel(
        {.kernel = "members", .blocks = static_cast<int>(ceil_div(values, 4 * block_threads))},
        print_call({"sum_members_kernel", {chain.member_gradient, buffer(stage.input_gradient), block_threads}},
                   "run"));
  }

  /// Whether the chain can run as the epilogue of one of Lamina's own GEMMs. In backward, an epilogue can neither read
  /// the chain's input nor sum the bias's gradient.
  bool takes_chain(int index) const {
    const Stage& stage = plan_.stages[index];
    if (stage.kind != Kind::chain || !is_plain_pointwise(writer_.model(), stage)) return false;
    return !stage.runs_backward || (fuses_update(index) && (stage.slope >= 0 || stage.links.empty()));
  }

  /// The stage that takes a product's result.
  int taker_of(int product, bool is_backward) const {
    return is_backward ? plan_.stages[product].producer : plan_.stages[product].reader();
  }

  /// The epilogue of one of Lamina's own GEMMs, which either stores the result or runs the chain on it.
  Instance epilogue(int index, bool is_backward) {
    const int chain = taker_of(index, is_backward);
    const int result = is_backward ? plan_.stages[index].input_gradient : plan_.stages[index].output;
    if (!takes_chain(chain)) return {"Stored", {buffer(result), plan_.buffers[result].stride}};
    in_epilogue_ = chain;
    return {is_backward ? "ThenBackward" : "ThenForward", {chains_[chain].type}};
  }

  void ring_product(const char* skeleton, Launch launch, int index, bool is_backward, const std::string& body) {
    launch.kernel = skeleton;
    launch.stage = index;
    launch.maps_gradient = is_backward;
    launch.members = plan_.stages[index].members;
    writer_.use(skeleton);
    writer_.kernel(launch, body, 2 * launch.shared_bytes <= gpu_.shared_bytes ? 2 : 1);
  }

  void product(int index, bool is_backward) {
    const Stage& stage = plan_.stages[index];
    const ProductSize size = size_of_product(index, is_backward);
    const int chain = taker_of(index, is_backward);
    if (const auto& ring = chains_[chain].overlapped[is_backward ? 1 : 0]) {
      in_epilogue_ = chain;
      const Instance type{"OverlappedProduct",
                          {chains_[chain].type, size.terms, is_backward, ring->stages, ring->launch.cluster}};
      return ring_product("overlapped_product", ring->launch, index, is_backward, print(type) + "::run(run, maps);");
    }
    const bool may_be_own = plan_.bf16_products && !is_per_member(index);
    if (const auto ring = may_be_own ? choose_split_shape(gpu_, size) : std::nullopt) {
      const Instance type{"SplitProduct", {size.columns, size.terms, is_backward, ring->launch.cluster, ring->stages}};
      return ring_product("split_product", ring->launch, index, is_backward,
                          print(type) + "::" + print_call({"run", {epilogue(index, is_backward)}}, "run, maps"));
    }
    const auto shape = may_be_own ? choose_product_shape(gpu_, size) : std::nullopt;
    if (!shape)
      return writer_.launch({is_backward ? Launch::Kind::input_gradient : Launch::Kind::forward_product, index});
    const Instance type{"FusedProduct",
                        {buffer(is_backward ? stage.output_gradients[0] : stage.input),
                         writer_.rounded_of(writer_.model().layers[stage.layer].tensors[0]), size.columns, size.terms,
                         is_backward, shape->height, shape->width, shape->depth, shape->stages}};
    writer_.use("fused_product");
    writer_.kernel({.members = stage.members,
                    .kernel = "product",
                    .blocks = shape->blocks,
                    .threads = block_threads,
                    .shared_bytes = shape->shared_bytes},
                   print(type) + "::" + print_call({"run", {epilogue(index, is_backward)}}, "run"), 2);
  }

  EmbeddingPlaces embedding_places(int index) const {
    const Stage& stage = plan_.stages[index];
    return {.rows = rows_of(index),
            .input = buffer(stage.producer < 0 && !plan_.rereads_input() ? -1 : stage.input),
            .output = buffer(stage.output),
            .slope = buffer(stage.slope),
            .output_gradient = buffer(stage.runs_backward ? stage.output_gradients[0] : -1),
            .input_gradient = buffer(stage.input_gradient)};
  }

  void forward(int index) {
    const Kind kind = plan_.stages[index].kind;
    if (kind == Kind::product) product(index, false);
    if (kind == Kind::general) writer_.launch({Launch::Kind::general_forward, index});
    if (kind == Kind::copy) writer_.launch({Launch::Kind::copy_forward, index});
    if (kind == Kind::embedding)
      embeddings_.try_emplace(index, writer_, index, embedding_places(index)).first->second.forward();
    if (kind == Kind::chain) launch_chain(index, false);
  }

  void backward(int index) {
    const Stage& stage = plan_.stages[index];
    if (stage.kind == Kind::chain) return launch_chain(index, true);
    if (stage.kind == Kind::copy) return writer_.launch({Launch::Kind::copy_backward, index});
    if (stage.kind == Kind::embedding) return embeddings_.at(index).backward(tasks_);
    const Layer& layer = writer_.model().layers[stage.layer];
    if (stage.kind == Kind::general) {
      writer_.launch({Launch::Kind::general_backward, index});
      for (const int tensor : layer.tensors) {
        if (program_.layout.places[tensor].trains) tasks_.push_back(stored_gradient(writer_, tensor));
      }
      return;
    }
    if (stage.input_gradient >= 0) product(index, true);
    update_weights(index);
  }

  /// Whether no update may start before the last gradient is known.
  bool needs_all_gradients() const {
    return needs_whole_gradients(job_) || job_.ranks != nullptr || writer_.model().shares_tensors();
  }

  void update_weights(int index) {
    const Stage& stage = plan_.stages[index];
    const Layer& layer = writer_.model().layers[stage.layer];
    if (layer.frozen) return;
    writer_.split_if_large(layer.tensors[0]);
    if (fuses_update(index)) return fused_updates_.push_back({index, program_.launches.size()});
    writer_.launch({Launch::Kind::weight_gradient, index});
    const Task task = stored_gradient(writer_, layer.tensors[0]);
    // A large stored gradient is used at once, while it is still in the cache.
    const bool at_once =
        !needs_all_gradients() && writer_.state_outgrows_cache() && stage.input_gradient >= 0 &&
        program_.layout.places[layer.tensors[0]].size * plan_.trials * writer_.real_bytes() > gpu_.cache_bytes / 8;
    at_once ? write_update(writer_, {task}) : tasks_.push_back(task);
  }

  /// A small model with members and embeddings trains in less time than one kernel of all its updates takes to compile.
  /// So the update is split in two kernels, which compile in parallel. The one for the matrices also runs beside the
  /// other.
  bool splits_update() const {
    const auto is_shared = [&](const FusedUpdate& update) { return !is_per_member(update.stage); };
    return plan_.stages.back().members > 1 && !embeddings_.empty() && !tasks_.empty() && !needs_all_gradients() &&
           std::ranges::any_of(fused_updates_, is_shared);
  }

  void finish_step() {
    // A long update gains by starting while the last product still runs. That is safe only after one of Lamina's own
    // products, which let the next kernel start only once all earlier kernels have ended.
    const Launch& last = program_.launches.back();
    const bool may_overlap = last.kind == Launch::Kind::kernel && last.maps_gradient && writer_.state_outgrows_cache();
    const bool is_split = splits_update();
    if (is_split) write_update(writer_, std::exchange(tasks_, {}));
    for (const auto& [index, launches] : fused_updates_) {
      const Stage& stage = plan_.stages[index];
      tasks_.push_back(product_gradient(writer_, writer_.model().layers[stage.layer],
                                        {.x = *buffer(stage.input),
                                         .dy = *buffer(stage.output_gradients[0]),
                                         .rows = rows_of(index),
                                         .early = (may_overlap || is_split) && launches < program_.launches.size()}));
    }
    write_step_end(writer_, tasks_, loss_);
  }

  const Job& job_;
  const GpuTraits& gpu_;
  Program& program_;
  const Plan& plan_;
  ProgramWriter writer_;
  std::vector<ChainKernel> chains_;
  std::map<int, EmbeddingWriter> embeddings_;
  /// A product stage whose gradient the update computes, and the number of launches that must end before it can.
  struct FusedUpdate {
    int stage;
    std::size_t launches;
  };
  std::vector<FusedUpdate> fused_updates_;
  std::vector<Task> tasks_;
  Task loss_;
  /// The chain that the latest product has already run.
  int in_epilogue_ = -1;
};

}  // namespace

Program layered_program(const Job& job, const GpuTraits& gpu, bool training, int batch_rows) {
  const int rows = training ? most_rank_rows(job, batch_rows) : batch_rows;
  Program program;
  program.path = "layered";
  program.plan = make_plan(job, {training, rows, static_cast<int>(job.trials.size()), !training || shares_batches(job),
                                 gpu_storage, gpu.has_warpgroups()});
  program.layout = lay_out_tensors(job.model(), gpu_storage);
  work_in_place(program.plan);
  program.arena_bytes = program.plan.arena_bytes;
  program.order_stride = batch_rows;
  program.counts_rows = true;
  program.pass_rows = rows;
  LayeredWriter(job, gpu, program).write();
  return program;
}

}  // namespace lamina
