#include "plan/plan.h"

#include <fmt/core.h>
#include <lamina/abi.h>

#include <algorithm>
#include <utility>

namespace lamina {
namespace {

using Kind = Stage::Kind;

constexpr std::int64_t buffer_alignment = 256;
constexpr std::int64_t tensor_alignment = 64;

// A product's result stays fp32 up to this many values. It then fits a GPU's cache, and rounding would save no time.
constexpr std::int64_t max_unrounded_result = 1 << 21;

bool starts_block(const Model& model, int index) {
  return std::any_of(model.layers.begin(), model.layers.end(), [&](const Layer& layer) {
    return std::any_of(layer.operands.begin(), layer.operands.end(), [&](const Operand& operand) {
      return operand.kind == Operand::Kind::block_input && operand.index == index;
    });
  });
}

class Planner {
 public:
  Planner(const Job& job, const PlanRequest& request) : model_(job.model()), fusion_(job.fusion), request_(request) {
    plan_.training = request.training;
    plan_.real = job.precision == Precision::fp64 ? Element::f64 : Element::f32;
    plan_.bf16_products = job.precision == Precision::bf16;
    plan_.trials = request.trials;
    plan_.rows = request.rows;
    stage_of_layer_.resize(model_.layers.size() + 1);
  }

  Plan make() {
    const int count = static_cast<int>(model_.layers.size());
    for (int i = 0; i < count - (model_.loss_absorbs_last_layer ? 1 : 0); ++i) group(i);
    group(count);
    plan_.stages.back().has_loss = true;
    place_values();
    if (plan_.training) place_gradients();
    place_operands();
    return std::move(plan_);
  }

 private:
  bool chain_is_open() const { return latest_ >= 0 && plan_.stages[latest_].kind == Kind::chain; }

  void end_stage(const std::string& why) {
    if (latest_ >= 0) plan_.stages[latest_].boundary = why;
  }

  void add_stage(Stage stage) {
    stage.producer = std::exchange(latest_, static_cast<int>(plan_.stages.size()));
    if (stage.producer >= 0) plan_.stages[stage.producer].readers.push_back(latest_);
    plan_.stages.push_back(std::move(stage));
  }

  void group(int index) {
    const Layer& layer = layer_at(model_, index);
    std::vector<Stage>& stages = plan_.stages;
    const bool is_general = layer.plugin.abi->kind == LAMINA_KIND_GENERAL;
    const bool is_product = fusion_ && is_general && layer.has(LAMINA_TRAIT_AFFINE);
    const bool forks = starts_block(model_, index);
    // Only a chain can round its output, or add up the gradients that come back to a fork.
    if (latest_ >= 0 && !chain_is_open() && (forks || (is_product && stores_bf16()))) add_stage({});
    const bool joins = fusion_ && !is_general && !forks && chain_is_open();
    if (!joins) {
      end_stage(!fusion_     ? "train.fusion is false"
                : forks      ? "a block keeps this output for its skip"
                : is_product ? "a matrix product needs whole rows"
                             : "a general layer runs its own kernels");
      add_stage({.kind = is_product ? Kind::product : is_general ? Kind::general : Kind::chain});
    }
    stage_of_layer_[index] = latest_;
    if (is_general) {
      stages[latest_].layer = index;
    } else {
      const std::vector<int> none(layer.operands.size(), -1);
      stages[latest_].links.push_back({index, none, none});
    }
    if (is_product) add_stage({.bias = layer.tensors.size() > 1 ? layer.tensors[1] : -1});
  }

  bool stores_bf16() const { return plan_.bf16_products && request_.storage.has_bf16; }
  Element rounded() const { return stores_bf16() ? Element::bf16 : plan_.real; }

  Element product_result(int width) const {
    return std::int64_t{plan_.trials} * plan_.rows * width > max_unrounded_result ? rounded() : plan_.real;
  }

  int allocate(Element element, int width, std::int64_t elements, bool shared) {
    const std::int64_t bytes = round_up(elements * size_of(element), buffer_alignment);
    const int stride = request_.storage.room_for(width);
    plan_.buffers.push_back({element, width, stride, plan_.arena_bytes, shared});
    plan_.arena_bytes += bytes;
    return static_cast<int>(plan_.buffers.size()) - 1;
  }

  int add_buffer(Element element, int width, bool shared = false) {
    const Storage& storage = request_.storage;
    return allocate(element, width, std::int64_t{storage.room_for(plan_.rows)} * storage.room_for(width), shared);
  }

  int width_of(int buffer) const { return plan_.buffers[buffer].width; }

  void place_values() {
    std::vector<Stage>& stages = plan_.stages;
    const auto element_for = [&](const Stage& reader) { return reader.kind == Kind::product ? rounded() : plan_.real; };
    const int model_input = add_buffer(element_for(stages.front()), model_.input_width(), request_.shared_input);
    for (Stage& stage : stages) {
      stage.input = stage.producer < 0 ? model_input : stages[stage.producer].output;
      if (stage.has_loss) break;
      const Stage& reader = stages[stage.reader()];
      const int width = stage.kind == Kind::chain ? width_of(stage.input) : model_.layers[stage.layer].output_width;
      const bool may_round = stage.kind == Kind::product && !reader.has_loss;
      stage.output = add_buffer(may_round ? product_result(width) : element_for(reader), width);
      if (stage.kind != Kind::general) continue;
      const Layer& layer = model_.layers[stage.layer];
      const std::int64_t workspace = layer.workspace + layer.workspace_per_row * plan_.rows;
      if (workspace > 0) stage.workspace = allocate(plan_.real, 0, workspace, false);
    }
    if (!plan_.training) stages.back().output = add_buffer(plan_.real, model_.output_width());
  }

  bool trains(const Stage& stage) const {
    const auto layer_trains = [&](int index) {
      const std::vector<int>& tensors = layer_at(model_, index).tensors;
      return std::any_of(tensors.begin(), tensors.end(), [&](int tensor) { return model_.tensors[tensor].trains(); });
    };
    return (stage.layer >= 0 && layer_trains(stage.layer)) ||
           std::any_of(stage.links.begin(), stage.links.end(),
                       [&](const Link& link) { return layer_trains(link.layer); });
  }

  bool stores_slope(const Stage& stage) const {
    // Beyond the cache, writing the slope takes a GPU longer than working it out again.
    const bool is_large = std::int64_t{plan_.rows} * width_of(stage.input) > max_unrounded_result;
    if (request_.storage.has_bf16 && is_large && !request_.large_slopes) return false;
    return fusion_ && !stage.links.empty() &&
           std::all_of(stage.links.begin(), stage.links.end(), [&](const Link& link) {
             const Layer& layer = layer_at(model_, link.layer);
             return layer.plugin.abi->kind == LAMINA_KIND_POINTWISE && layer.operands.empty();
           });
  }

  void place_gradients() {
    for (Stage& stage : plan_.stages) {
      Stage* producer = stage.producer < 0 ? nullptr : &plan_.stages[stage.producer];
      const bool passes_gradient = producer != nullptr && producer->runs_backward;
      stage.runs_backward = passes_gradient || trains(stage);
      if (passes_gradient) {
        const int width = width_of(stage.input);
        const Element element = producer->kind == Kind::product ? rounded()
                                : stage.kind == Kind::product   ? product_result(width)
                                                                : plan_.real;
        stage.input_gradient = add_buffer(element, width);
        producer->output_gradients.push_back(stage.input_gradient);
        if (stores_slope(stage)) stage.slope = add_buffer(rounded(), width);
      }
    }
  }

  void place_operands() {
    for (int index = 0; index < std::ssize(plan_.stages); ++index) {
      Stage& stage = plan_.stages[index];
      for (Link& link : stage.links) {
        const std::vector<Operand>& operands = layer_at(model_, link.layer).operands;
        for (std::size_t i = 0; i < operands.size(); ++i) {
          if (operands[i].kind == Operand::Kind::model_input) link.operand_buffers[i] = plan_.stages.front().input;
          if (operands[i].kind != Operand::Kind::block_input) continue;
          const Stage& first = plan_.stages[stage_of_layer_[operands[i].index]];
          link.operand_buffers[i] = first.input;
          if (first.producer < 0) continue;
          Stage& fork = plan_.stages[first.producer];
          if (std::ranges::count(fork.readers, index) == 0) fork.readers.push_back(index);
          if (first.input_gradient < 0) continue;
          link.operand_gradients[i] = add_buffer(plan_.real, width_of(stage.input));
          fork.output_gradients.push_back(link.operand_gradients[i]);
        }
      }
    }
  }

  const Model& model_;
  bool fusion_;
  PlanRequest request_;
  Plan plan_;
  std::vector<int> stage_of_layer_;
  /// The stage whose output the next layer takes, or -1 before the first.
  int latest_ = -1;
};

}  // namespace

int size_of(Element element) { return element == Element::f64 ? 8 : element == Element::f32 ? 4 : 2; }

const Layer& layer_at(const Model& model, int index) {
  return index == std::ssize(model.layers) ? model.loss : model.layers[index];
}

TensorLayout lay_out_tensors(const Model& model, Storage storage) {
  TensorLayout layout;
  for (const Layer& layer : model.layers) {
    for (const int index : layer.tensors) {
      const TensorInfo& tensor = model.tensors[index];
      const bool has_rows = tensor.shape.size() > 1;
      // A general layer's own tensors may be of any size, and no product needs its matrices padded.
      const auto room_for = [&](std::int64_t count) -> std::int64_t {
        const bool pads = layer.has(LAMINA_TRAIT_AFFINE) || layer.plugin.abi->kind != LAMINA_KIND_GENERAL;
        return pads ? storage.room_for(static_cast<int>(count)) : count;
      };
      TensorPlace place{.offset = layout.size,
                        .rows = has_rows ? tensor.shape[0] : 1,
                        .trains = tensor.trains(),
                        .decays = has_rows,
                        .is_matrix = has_rows && layer.has(LAMINA_TRAIT_AFFINE)};
      place.columns = tensor.size() / place.rows;
      place.stride = room_for(place.columns);
      place.size = (has_rows ? room_for(place.rows) : 1) * place.stride;
      layout.size += round_up(place.size, tensor_alignment);
      layout.places.push_back(place);
    }
  }
  return layout;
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
    if (stage.layer >= 0) line = name(stage.layer);
    if (stage.kind == Kind::product) continue;
    for (const Link& link : stage.links) {
      if (!line.empty()) line += " + ";
      if (link.layer == std::ssize(model.layers) && model.loss_absorbs_last_layer)
        line += name(link.layer - 1) + " within ";
      line += name(link.layer);
    }
    if (!line.empty())
      lines.push_back(stage.boundary.empty() ? line : fmt::format("{}; ends because {}", line, stage.boundary));
    line.clear();
  }
  return lines;
}

}  // namespace lamina
