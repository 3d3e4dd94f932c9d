#include <fmt/core.h>

#include <algorithm>

#include "cuda/codegen/paths.h"
#include "cuda/codegen/tile_pass.h"

namespace lamina {
namespace {

class TiledWriter {
 public:
  TiledWriter(const Job& job, const GpuTraits& gpu, Program& program, int rows)
      : gpu_(gpu),
        program_(program),
        plan_(program.plan),
        glue_(job, gpu, program),
        threads_(choose_threads()),
        memory_(glue_, program, threads_, false),
        blocks_(static_cast<int>(ceil_div(rows, plan_.rows))) {
    program.order_stride = plan_.training ? blocks_ * plan_.rows : 0;
  }

  bool write() {
    if (!keep_what_fits()) return false;
    const TilePass pass =
        write_tile_pass(glue_, program_, memory_,
                        {[&](int stage) { return await_weights(stage); },
                         [&](int stage, const std::string& x, const std::string& dy) { return save(stage, x, dy); },
                         [&](int tensor, int width) { return sink(tensor, width); }});
    std::string body = fmt::format(
        "Context c(run);\n  c.first_row = blockIdx.x * job::tile_rows;\n  gather_tile<{}>(c);\n  "
        "await_previous_kernel();{}{}",
        memory_.buffer(plan_.stages.front().input), stage_tensors(), pass.statements);
    Launch launch{.kernel = "tile", .blocks = blocks_, .threads = threads_, .shared_bytes = memory_.used_bytes()};
    if (plan_.training) {
      const auto [loss, partials] = glue_.loss_total(blocks_ * threads_ / 32);
      glue_.kernel(launch,
                   body + fmt::format("\n  c.first_row = 0;\n  leave_loss<{}, job::tile_threads>(c);", partials));
      for (const Saved& saved : saved_)
        tasks_.push_back(glue_.product_gradient(*saved.layer, saved.x, saved.dy, program_.order_stride, true));
      glue_.finish_step(tasks_, loss);
    } else {
      launch.rows_per_block = plan_.rows;
      glue_.kernel(launch, body);
    }
    glue_.use("tile");
    glue_.use("weight_gradient");
    glue_.finish(plan_.rows, threads_);
    return true;
  }

 private:
  struct Saved {
    const Layer* layer;
    std::string x;
    std::string dy;
  };

  int choose_threads() const {
    int widest = 0;
    for (const Layer& layer : glue_.model().layers) widest = std::max(widest, layer.output_width);
    return widest > 128 && plan_.real != Element::f64 ? 512 : 256;
  }

  int weight_of(const Stage& stage) const { return glue_.model().layers[stage.layer].tensors[0]; }

  /// Every vector, and the matrices from the last one back, since all but the first are read twice.
  bool keep_what_fits() {
    for (int i = 0; i < std::ssize(program_.layout.places); ++i) {
      if (!program_.layout.places[i].decays) memory_.keep(i);
    }
    // Keeping a matrix changes the gaps between the rows of the buffers around it.
    const int slack = 2 * plan_.rows * 16;
    const auto room = [&] { return gpu_.shared_bytes - memory_.used_bytes() - memory_.buffer_bytes(); };
    for (auto stage = plan_.stages.rbegin(); stage != plan_.stages.rend(); ++stage) {
      if (stage->kind != Stage::Kind::product || memory_.copy_bytes(weight_of(*stage)) + slack > room()) continue;
      memory_.keep(weight_of(*stage));
      kept_.insert(kept_.begin(), weight_of(*stage));
    }
    return room() >= 0;
  }

  /// The vectors come as one group of copies and each matrix as another, in the order of their use.
  std::string stage_tensors() const {
    std::string code;
    const auto stage = [&](int tensor, const std::string& from) {
      const TensorPlace& place = program_.layout.places[tensor];
      code += fmt::format("\n  stage_tensor<{}, {}, {}, {}>(c);", from, memory_.copy_of(tensor),
                          place.size / place.stride, place.stride);
    };
    for (int i = 0; i < std::ssize(program_.layout.places); ++i) {
      if (!program_.layout.places[i].decays) stage(i, glue_.weights_of(i));
    }
    code += "\n  end_copy_group();";
    for (const int tensor : kept_) {
      stage(tensor, plan_.bf16_products ? glue_.rounded_of(tensor) : glue_.weights_of(tensor));
      code += "\n  end_copy_group();";
    }
    return code + fmt::format("\n  await_copies<{}>();", kept_.size());
  }

  std::string await_weights(int stage) const {
    const auto kept = std::find(kept_.begin(), kept_.end(), weight_of(plan_.stages[stage]));
    return kept == kept_.end() ? "" : fmt::format("await_copies<{}>();", kept_.end() - kept - 1);
  }

  std::string save(int index, const std::string& x, const std::string& dy) {
    const Stage& stage = plan_.stages[index];
    const auto reserve = [&](int buffer) {
      return glue_.reserve(plan_.buffers[buffer].element, program_.order_stride, plan_.buffers[buffer].stride);
    };
    const Saved& saved = saved_.emplace_back(
        Saved{&glue_.model().layers[stage.layer], reserve(stage.input), reserve(stage.output_gradients[0])});
    return fmt::format("save_tile<{}, {}>(c);\n  save_tile<{}, {}>(c);", x, saved.x, dy, saved.dy);
  }

  std::string sink(int tensor, int width) {
    auto [task, type] = glue_.summed_gradient(tensor, width, blocks_);
    tasks_.push_back(task);
    return type;
  }

  const GpuTraits& gpu_;
  Program& program_;
  const Plan& plan_;
  Glue glue_;
  int threads_;
  TileMemory memory_;
  int blocks_;
  std::vector<int> kept_;
  std::vector<Saved> saved_;
  std::vector<Task> tasks_;
};

}  // namespace

std::optional<Program> tiled_program(const Job& job, const GpuTraits& gpu, bool training, int rows) {
  const bool is_bf16 = job.precision == Precision::bf16;
  const int least = is_bf16 ? 16 : 2;
  const int most = is_bf16 ? 64 : 16;
  // A step is soonest done with a block on every multiprocessor. More blocks than that only read the weights more
  // often.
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
