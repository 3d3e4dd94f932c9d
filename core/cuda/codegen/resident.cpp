#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "cuda/codegen/paths.h"
#include "cuda/codegen/tasks.h"
#include "cuda/codegen/tile_pass.h"

namespace lamina {
namespace {

// The gradients may take this much of a multiprocessor's 65,536 registers.
constexpr std::int64_t max_weights = 30 << 10;
// Up to here two blocks share a multiprocessor, and each works while the other waits.
constexpr std::int64_t max_paired_weights = 12 << 10;

/// A way to lay out a block, which a model may or may not fit.
struct BlockForm {
  int rows = 0;
  int threads = 256;
  /// Two blocks share a multiprocessor.
  bool pairs = false;
  /// The products use sm_90's warpgroup instructions, which read their operands as strips.
  bool strips = false;
  /// The form fits only if both halves of every matrix stay in shared memory. That keeps a large sweep's other state
  /// within the cache.
  bool keeps_weights = false;
};

class ResidentWriter {
 public:
  ResidentWriter(const Job& job, const GpuTraits& gpu, Program& program, int rows, bool shares_batch,
                 const BlockForm& form)
      : program_(program),
        plan_(program.plan),
        places_(program.layout.places),
        writer_(job, gpu, program),
        shares_batch_(shares_batch),
        form_(form),
        tiles_(static_cast<int>(ceil_div(rows, plan_.rows))),

        shared_bytes_(form_.pairs ? gpu.shared_bytes / 2 - 1024 : gpu.shared_bytes),
        blocks_(shares_batch
                    ? static_cast<int>(std::min<std::int64_t>(
                          tiles_, ceil_div((form_.pairs ? 2 : 1) * gpu.multiprocessors, std::ssize(job.trials))))
                    : 1),
        memory_(writer_, form_.threads, form.strips),
        gradients_(places_.size()),
        remainders_(places_.size()) {
    program.order_stride = tiles_ * plan_.rows;
    program.runs_many_steps = !shares_batch;
    program.publishes = false;
  }

  bool write() {
    if ((form_.strips && memory_.gradient_registers() > max_gradient_registers()) || !lay_out()) return false;

    const TilePass pass = write_tile_pass(
        writer_, program_, memory_,
        {[](int) { return ""; }, [&](int stage, const Place& x, const Place& dy) { return add_gradient(stage, x, dy); },
         [&](int tensor, int) { return sink(tensor); }, true});
    declare_pass(pass);
    launch();
    writer_.use("resident");
    if (form_.strips) writer_.use("strip_product");
    writer_.finish(plan_.rows, form_.threads, memory_.held_fragments());
    return true;
  }

 private:
  Place in_shared(std::int64_t offset, std::int64_t stride) const {
    return {Place::Kind::shared, plan_.real, offset, stride};
  }

  void declare_pass(const TilePass& pass) {
    std::string text = "struct Pass {\n";
    const auto member = [&](const char* declaration, const Argument& value) {
      text += fmt::format("  {} = {};\n", declaration, print(value));
    };
    member("static constexpr int tiles", tiles_);
    member("static constexpr int blocks", blocks_);
    member("static constexpr int vector_values", vector_values_);
    member("using VectorSums", in_shared(vector_sums_, 0));
    member("using Input", memory_.buffer(plan_.stages.front().input));
    member("using Loss", pass.loss_chain);
    writer_.declare(text + members_ +
                    fmt::format(R"(
  LAMINA_INLINE static void prepare(const Context& c) {{ {prepare} }}

  template <class Feed> LAMINA_INLINE void run_tile(Context& c, Feed& feed) {{{tile}
  __syncthreads();
  }}

  LAMINA_INLINE void finish(const Context& c) {{{finish}
  }}
}};)",
                                fmt::arg("prepare", ones_ ? print_call({"fill_ones", {ones_}}, "c") : ""),
                                fmt::arg("tile", pass.statements), fmt::arg("finish", finishes_)));
  }

  /// A thread has at most 255 registers, and needs some for the product and the formulas at hand.
  int max_gradient_registers() const { return form_.pairs && form_.threads > 128 ? 64 : 144; }

  /// On tensor cores the matrices' gradients stay in registers until the last tile, so they may lie over its buffers.
  bool lay_out() {
    const int real = writer_.real_bytes();
    const int gap = plan_.bf16_products ? 8 : 0;
    std::int64_t matrix_bytes = 0;
    for (int i = 0; i < std::ssize(places_); ++i) {
      memory_.keep(i);
      if (places_[i].trains && !places_[i].is_matrix) vector_values_ += static_cast<int>(places_[i].size);
      if (places_[i].trains && places_[i].is_matrix)
        matrix_bytes += places_[i].size / places_[i].stride * (places_[i].stride + gap) * real;
    }
    if (form_.strips)
      ones_ = Place{Place::Kind::strips, Element::bf16,
                    memory_.reserve(std::int64_t{plan_.rows} * 8 * size_of(Element::bf16))};
    vector_sums_ = memory_.reserve(std::int64_t{vector_values_} * real);
    losses_ = in_shared(memory_.reserve(shares_batch_ ? 0 : form_.threads * real), 0);
    const std::int64_t rest = plan_.bf16_products ? std::max<std::int64_t>(matrix_bytes, memory_.buffer_bytes())
                                                  : round_up(matrix_bytes, 128) + memory_.buffer_bytes();
    if (memory_.used_bytes() + rest > shared_bytes_) return false;
    const std::int64_t state_bytes = (1 + writer_.job().weight_states()) * program_.layout.size * real;
    if (!shares_batch_ && memory_.used_bytes() + rest + state_bytes <= shared_bytes_)
      state_ = in_shared(memory_.reserve(state_bytes), program_.layout.size);
    const bool splits = plan_.bf16_products && !shares_batch_ && !state_;
    for (std::size_t i = 0; i < places_.size() && splits; ++i) {
      const std::int64_t bytes = round_up(places_[i].size * size_of(Element::bf16), 128);
      if (!places_[i].is_matrix || !places_[i].trains) continue;
      if (memory_.used_bytes() + rest + bytes > shared_bytes_) {
        if (form_.keeps_weights) return false;
        continue;
      }
      remainders_[i] = Place{Place::Kind::shared, Element::bf16, memory_.reserve(bytes)};
    }
    total_bytes_ = memory_.used_bytes() + static_cast<int>(rest);

    std::int64_t vector = vector_sums_;
    std::int64_t matrix = memory_.reserve(plan_.bf16_products ? 0 : matrix_bytes);
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const TensorPlace& place = places_[i];
      if (!place.trains) continue;
      std::int64_t& offset = place.is_matrix ? matrix : vector;
      gradients_[i] = in_shared(offset, place.is_matrix ? place.stride + gap : 0);
      offset += (place.is_matrix ? place.size / place.stride * (place.stride + gap) : place.size) * real;
    }
    return true;
  }

  std::string add_gradient(int index, const Place& x, const Place& dy) {
    const std::vector<int>& tensors = writer_.model().layers[plan_.stages[index].layer].tensors;
    const TensorPlace& place = places_[tensors[0]];
    const std::optional<Place> bias = tensors.size() > 1 ? gradients_[tensors[1]] : std::nullopt;
    Instance type{form_.strips          ? "StripGradient"
                  : plan_.bf16_products ? "FragmentGradient"
                                        : "PlainGradient",
                  {x, dy, place.size / place.stride, place.stride, gradients_[tensors[0]], bias}};
    if (form_.strips) type.arguments.insert(type.arguments.end(), {memory_.transposes_gradient(index), ones_});
    members_ += fmt::format("  {} gradient{};\n", print(type), index);
    finishes_ += fmt::format("\n  gradient{}.finish(c);", index);
    return fmt::format("gradient{}.add_tile(c);", index);
  }

  Instance sink(int tensor) const { return {"RunningSum", {gradients_[tensor]}}; }

  void launch() {
    Instance tensors{"List", {}};
    for (int i = 0; i < std::ssize(places_); ++i) {
      tensors.arguments.emplace_back(
          Instance{"ResidentTensor", {writer_.tensor(i), memory_.copy_of(i), gradients_[i], remainders_[i]}});
    }
    const auto kernel = [&](const Instance& skeleton) {
      writer_.kernel({.kernel = "resident", .blocks = blocks_, .threads = form_.threads, .shared_bytes = total_bytes_},
                     print_call(skeleton, "run, " + print(tensors) + "{}"), form_.pairs ? 2 : 1);
    };
    if (!shares_batch_) return kernel({"resident_steps_kernel", {Name{"Pass"}, state_, losses_}});

    const Place partials = writer_.reserve(plan_.real, blocks_, program_.layout.size);
    const auto [loss, loss_partials] = loss_total(writer_, blocks_ * form_.threads / 32);
    kernel({"resident_share_kernel", {Name{"Pass"}, partials, loss_partials}});
    std::vector<Task> tasks;
    for (int i = 0; i < std::ssize(places_); ++i) {
      Place own = partials;
      own.offset += places_[i].offset * writer_.real_bytes();
      if (places_[i].trains) tasks.push_back(summed_gradient_from(writer_, i, own, blocks_));
    }
    write_step_end(writer_, tasks, loss);
  }

  Program& program_;
  const Plan& plan_;
  const std::vector<TensorPlace>& places_;
  ProgramWriter writer_;
  bool shares_batch_;
  BlockForm form_;
  int tiles_;

  int shared_bytes_;
  int blocks_;
  TileMemory memory_;
  std::vector<std::optional<Place>> gradients_;
  int vector_sums_ = 0;
  int vector_values_ = 0;
  int total_bytes_ = 0;
  Place losses_;
  std::optional<Place> ones_;
  std::vector<std::optional<Place>> remainders_;
  std::optional<Place> state_;
  std::string members_;
  std::string finishes_;
};

/// A running sum for each column cannot serve a parameter that all columns share.
bool has_shared_parameter(const Model& model) {
  return std::any_of(model.layers.begin(), model.layers.end(), [&](const Layer& layer) {
    return std::any_of(layer.operands.begin(), layer.operands.end(), [&](const Operand& operand) {
      return operand.kind == Operand::Kind::parameter && model.tensors[operand.index].size() < layer.output_width;
    });
  });
}

}  // namespace

std::optional<Program> resident_program(const Job& job, const GpuTraits& gpu, int rows, bool shares_batch) {
  const TensorLayout layout = lay_out_tensors(job.model(), gpu_storage);
  if (layout.size > max_weights || has_shared_parameter(job.model())) return std::nullopt;
  const int least = job.precision == Precision::bf16 ? 16 : 1;
  const bool leaves_idle = shares_batch && 2 * ceil_div(rows, 128) * std::ssize(job.trials) <= gpu.multiprocessors;
  const int most = std::clamp<int>(std::bit_ceil<unsigned>(rows), least, leaves_idle ? 64 : 128);
  const bool pairs =
      layout.size <= max_paired_weights && (shares_batch || std::ssize(job.trials) > gpu.multiprocessors);
  const bool has_strips = gpu.has_warpgroups() && job.precision == Precision::bf16 && most >= warpgroup_rows;

  // From the quickest form down.
  std::vector<BlockForm> forms;
  if (has_strips && pairs) forms.push_back({.rows = warpgroup_rows, .threads = 128, .pairs = true, .strips = true});
  for (int tile_rows = most; has_strips && !shares_batch && tile_rows >= warpgroup_rows; tile_rows /= 2)
    forms.push_back({.rows = tile_rows, .pairs = pairs, .strips = true, .keeps_weights = true});
  for (int tile_rows = most; tile_rows >= least; tile_rows /= 2) {
    if (has_strips && tile_rows >= warpgroup_rows) forms.push_back({.rows = tile_rows, .pairs = pairs, .strips = true});
    forms.push_back({.rows = tile_rows, .pairs = pairs});
  }
  for (const BlockForm& form : forms) {
    Program program;
    program.path = "resident";
    program.plan = make_plan(job, {.training = true, .rows = form.rows, .storage = gpu_storage});
    program.layout = layout;
    if (ResidentWriter(job, gpu, program, rows, shares_batch, form).write()) return program;
  }
  return std::nullopt;
}

}  // namespace lamina
