#include "plan/plan.h"

#include <fmt/core.h>
#include <lamina/abi.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

namespace lamina {
namespace {

using Kind = Stage::Kind;

constexpr std::int64_t buffer_alignment = 256;
constexpr std::int64_t tensor_alignment = 64;

// A product's result stays fp32 up to this many values. It then fits a GPU's cache, and rounding would save no time.
constexpr std::int64_t max_unrounded_result = 1 << 21;

/// What reads a layer's output: only the next layer, also a formula as its operand, or also a layer of another branch.
enum class Use { next_layer, operand, branch };

/// The layers that run, as indices for `layer_at`. Each loss comes straight after the layer that it scores, so that it
/// can join that layer's chain.
std::vector<int> running_order(const Model& model) {
  const int count = static_cast<int>(model.layers.size());
  std::vector<int> order;
  for (int layer = input_layer; layer < count; ++layer) {
    if (layer != input_layer && model.runs(layer)) order.push_back(layer);
    for (int head = 0; head < std::ssize(model.heads); ++head) {
      if (model.heads[head].loss.source == layer) order.push_back(count + head);
    }
  }
  return order;
}

/// The result starts with the use of the model's input, so layer i has entry i + 1.
std::vector<Use> uses_of_outputs(const Model& model, const std::vector<int>& order) {
  std::vector<Use> uses(1 + model.layers.size() + model.heads.size());
  const auto note = [&](int source, Use use) { uses[source + 1] = std::max(uses[source + 1], use); };
  int previous = input_layer;
  for (const int index : order) {
    const Layer& layer = layer_at(model, index);
    if (layer.source != std::exchange(previous, index)) note(layer.source, Use::branch);
    for (const ColumnRun& run : layer.runs) note(run.source, Use::branch);
    for (const Operand& operand : layer.operands) {
      if (operand.kind == Operand::Kind::layer_output) note(operand.index, Use::operand);
    }
  }
  return uses;
}

class Planner {
 public:
  Planner(const Job& job, const PlanRequest& request) : model_(job.model()), fusion_(job.fusion), request_(request) {
    plan_.training = request.training;
    plan_.real = real_of(job);
    plan_.bf16_products = job.precision == Precision::bf16;
    plan_.trials = request.trials;
    plan_.rows = request.rows;
  }

  Plan make() {
    int previous = input_layer;
    for (const int index : order_) add_layer(index, std::exchange(previous, index));
    place_values();
    if (plan_.training) place_gradients();
    for (int i = 0; i < std::ssize(plan_.stages); ++i) place_operands(i);
    return std::move(plan_);
  }

 private:
  bool latest_is(Kind kind) const { return latest_ >= 0 && plan_.stages[latest_].kind == kind; }

  /// The stage that ends with a layer whose output is read again, or -1 for the model's input.
  int stage_ending_with(int layer) const { return ending_stages_[layer + 1]; }

  void end_stage(const std::string& why) {
    if (latest_ >= 0 && !plan_.stages[latest_].has_loss()) plan_.stages[latest_].boundary = why;
  }

  void add_stage(Stage stage) {
    stage.producer = std::exchange(latest_, static_cast<int>(plan_.stages.size()));
    if (stage.producer >= 0) plan_.stages[stage.producer].readers.push_back(latest_);
    plan_.stages.push_back(std::move(stage));
  }

  bool takes_statistics(const Layer& layer) const {
    return plan_.training && !layer.frozen && layer.takes_statistics();
  }

  bool starts_with_statistics(const Stage& stage) const {
    return !stage.links.empty() && takes_statistics(layer_at(model_, stage.links.front().layer));
  }

  bool is_per_member(int tensor) const { return tensor >= 0 && model_.tensors[tensor].per_member; }

  /// Why a formula cannot join the open chain, or null.
  const char* chain_boundary(const Layer& layer) const {
    const Stage& chain = plan_.stages[latest_];
    if (layer.repeats_rows()) return "the rows are repeated for the members";
    if (layer.parts() > 1 && !chain.links.empty()) return "the next layer takes its input in parts";
    if (takes_statistics(layer) && (!chain.links.empty() || is_per_member(chain.bias)))
      return "batch statistics need all the rows";
    if (!starts_with_statistics(chain)) return nullptr;
    // A GPU saves a kernel launch by keeping the later layers in this chain and recomputing them in backward. A CPU is
    // faster if they form a chain of their own, which can store its slope.
    if (!request_.storage.has_bf16) return "batch statistics have a backward pass of their own";
    const bool takes_columns = layer.plugin.abi->kind == LAMINA_KIND_POINTWISE &&
                               std::ranges::none_of(layer.tensors, [&](int tensor) { return is_per_member(tensor); }) &&
                               std::ranges::count(layer.operands, Operand::Kind::model_input, &Operand::kind) == 0;
    return takes_columns ? nullptr : "batch statistics go column by column, and the next layer row by row";
  }

  static bool projects(const Layer& layer) { return layer.embedding.value().form == Embedding::Form::projections; }

  /// Why a layer of this kind cannot join the latest stage, or null.
  const char* boundary_before(const Layer& layer, Kind kind, bool forks) const {
    if (!fusion_) return "train.fusion is false";
    if (forks) return "a later layer reads this output";
    if (kind == Kind::product) return "a matrix product needs whole rows";
    const Kind open = latest_ < 0 ? Kind::general : plan_.stages[latest_].kind;
    if (kind == Kind::copy || open == Kind::copy) return "columns are copied side by side";
    if (kind == Kind::general || open == Kind::general) return "a general layer runs its own kernels";
    if (kind != open) return "embeddings go column by column";
    if (kind == Kind::chain) return chain_boundary(layer);
    return projects(layer) || projects(model_.layers[plan_.stages[latest_].layer]) ? "projections need whole rows"
                                                                                   : nullptr;
  }

  Kind kind_of(const Layer& layer) const {
    if (!layer.runs.empty()) return Kind::copy;
    if (layer.embedding) return layer.embedding->is_idle() ? Kind::chain : Kind::embedding;
    if (layer.plugin.abi->kind != LAMINA_KIND_GENERAL) return Kind::chain;
    return fusion_ && layer.has(LAMINA_TRAIT_AFFINE) ? Kind::product : Kind::general;
  }

  void add_layer(int index, int previous) {
    const Layer& layer = layer_at(model_, index);
    const Kind kind = kind_of(layer);
    const bool forks = uses_[previous + 1] != Use::next_layer || layer.source != previous;
    const bool embeds_nothing = layer.embedding && layer.embedding->is_idle();
    if (embeds_nothing && !forks) return;
    // Only a chain can add up the gradients that come back to a fork, or round what a general layer or a copy gave.
    const bool must_round =
        kind == Kind::product && stores_bf16() && (latest_is(Kind::general) || latest_is(Kind::copy));
    if (latest_ >= 0 && !latest_is(Kind::chain) && (forks || must_round)) add_empty_chain(-1);
    ending_stages_[previous + 1] = latest_;
    if (const char* boundary = boundary_before(layer, kind, forks)) {
      end_stage(boundary);
      latest_ = stage_ending_with(layer.source);
      // A product has its input rounded to bf16, and fuses the backward pass of the chain before it. Neither may affect
      // another branch, so it gets an empty chain of its own.
      if (kind == Kind::product && uses_[layer.source + 1] == Use::branch)
        add_stage({.width = layer.input_width, .members = layer.members});
      add_stage({.kind = kind, .repeats = layer.repeats_rows()});
    }
    Stage& stage = plan_.stages[latest_];
    stage.width = layer.output_width;
    stage.members = layer.members;
    if (kind == Kind::embedding) add_embedding(stage, index);
    if (kind != Kind::chain) stage.layer = index;
    if (kind == Kind::chain && !embeds_nothing) {
      const std::vector<int> none(layer.operands.size(), -1);
      stage.links.push_back({index, none, none});
      stage.parts = std::max(stage.parts, layer.parts());
    }
    if (index >= std::ssize(model_.layers)) stage.head = index - static_cast<int>(model_.layers.size());
    if (kind == Kind::product) add_empty_chain(layer.tensors.size() > 1 ? layer.tensors[1] : -1);
  }

  void add_empty_chain(int bias) {
    const Stage& producer = plan_.stages[latest_];
    add_stage({.bias = bias, .width = producer.width, .members = producer.members});
  }

  /// A layer's output is its own embeddings followed by the other columns, so the earlier layers' embeddings move to
  /// the right. It can only embed columns that those layers passed through unchanged.
  void add_embedding(Stage& stage, int index) const {
    const Layer& layer = model_.layers[index];
    const Embedding& embedding = layer.embedding.value();
    if (stage.embedded.empty()) {
      stage.copied.resize(layer.input_width);
      std::iota(stage.copied.begin(), stage.copied.end(), 0);
    }
    const int first_copy = layer.input_width - static_cast<int>(stage.copied.size());
    const auto in_input = [&](const std::vector<int>& columns) {
      std::vector<int> found;
      for (const int column : columns) {
        if (column >= first_copy) found.push_back(stage.copied[column - first_copy]);
      }
      return found;
    };
    for (EmbeddedColumns& earlier : stage.embedded)
      earlier.first_output += layer.output_width - static_cast<int>(embedding.others.size());
    stage.embedded.push_back({index, in_input(embedding.columns)});
    stage.copied = in_input(embedding.others);
  }

  bool stores_bf16() const { return plan_.bf16_products && request_.storage.has_bf16; }
  Element rounded() const { return stores_bf16() ? Element::bf16 : plan_.real; }

  Element product_result(const Stage& stage) const {
    return std::int64_t{plan_.trials} * plan_.rows * stage.members * stage.width > max_unrounded_result ? rounded()
                                                                                                        : plan_.real;
  }

  int allocate(Element element, int width, std::int64_t elements, int members = 1) {
    const std::int64_t bytes = round_up(elements * size_of(element), buffer_alignment);
    const int stride = request_.storage.room_for(width);
    plan_.buffers.push_back({element, width, stride, plan_.arena_bytes, false, members});
    plan_.arena_bytes += bytes;
    return static_cast<int>(plan_.buffers.size()) - 1;
  }

  int add_buffer(Element element, int width, int members = 1) {
    const Storage& storage = request_.storage;
    const std::int64_t rows = std::int64_t{storage.room_for(plan_.rows)} * members;
    return allocate(element, width, rows * storage.room_for(width), members);
  }

  int add_buffer_like_output(const Stage& stage, Element element) {
    return add_buffer(element, stage.width, stage.members);
  }

  void place_values() {
    std::vector<Stage>& stages = plan_.stages;
    const auto element_for = [&](int reader) { return plan_.is_product(reader) ? rounded() : plan_.real; };
    const int input = add_buffer(element_for(0), model_.input_width());
    plan_.buffers[input].shared = request_.shared_input;
    for (Stage& stage : stages) {
      stage.input = stage.producer < 0 ? input : stages[stage.producer].output;
      if (stage.has_loss()) continue;
      const bool may_round = stage.kind == Kind::product && !stages[stage.reader()].has_loss();
      stage.output = add_buffer_like_output(stage, may_round ? product_result(stage) : element_for(stage.reader()));
      if (starts_with_statistics(stage))
        stage.statistics = allocate(plan_.real, stage.width, std::int64_t{4} * request_.storage.room_for(stage.width));
      if (stage.kind != Kind::general) continue;
      const Layer& layer = model_.layers[stage.layer];
      const std::int64_t workspace = layer.workspace + layer.workspace_per_row * plan_.rows * stage.members;
      if (workspace > 0) stage.workspace = allocate(plan_.real, 0, workspace);
    }
    if (plan_.training) return;
    const int predictions = add_buffer(plan_.real, model_.output_width());
    for (Stage& stage : stages) {
      if (stage.has_loss()) stage.output = predictions;
    }
  }

  bool trains(const Stage& stage) const {
    const auto layer_trains = [&](int index) {
      const std::vector<int>& tensors = layer_at(model_, index).tensors;
      return std::any_of(tensors.begin(), tensors.end(), [&](int tensor) { return model_.tensors[tensor].trains(); });
    };
    return (stage.layer >= 0 && layer_trains(stage.layer)) ||
           std::ranges::any_of(stage.links, layer_trains, &Link::layer) ||
           std::ranges::any_of(stage.embedded, layer_trains, &EmbeddedColumns::layer);
  }

  /// Whether one of the stage's operands, or some columns that it copies, come from a stage that runs backward.
  bool has_side_gradient(const Stage& stage) const {
    const auto runs_backward = [&](int layer) {
      return stage_ending_with(layer) >= 0 && plan_.stages[stage_ending_with(layer)].runs_backward;
    };
    if (stage.kind == Kind::copy)
      return std::ranges::any_of(model_.layers[stage.layer].runs, runs_backward, &ColumnRun::source);
    return std::ranges::any_of(stage.links, [&](const Link& link) {
      return std::ranges::any_of(layer_at(model_, link.layer).operands, [&](const Operand& operand) {
        return operand.kind == Operand::Kind::layer_output && runs_backward(operand.index);
      });
    });
  }

  bool stores_slope(const Stage& stage) const {
    // Beyond the cache, writing the slope takes a GPU longer than working it out again.
    const bool is_large = std::int64_t{plan_.rows} * stage.members * stage.width > max_unrounded_result;
    if (request_.storage.has_bf16 && is_large && !request_.large_slopes) return false;
    return fusion_ && !stage.links.empty() && !stage.repeats &&
           std::all_of(stage.links.begin(), stage.links.end(), [&](const Link& link) {
             const Layer& layer = layer_at(model_, link.layer);
             return layer.plugin.abi->kind == LAMINA_KIND_POINTWISE && layer.operands.empty();
           });
  }

  void place_gradients() {
    for (Stage& stage : plan_.stages) {
      Stage* producer = stage.producer < 0 ? nullptr : &plan_.stages[stage.producer];
      const bool passes_gradient = producer != nullptr && producer->runs_backward && stage.kind != Kind::copy;
      stage.runs_backward = passes_gradient || has_side_gradient(stage) || trains(stage);
      if (passes_gradient) {
        const Element element = producer->kind == Kind::product ? rounded()
                                : stage.kind == Kind::product   ? product_result(*producer)
                                                                : plan_.real;
        stage.input_gradient = add_buffer_like_output(*producer, element);
        producer->output_gradients.push_back(stage.input_gradient);
        if (stores_slope(stage)) stage.slope = add_buffer_like_output(stage, rounded());
      }
      const auto has_slope = [&](const EmbeddedColumns& columns) {
        return model_.layers[columns.layer].embedding.value().form != Embedding::Form::categories;
      };
      if (stage.runs_backward && std::ranges::any_of(stage.embedded, has_slope))
        stage.slope = add_buffer_like_output(stage, rounded());
    }
  }

  /// Lets a stage read a layer's output besides its input. Returns that buffer, and one for its gradient or -1.
  std::pair<int, int> read_output(int reader, int layer) {
    const int source = stage_ending_with(layer);
    if (source < 0) return {plan_.stages.front().input, -1};
    Stage& fork = plan_.stages[source];
    if (std::ranges::count(fork.readers, reader) == 0) fork.readers.push_back(reader);
    if (!fork.runs_backward) return {fork.output, -1};
    fork.output_gradients.push_back(add_buffer_like_output(fork, plan_.real));
    return {fork.output, fork.output_gradients.back()};
  }

  void place_operands(int index) {
    Stage& stage = plan_.stages[index];
    for (Link& link : stage.links) {
      const std::vector<Operand>& operands = layer_at(model_, link.layer).operands;
      for (std::size_t i = 0; i < operands.size(); ++i) {
        if (operands[i].kind == Operand::Kind::model_input) link.operand_buffers[i] = plan_.stages.front().input;
        if (operands[i].is_statistic() && &link == &stage.links.front()) link.operand_buffers[i] = stage.statistics;
        if (operands[i].kind == Operand::Kind::layer_output)
          std::tie(link.operand_buffers[i], link.operand_gradients[i]) = read_output(index, operands[i].index);
      }
    }
    if (stage.kind != Kind::copy) return;
    int first_output = 0;
    for (const auto& [source, first, count] : model_.layers[stage.layer].runs) {
      const auto [buffer, gradient] = read_output(index, source);
      stage.copies.push_back({buffer, gradient, first, first_output, count});
      first_output += count;
    }
  }

  const Model& model_;
  bool fusion_;
  PlanRequest request_;
  Plan plan_;
  std::vector<int> order_ = running_order(model_);
  std::vector<Use> uses_ = uses_of_outputs(model_, order_);
  std::vector<int> ending_stages_ = std::vector<int>(uses_.size(), -1);
  /// The stage whose output the next layer takes, or -1 before the first.
  int latest_ = -1;
};

}  // namespace

int size_of(Element element) { return element == Element::f64 ? 8 : element == Element::f32 ? 4 : 2; }

const Layer& layer_at(const Model& model, int index) {
  return index < std::ssize(model.layers) ? model.layers[index] : model.heads[index - model.layers.size()].loss;
}

TensorLayout lay_out_tensors(const Model& model, Storage storage) {
  TensorLayout layout;
  for (const Layer& layer : model.layers) {
    for (const int index : layer.tensors) {
      const TensorInfo& tensor = model.tensors[index];
      const auto shape = std::span(tensor.shape).subspan(tensor.per_member ? 1 : 0);
      const bool has_rows = shape.size() > 1;
      // The tensors of general layers and embeddings may be of any size, and no product needs them padded.
      const auto room_for = [&](std::int64_t count) -> std::int64_t {
        const bool pads =
            layer.has(LAMINA_TRAIT_AFFINE) || (layer.plugin.abi->kind != LAMINA_KIND_GENERAL && !layer.embedding);
        return pads ? storage.room_for(static_cast<int>(count)) : count;
      };
      TensorPlace place{.offset = layout.size,
                        .members = tensor.per_member ? layer.members : 1,
                        .rows = has_rows ? shape[0] : 1,
                        .trains = tensor.trains(),
                        .decays = has_rows,
                        .is_matrix = has_rows && layer.has(LAMINA_TRAIT_AFFINE),
                        .is_embedding = layer.embedding.has_value(),
                        .owner = tensor.owner,
                        .transposed = tensor.transposed};
      place.columns = tensor.size() / place.members / place.rows;
      place.stride = room_for(place.columns);
      place.size = place.members * (has_rows ? room_for(place.rows) : 1) * place.stride;
      layout.size += round_up(place.size, tensor_alignment);
      if (!place.is_embedding) layout.dense_size += round_up(place.size, tensor_alignment);
      layout.places.push_back(place);
    }
  }
  return layout;
}

bool Plan::rereads_input() const {
  const int input = stages.front().input;
  return std::ranges::any_of(stages, [&](const Stage& stage) {
    return (stage.input == input && &stage != &stages.front()) ||
           std::ranges::count(stage.copies, input, &Copy::buffer) > 0 ||
           std::ranges::any_of(stage.links,
                               [&](const Link& link) { return std::ranges::count(link.operand_buffers, input) > 0; });
  });
}

Plan make_plan(const Job& job, const PlanRequest& request) { return Planner(job, request).make(); }

std::vector<std::string> describe_stages(const Plan& plan, const Model& model) {
  const auto name = [&](int index) {
    const Layer& layer = layer_at(model, index);
    return fmt::format("{} ({})", layer.name, layer.plugin.spec.type);
  };
  std::vector<std::string> lines;
  std::string line;
  for (const Stage& stage : plan.stages) {
    if (stage.layer >= 0 && stage.embedded.empty()) line = name(stage.layer);
    for (const EmbeddedColumns& columns : stage.embedded) line += (line.empty() ? "" : " + ") + name(columns.layer);
    if (stage.kind == Kind::product) continue;
    for (const Link& link : stage.links) {
      if (!line.empty()) line += " + ";
      const int absorbed = link.layer >= std::ssize(model.layers) ? model.heads[stage.head].absorbed : -1;
      if (absorbed >= 0) line += name(absorbed) + " within ";
      line += name(link.layer);
    }
    if (!line.empty())
      lines.push_back(stage.boundary.empty() ? line : fmt::format("{}; ends because {}", line, stage.boundary));
    line.clear();
  }
  return lines;
}

}  // namespace lamina
