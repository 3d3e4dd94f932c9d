#include "cuda/codegen/tile_pass.h"

#include <fmt/core.h>

namespace lamina {
namespace {

// Dense targets that are fetched early wait in registers, so there must be few for each thread.
constexpr int max_early_targets = 8;

class PassWriter {
 public:
  PassWriter(ProgramWriter& writer, Program& program, const TileMemory& memory, const TileHooks& hooks)
      : writer_(writer),
        program_(program),
        plan_(program.plan),
        memory_(memory),
        hooks_(hooks),
        count_(static_cast<int>(plan_.stages.size())),
        chains_(count_),
        fetching_barrier_(fetching_barrier()) {}

  TilePass write() {
    for (int i = 0; i < count_; ++i) {
      if (plan_.stages[i].kind == Stage::Kind::chain) chains_[i] = describe_chain(i);
    }
    if (fetching_barrier_ >= 0) {
      const std::string sample = hooks_.is_fed
                                     ? "feed.loss_sample()"
                                     : "c.marked_sample(" + print(Instance{"row_in_tile", {chains_.back()}}) + "())";
      add(fmt::format("{} loss_site(c, {});", print(Instance{"EarlySite", {chains_.back()}}), sample));
    }
    // Embeddings at the start have their own kernel.
    const int first = plan_.stages.front().kind == Stage::Kind::embedding ? 1 : 0;
    for (int i = first; i < count_; ++i) forward(i);
    for (int i = count_ - 1; i >= first; --i) {
      if (plan_.stages[i].runs_backward && !plan_.stages[i].has_loss()) backward(i);
    }
    return {code_, chains_.back()};
  }

 private:
  void add(const std::string& statement) { code_ += statement.empty() ? "" : "\n  " + statement; }

  /// The number of the barrier after which the last loss prefetches its targets, or -1 if it loads them only when it
  /// runs.
  int fetching_barrier() const {
    const Head& head = writer_.model().heads[plan_.stages.back().head];
    if (!plan_.training || (hooks_.is_fed && !plan_.bf16_products)) return -1;
    if (head.target.classes == 0 && plan_.rows * head.loss.input_width > max_early_targets * memory_.threads())
      return -1;
    // Without a feed, the sample's index must be loaded first, which takes about as long as one product.
    return hooks_.is_fed ? 0 : 1;
  }

  Instance describe_chain(int index) {
    const Stage& stage = plan_.stages[index];
    const RowShape shape = whole_row_shape(memory_.threads() / plan_.rows, padded(stage.width));
    // A bias's gradient comes with its weights', from the product.
    const auto sink = [&](int tensor) {
      return tensor == stage.bias ? std::nullopt : std::optional(hooks_.sink(tensor, stage.width));
    };
    return write_chain(
        writer_, index,
        {shape, [&](int b) { return memory_.buffer(b); }, [&](int tensor) { return memory_.copy_of(tensor); }, sink});
  }

  /// `own_rows`: what follows needs only the rows of the warpgroup's own half of the tile.
  std::string barrier(bool own_rows) const {
    if (!memory_.has_strips()) return "__syncthreads();";
    return own_rows && plan_.rows == 2 * warpgroup_rows ? "share_operands_in_warpgroup();" : "share_operands();";
  }

  /// A product whose `left` operand is held needs no barrier itself.
  void add_barrier(bool own_rows, int left = -1) {
    if (!memory_.is_held(left)) add(barrier(own_rows && barriers_ > 0));
    if (barriers_ == fetching_barrier_) add("loss_site.fetch();");
    // The next tile's loads are issued after the first barrier, so that issuing them delays no thread at that barrier.
    if (barriers_++ == 0 && hooks_.is_fed) add("feed.fetch_ahead(c);");
  }

  void run_chain(int index, bool is_backward) {
    add_barrier(true);
    const bool is_early = fetching_barrier_ >= 0 && index == count_ - 1;
    add(print_call({"chain_on_tile", {chains_[index], is_backward, memory_.scratch()}},
                   is_early ? "loss_site" : print(Instance{"SiteOf", {chains_[index]}}) + "(c)"));
  }

  /// `meanwhile` is code to run while the product is in flight. Only warpgroup products support it.
  std::string product(int index, bool is_backward, const std::string& meanwhile = {}) {
    const Stage& stage = plan_.stages[index];
    const int tensor = writer_.model().layers[stage.layer].tensors[0];
    const int left = is_backward ? stage.output_gradients[0] : stage.input;
    const int result = is_backward ? stage.input_gradient : stage.output;
    const int columns = plan_.buffers[result].stride;
    const int terms = plan_.buffers[left].stride;
    if (!plan_.bf16_products) {
      const Place right = memory_.keeps(tensor) ? memory_.copy_of(tensor) : writer_.weights_of(tensor);
      return print_call(
          {"plain_product", {memory_.buffer(left), right, columns, terms, is_backward, memory_.buffer(result)}}, "c");
    }
    Instance then{"Stored", {memory_.buffer(result), columns}};
    if (is_backward && memory_.backward_in_epilogue(stage.producer)) then = {"ThenBackward", {chains_[stage.producer]}};
    if (!is_backward && memory_.in_epilogue(stage.reader())) then = {"ThenForward", {chains_[stage.reader()]}};
    const std::string arguments = "c, " + print(Instance{"epilogue", {then}}) + "(c)";
    if (memory_.keeps(tensor)) {
      return print_call({memory_.has_strips() ? "strip_product" : "shared_product",
                         {memory_.buffer(left), memory_.copy_of(tensor), columns, terms, is_backward}},
                        meanwhile.empty() ? arguments : arguments + ", [&] { " + meanwhile + " }");
    }
    if (is_backward) program_.transposed.push_back(tensor);
    const Place right = is_backward ? writer_.transposed_of(tensor) : writer_.rounded_of(tensor);
    return print_call({"streamed_product", {memory_.buffer(left), right, columns, terms}}, arguments);
  }

  /// Shared memory starts with any bits, so the padding and the columns that get no gradient must be cleared.
  void copy_columns(const Stage& stage, bool is_backward) {
    add_barrier(true);
    const auto copy = [&](int from, int to, int first, int count, int place, int begin, int end) {
      add(print_call({"copy_tile_columns", {memory_.buffer(from), memory_.buffer(to), first, count, place, begin, end}},
                     "c"));
    };
    for (const auto& [buffer, gradient, first, first_output, count] : stage.copies) {
      const int end = first_output + count < stage.width ? first_output + count : plan_.buffers[stage.output].stride;
      if (!is_backward) {
        copy(buffer, stage.output, first, count, first_output, first_output, end);
      } else if (gradient >= 0) {
        copy(stage.output_gradients[0], gradient, first_output, count, first, 0, plan_.buffers[gradient].stride);
      }
    }
  }

  void forward(int index) {
    if (plan_.stages[index].kind == Stage::Kind::copy) return copy_columns(plan_.stages[index], false);
    if (!plan_.is_product(index)) {
      if (!memory_.in_epilogue(index)) run_chain(index, false);
      return;
    }
    add(hooks_.before_forward(index));
    add_barrier(true, plan_.stages[index].input);
    add(product(index, false));
  }

  void backward(int index) {
    if (plan_.stages[index].kind == Stage::Kind::copy) return copy_columns(plan_.stages[index], true);
    if (!plan_.is_product(index)) {
      if (!memory_.backward_in_epilogue(index)) run_chain(index, true);
      return;
    }
    const Stage& stage = plan_.stages[index];
    const int dy = stage.output_gradients[0];
    add_barrier(false, dy);
    std::string gradient;
    if (!writer_.model().layers[stage.layer].frozen) {
      // Only this product needs the other warps' rows of a held gradient.
      if (memory_.is_held(dy)) gradient = barrier(false) + " ";
      gradient += hooks_.weight_gradient(index, *memory_.buffer(stage.input), *memory_.buffer(dy));
    }
    const bool passes_on = stage.input_gradient >= 0;
    if (passes_on && memory_.has_strips()) return add(product(index, true, gradient));
    if (passes_on) add(product(index, true));
    add(gradient);
    if (memory_.has_strips()) add("await_products<0>();");
  }

  ProgramWriter& writer_;
  Program& program_;
  const Plan& plan_;
  const TileMemory& memory_;
  const TileHooks& hooks_;
  int count_;
  std::vector<Instance> chains_;
  int fetching_barrier_;
  int barriers_ = 0;
  std::string code_;
};

}  // namespace

TilePass write_tile_pass(ProgramWriter& writer, Program& program, TileMemory& memory, const TileHooks& hooks) {
  memory.place_buffers();
  return PassWriter(writer, program, memory, hooks).write();
}

}  // namespace lamina
