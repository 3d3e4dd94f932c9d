#include "plan/plan.h"

#include <fmt/core.h>
#include <lamina/abi.h>

#include <algorithm>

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
  bool chain_is_open() const { return !plan_.stages.empty() && plan_.stages.back().kind == Kind::chain; }

  void end_stage(const std::string& why) {
    if (!plan_.stages.empty()) plan_.stages.back().boundary = why;
  }

  void group(int index) {
    const Layer& layer = layer_at(model_, index);
    std::vector<Stage>& stages = plan_.stages;
    const bool is_general = layer.plugin.abi->kind == LAMINA_KIND_GENERAL;
    const bool is_product = fusion_ && is_general && layer.has(LAMINA_TRAIT_AFFINE);
    const bool forks = starts_block(model_, index);
    // Only a chain can round its output, or add up the gradients that come back to a fork.
    if (!stages.empty() && !chain_is_open() && (forks || (is_product && stores_bf16()))) stages.emplace_back();
    const bool joins = fusion_ && !is_general && !forks && chain_is_open();
    if (!joins) {
      end_stage(!fusion_     ? "train.fusion is false"
                : forks      ? "a block keeps this output for its skip"
                : is_product ? "a matrix product needs whole rows"
                             : "a general layer runs its own kernels");
      stages.push_back({.kind = is_product ? Kind::product : is_general ? Kind::general : Kind::chain});
    }
    stage_of_layer_[index] = static_cast<int>(stages.size()) - 1;
    if (is_general) {
      stages.back().layer = index;
    } else {
      const std::vector<int> none(layer.operands.size(), -1);
      stages.back().links.push_back({index, none, none});
    }
    if (is_product) stages.push_back({.bias = layer.tensors.size() > 1 ? layer.tensors[1] : -1});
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
    int value = add_buffer(element_for(stages.front()), model_.input_width(), request_.shared_input);
    for (std::size_t i = 0; i < stages.size(); ++i) {
      Stage& stage = stages[i];
      stage.input = value;
      if (stage.has_loss) break;
      const int width = stage.kind == Kind::chain ? width_of(value) : model_.layers[stage.layer].output_width;
      const bool may_round = stage.kind == Kind::product && !stages[i + 1].has_loss;
      value = stage.output = add_buffer(may_round ? product_result(width) : element_for(stages[i + 1]), width);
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
    Stage* previous = nullptr;
    for (Stage& stage : plan_.stages) {
      const bool passes_gradient = previous != nullptr && previous->runs_backward;
      stage.runs_backward = passes_gradient || trains(stage);
      if (passes_gradient) {
        const int width = width_of(stage.input);
        const Element element = previous->kind == Kind::product ? rounded()
                                : stage.kind == Kind::product   ? product_result(width)
                                                                : plan_.real;
        stage.input_gradient = add_buffer(element, width);
        previous->output_gradients.push_back(stage.input_gradient);
        if (stores_slope(stage)) stage.slope = add_buffer(rounded(), width);
      }
      previous = &stage;
    }
  }

  void place_operands() {
    for (Stage& stage : plan_.stages) {
      for (Link& link : stage.links) {
        const std::vector<Operand>& operands = layer_at(model_, link.layer).operands;
        for (std::size_t i = 0; i < operands.size(); ++i) {
          if (operands[i].kind == Operand::Kind::model_input) link.operand_buffers[i] = plan_.stages.front().input;
          if (operands[i].kind != Operand::Kind::block_input) continue;
          const int first = stage_of_layer_[operands[i].index];
          link.operand_buffers[i] = plan_.stages[first].input;
          if (plan_.stages[first].input_gradient < 0) continue;
          link.operand_gradients[i] = add_buffer(plan_.real, width_of(stage.input));
          plan_.stages[first - 1].output_gradients.push_back(link.operand_gradients[i]);
        }
      }
    }
  }

  const Model& model_;
  bool fusion_;
  PlanRequest request_;
  Plan plan_;
  std::vector<int> stage_of_layer_;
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
      const bool is_matrix = tensor.shape.size() > 1;
      // A general layer's own tensors may be of any size, and no product needs its matrices padded.
      const auto room_for = [&](std::int64_t count) -> std::int64_t {
        const bool pads = layer.has(LAMINA_TRAIT_AFFINE) || layer.plugin.abi->kind != LAMINA_KIND_GENERAL;
        return pads ? storage.room_for(static_cast<int>(count)) : count;
      };
      TensorPlace place{.offset = layout.size,
                        .rows = is_matrix ? tensor.shape[0] : 1,
                        .trains = tensor.trains(),
                        .decays = is_matrix};
      place.columns = tensor.size() / place.rows;
      place.stride = room_for(place.columns);
      place.size = (is_matrix ? room_for(place.rows) : 1) * place.stride;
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
