#include <algorithm>

#include "cuda/codegen/embedding.h"
#include "cuda/codegen/paths.h"
#include "cuda/codegen/tasks.h"
#include "cuda/codegen/tile_pass.h"

namespace lamina {
namespace {

class TiledWriter {
 public:
  TiledWriter(const Job& job, const GpuTraits& gpu, Program& program, int rows)
      : gpu_(gpu),
        program_(program),
        plan_(program.plan),
        writer_(job, gpu, program),
        threads_(choose_threads()),
        memory_(writer_, threads_, false),
        blocks_(static_cast<int>(ceil_div(rows, plan_.rows))) {
    program.order_stride = plan_.training ? blocks_ * plan_.rows : 0;
  }

  bool write() {
    if (plan_.stages.front().kind == Stage::Kind::embedding) embed();
    if (!keep_what_fits()) return false;
    const TilePass pass =
        write_tile_pass(writer_, program_, memory_,
                        {[&](int stage) { return await_weights(stage); },
                         [&](int stage, const Place& x, const Place& dy) { return save(stage, x, dy); },
                         [&](int tensor, int width) { return sink(tensor, width); }});
    const std::string body =
        "Context c(run);\n  c.first_row = blockIdx.x * job::tile_rows;" + fetch_rows_and_tensors() + pass.statements;
    Launch launch{.kernel = "tile", .blocks = blocks_, .threads = threads_, .shared_bytes = memory_.used_bytes()};
    if (plan_.training) {
      const auto [loss, partials] = loss_total(writer_, blocks_ * threads_ / 32);
      writer_.kernel(launch, body + "\n  c.first_row = 0;\n  " +
                                 print_call({"leave_loss", {partials, Name{"job::tile_threads"}}}, "c"));
      for (const Saved& saved : saved_)
        tasks_.push_back(product_gradient(writer_, *saved.layer, {saved.x, saved.dy, {program_.order_stride, true}}));
      if (embedding_ && plan_.stages.front().runs_backward) embedding_->backward(tasks_);
      write_step_end(writer_, tasks_, loss);
    } else {
      launch.rows_per_block = plan_.rows;
      writer_.kernel(launch, body);
    }
    writer_.use("tile");
    writer_.use("weight_gradient");
    writer_.finish(plan_.rows, threads_);
    return true;
  }

 private:
  struct Saved {
    const Layer* layer;
    Place x;
    Place dy;
  };

  bool is_vector(int tensor) const {
    const TensorPlace& place = program_.layout.places[tensor];
    return !place.is_matrix && !place.is_embedding;
  }

  /// The embeddings of the whole batch have a kernel of their own, and the tiles trade values with it in the arena.
  void embed() {
    const Stage& stage = plan_.stages.front();
    const int rows = blocks_ * plan_.rows;
    const auto reserve = [&](Element element) { return writer_.reserve(element, rows, padded(stage.width)); };
    EmbeddingPlaces places{.rows = {rows, plan_.training}, .output = reserve(plan_.buffers[stage.output].element)};
    if (stage.slope >= 0) places.slope = reserve(plan_.buffers[stage.slope].element);
    if (stage.runs_backward) {
      const bool rounds = plan_.bf16_products && writer_.state_outgrows_cache();
      places.output_gradient = reserve(rounds ? Element::bf16 : plan_.real);
      memory_.place_outside(stage.output_gradients[0], places.output_gradient);
    }
    for (const int unread : {stage.input, stage.slope}) memory_.place_outside(unread, std::nullopt);
    embedded_ = places.output;
    embedding_.emplace(writer_, 0, places).forward();
    program_.pass_rows = rows;
  }

  /// Loads the rows and the weights. The kernel before writes only one of the two, so the other is loaded first, while
  /// that kernel still runs.
  std::string fetch_rows_and_tensors() const {
    const Stage& first = plan_.stages.front();
    if (!embedded_) {
      return "\n  " + print_call({"gather_tile", {memory_.buffer(first.input)}}, "c") + "\n  await_previous_kernel();" +
             stage_tensors();
    }
    return stage_tensors() + "\n  await_previous_kernel();\n  " +
           print_call({"stage_tensor", {embedded_, memory_.buffer(first.output), plan_.rows, embedded_->stride}}, "c") +
           "\n  end_copy_group();\n  await_copies<0>();";
  }

  int choose_threads() const {
    int widest = 0;
    for (const Layer& layer : writer_.model().layers) widest = std::max(widest, layer.output_width);
    return widest > 128 && plan_.real != Element::f64 ? 512 : 256;
  }

  int weight_of(const Stage& stage) const { return writer_.model().layers[stage.layer].tensors[0]; }

  /// Keeps every vector in shared memory, and as many matrices as fit. It starts from the last, since all but the first
  /// are read in backward too.
  bool keep_what_fits() {
    for (int i = 0; i < std::ssize(program_.layout.places); ++i) {
      if (is_vector(i)) memory_.keep(i);
    }
    // Keeping a matrix changes the gaps between the rows of the buffers around it.
    const int slack = 2 * plan_.rows * 16;
    const auto room = [&] { return gpu_.shared_bytes - memory_.used_bytes() - memory_.buffer_bytes(); };
    auto left = room();
    for (auto stage = plan_.stages.rbegin(); stage != plan_.stages.rend(); ++stage) {
      if (stage->kind != Stage::Kind::product || memory_.copy_bytes(weight_of(*stage)) + slack > left) continue;
      memory_.keep(weight_of(*stage));
      kept_.insert(kept_.begin(), weight_of(*stage));
      left = room();
    }
    return left >= 0;
  }

  /// The vectors come as one group of copies and each matrix as another, in the order of their use.
  std::string stage_tensors() const {
    std::string code;
    const auto stage = [&](int tensor, const Place& from) {
      const TensorPlace& place = program_.layout.places[tensor];
      code +=
          "\n  " +
          print_call({"stage_tensor", {from, memory_.copy_of(tensor), place.size / place.stride, place.stride}}, "c");
    };
    for (int i = 0; i < std::ssize(program_.layout.places); ++i) {
      if (is_vector(i)) stage(i, writer_.weights_of(i));
    }
    code += "\n  end_copy_group();";
    for (const int tensor : kept_) {
      stage(tensor, plan_.bf16_products ? writer_.rounded_of(tensor) : writer_.weights_of(tensor));
      code += "\n  end_copy_group();";
    }
    return code + "\n  " + print_call({"await_copies", {kept_.size()}}, "");
  }

  std::string await_weights(int stage) const {
    const auto kept = std::find(kept_.begin(), kept_.end(), weight_of(plan_.stages[stage]));
    return kept == kept_.end() ? "" : print_call({"await_copies", {kept_.end() - kept - 1}}, "");
  }

  std::string save(int index, const Place& x, const Place& dy) {
    const Stage& stage = plan_.stages[index];
    const auto reserve = [&](int buffer) {
      return writer_.reserve(plan_.buffers[buffer].element, program_.order_stride, plan_.buffers[buffer].stride);
    };
    const Layer& layer = writer_.model().layers[stage.layer];
    writer_.split_if_large(layer.tensors[0]);
    const bool is_embedded = embedded_ && stage.producer == 0;
    const Saved& saved = saved_.emplace_back(
        Saved{&layer, is_embedded ? *embedded_ : reserve(stage.input), reserve(stage.output_gradients[0])});
    return (is_embedded ? "" : print_call({"save_tile", {x, saved.x}}, "c") + "\n  ") +
           print_call({"save_tile", {dy, saved.dy}}, "c");
  }

  Instance sink(int tensor, int width) {
    auto [task, type] = summed_gradient(writer_, tensor, width, blocks_);
    tasks_.push_back(task);
    return type;
  }

  const GpuTraits& gpu_;
  Program& program_;
  const Plan& plan_;
  ProgramWriter writer_;
  int threads_;
  TileMemory memory_;
  int blocks_;
  std::optional<EmbeddingWriter> embedding_;
  std::optional<Place> embedded_;
  std::vector<int> kept_;
  std::vector<Saved> saved_;
  std::vector<Task> tasks_;
};

}  // namespace

std::optional<Program> tiled_program(const Job& job, const GpuTraits& gpu, bool training, int rows) {
  const bool is_bf16 = job.precision == Precision::bf16;
  const int least = is_bf16 ? 16 : 2;
  const int most = is_bf16 ? 64 : 16;
  // A step is fastest with one block on every multiprocessor. More blocks than that only read the weights more often.
  int tile_rows = training ? least : most;
  while (tile_rows < most && ceil_div(rows, tile_rows) * std::ssize(job.trials) > gpu.multiprocessors &&
         tile_rows < rows)
    tile_rows *= 2;
  for (; tile_rows >= least; tile_rows /= 2) {
    Program program;
    program.path = "tiled";
    program.plan = make_plan(job, {.training = training, .rows = tile_rows, .storage = gpu_storage});
    program.layout = lay_out_tensors(job.model(), gpu_storage);
    if (TiledWriter(job, gpu, program, rows).write()) return program;
  }
  return std::nullopt;
}

}  // namespace lamina
