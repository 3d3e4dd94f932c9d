#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/job.h"
#include "plan/padding.h"

namespace lamina {

enum class Element { f64, f32, bf16 };

int size_of(Element element);

/// What a job keeps its weights and sums in. With bf16 that is still f32, since only the products are rounded.
inline Element real_of(const Job& job) { return job.precision == Precision::fp64 ? Element::f64 : Element::f32; }

inline std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}
inline std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) { return (value + divisor - 1) / divisor; }

/// How a back end stores things.
struct Storage {
  /// Widths are `padded` with zeros, and buffers have room for as many rows.
  bool pads = false;
  /// Without it, a bf16 job keeps everything in fp32 and rounds only on the way into a product. Only the GPU sets it,
  /// so the planner also uses it to choose between what is faster on a GPU and on a CPU.
  bool has_bf16 = false;

  int room_for(int count) const { return pads ? padded(count) : count; }
};

/// Where a tensor lies in a trial's flat array of weights. Gradients and moments lie the same way.
struct TensorPlace {
  std::int64_t offset = 0;
  /// Where each member has its own matrix or vector, they lie one after another, and each has `rows`.
  int members = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 0;
  std::int64_t stride = 0;
  /// Padding included.
  std::int64_t size = 0;
  bool trains = false;
  /// Weight decay applies to it, as to every tensor that has more than one dimension besides the members.
  bool decays = false;
  /// It is the matrix of an affine layer's product, so it gets bf16 copies and the layouts that products read.
  bool is_matrix = false;
  /// Only the kernels of its embedding read it.
  bool is_embedding = false;
  /// As in `TensorInfo`. Before an update, it and its owner both get the sum of their gradients.
  int owner = -1;
  bool transposed = false;

  std::int64_t member_size() const { return size / members; }
  /// Where a row begins in the flat array. Rows count on from one member to the next.
  std::int64_t row_offset(std::int64_t row) const { return offset + row / rows * member_size() + row % rows * stride; }
};

struct TensorLayout {
  std::vector<TensorPlace> places;
  std::int64_t size = 0;
  /// The part of `size` that is not embeddings, and that each row therefore needs all of.
  std::int64_t dense_size = 0;
};

TensorLayout lay_out_tensors(const Model& model, Storage storage);

/// [trial, row, feature] in the arena of activations.
struct Buffer {
  Element element = Element::f32;
  int width = 0;
  int stride = 0;
  /// In bytes from the start of a trial's arena.
  std::int64_t offset = 0;
  /// All trials read the first one's.
  bool shared = false;
  /// It has this many rows for each row of the batch.
  int members = 1;
};

/// A pointwise or row layer, or the loss, inside a chain.
struct Link {
  /// An index for `layer_at`.
  int layer = 0;
  /// For each operand, the buffer that holds it and the buffer for this link's gradient of it, or -1. Only a layer's
  /// output, the model's input and a statistic of this batch have a buffer.
  std::vector<int> operand_buffers;
  std::vector<int> operand_gradients;
};

/// One layer of a stage of embeddings.
struct EmbeddedColumns {
  int layer = 0;
  /// The columns of the stage's input that it embeds.
  std::vector<int> inputs;
  /// Where its embeddings begin in the stage's output.
  int first_output = 0;
};

/// Columns that a stage copies into its output.
struct Copy {
  /// The buffer that they come from, and that of this stage's gradient for it, or -1.
  int buffer = -1;
  int gradient = -1;
  /// Where they begin in that buffer and in the output.
  int first = 0;
  int first_output = 0;
  int count = 0;
};

/// The rows of a chain's buffer of statistics. A back end may use two more for sums.
inline constexpr int mean_row = 0;
inline constexpr int variance_row = 1;
inline int statistic_row(const Operand& operand) {
  return operand.kind == Operand::Kind::batch_mean ? mean_row : variance_row;
}

/// A group of layers that runs as one fused unit. Buffers are indices into `Plan::buffers`, or -1 where there is none.
struct Stage {
  enum class Kind {
    /// The matrix product of an affine layer. The chain that always follows adds its bias.
    product,
    /// A general layer, by its own code.
    general,
    /// Neighbouring formulas, which pass values on without storing them. A chain may end in a loss.
    chain,
    /// Neighbouring embeddings, each of which takes its columns straight from the stage's input.
    embedding,
    /// Columns of other stages' outputs, or of the model's input, laid side by side.
    copy,
  };
  Kind kind = Kind::chain;
  /// The layer of a product, general or copy stage, or the last layer of a stage of embeddings.
  int layer = -1;
  int workspace = -1;
  /// Chain: the tensor that it adds first, or -1.
  int bias = -1;
  std::vector<Link> links = {};
  /// Chain: the head whose loss is its last link, or -1. In training, the forward of such a chain is also its backward.
  int head = -1;
  /// Chain of pointwise formulas without operands: forward stores its derivative, and backward only multiplies.
  /// Other chains run their forward again in backward. Embeddings store the derivative of their last formula.
  int slope = -1;
  /// Chain: the input may be cut into parts, come with a buffer of its statistics over the batch, or be repeated for
  /// the members. Only the first link can ask for these.
  int parts = 1;
  int statistics = -1;
  bool repeats = false;
  /// Embeddings: the layers, and the columns of the input that follow their outputs unchanged.
  std::vector<EmbeddedColumns> embedded = {};
  std::vector<int> copied = {};
  std::vector<Copy> copies = {};

  /// The width of its output, and the number of output rows for each row of the batch.
  int width = 0;
  int members = 1;

  /// The stage whose output is its input, or -1 where it reads the model's input. A product's is the stage just before.
  int producer = -1;
  /// The stages that read its output: first those that take it as their input, then the others. Only a chain has
  /// several.
  std::vector<int> readers = {};

  int input = -1;
  int output = -1;
  bool runs_backward = false;
  /// The output's gradient is the sum of these: one for each time that it is read.
  std::vector<int> output_gradients = {};
  int input_gradient = -1;
  /// Why the next layer is not part of it.
  std::string boundary = {};

  bool has_loss() const { return head >= 0; }
  /// The first stage that reads its output, or -1.
  int reader() const { return readers.empty() ? -1 : readers.front(); }
};

/// The work of one batch, as plain data that any back end can run. Backward takes the stages in reverse.
struct Plan {
  bool training = false;
  Element real = Element::f32;
  bool bf16_products = false;
  int trials = 1;
  int rows = 0;
  /// Each stage comes after those that it reads, and the last has a loss. At inference, all that have one share
  /// the buffer of the predictions.
  std::vector<Stage> stages;
  std::vector<Buffer> buffers;
  /// For each trial.
  std::int64_t arena_bytes = 0;

  /// Whether the model's input is read again after the first stage has taken it.
  bool rereads_input() const;
  /// It is false for -1, so that it can be asked of any stage's producer or reader.
  bool is_product(int stage) const { return stage >= 0 && stages[stage].kind == Stage::Kind::product; }
};

struct PlanRequest {
  bool training = false;
  int rows = 0;
  int trials = 1;
  /// All trials take the same rows.
  bool shared_input = true;
  Storage storage = {};
  /// Chains store their slope even where it outgrows a GPU's cache. That pays when they run as the epilogues of
  /// products.
  bool large_slopes = false;
};

Plan make_plan(const Job& job, const PlanRequest& request);

/// `Model::layers[index]`. Past their end come the losses of `Model::heads`.
const Layer& layer_at(const Model& model, int index);

/// A line for each stage.
std::vector<std::string> describe_stages(const Plan& plan, const Model& model);

}  // namespace lamina
