#include "model/heads.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "model/instance.h"

namespace lamina {
namespace {

void resolve_class_weights(Head& head) {
  const char* option = option_of_type(head.loss.plugin, LAMINA_OPTION_CLASS_WEIGHTS);
  if (option == nullptr || head.loss.options.at(option).is_null()) return;
  Value& weights = *head.loss.options.find(option);
  const int classes = head.target.classes;
  const std::vector<std::int64_t>& counts = head.target.class_counts;
  if (classes == 0 && head.loss.has(LAMINA_TRAIT_BINARY_TARGETS)) {
    throw InputError(weights.location, fmt::format("`{}` needs one target column of class labels.", option));
  }
  if (weights.is_text()) {
    if (counts.empty()) throw InputError(weights.location, "`balanced` needs a target of class labels.");
    const auto rows = static_cast<double>(std::accumulate(counts.begin(), counts.end(), std::int64_t{0}));
    weights = Value::list();
    for (const std::int64_t count : counts)
      weights.push_back(rows / static_cast<double>(classes * std::max<std::int64_t>(count, 1)));
  }
  if (classes == 0) return;
  if (std::ssize(weights.items()) != classes) {
    throw InputError(weights.location, fmt::format("`{}` has {} values, but the target has {} classes.", option,
                                                   weights.items().size(), classes));
  }
  for (const Value& weight : weights.items()) head.class_weights.push_back(weight.number());
}

/// The predictions that an instantiated loss makes of each target, where it makes several.
struct OutputNames {
  explicit OutputNames(const Layer& loss) {
    for (const LaminaOperand& operand : declared_operands(loss)) {
      if (operand.kind == LAMINA_OPERAND_NEXT_OUTPUT) add_named(loss, operand);
      if (operand.kind == LAMINA_OPERAND_PER_OUTPUT) add_listed(loss, operand);
    }
    if (!units.empty() && units.size() != names.size())
      refuse(loss, "It can have `per_output` or `next_output`, but not both.");
  }

  void add_named(const Layer& loss, const LaminaOperand& operand) {
    static_assert(static_cast<int>(Units::spread) == LAMINA_UNITS_SPREAD &&
                  static_cast<int>(Units::none) == LAMINA_UNITS_NONE);
    if (units.empty()) {
      names.emplace_back();
      units.push_back(Units::value);
    }
    // Names such as q0.9 stand for quantiles.
    const std::string name = operand.name;
    if (name.starts_with("q0") || std::ranges::count(names, name) > 0)
      refuse(loss, fmt::format("'{}' cannot name an output: it is empty, used twice, or a quantile's.", name));
    names.push_back(name);
    units.push_back(static_cast<Units>(operand.value));
  }

  void add_listed(const Layer& loss, const LaminaOperand& operand) {
    if (operand.list.count == 0) refuse(loss, "Its list of outputs is empty.");
    for (int i = 0; i < operand.list.count; ++i) {
      const double value = operand.list.values[i];
      if (std::count(operand.list.values, operand.list.values + i, value) > 0)
        refuse(loss, fmt::format("Its list of outputs has {} twice.", value));
      names.push_back(fmt::format("{}{}", operand.name, value));
    }
  }

  std::vector<std::string> names;
  std::vector<Units> units;
};

/// Instantiates the loss, and returns the number of outputs that it takes for its targets.
int prepare_loss(Head& head, Model& model) {
  resolve_class_weights(head);
  instantiate(head.loss);
  OutputNames outputs(head.loss);
  const int classes = head.target.classes;
  if (classes > 0 && !outputs.names.empty())
    refuse(head.loss, "It predicts values, but the target holds class labels.");
  const int each = std::max(1, static_cast<int>(outputs.names.size()));
  if (!model.has_listed_losses()) {
    model.outputs_per_target = std::move(outputs.names);
    model.output_units = std::move(outputs.units);
  }
  if (classes == 0) return head.target.targets * each;
  return classes == 2 && head.loss.has(LAMINA_TRAIT_BINARY_TARGETS) ? 1 : classes;
}

std::vector<Layer> resolve_list(const Registry& registry, const Value& losses) {
  if (losses.items().empty()) throw InputError(losses.location, "The list of losses is empty.");
  std::vector<Layer> resolved;
  for (const Value& entry : losses.items()) {
    resolved.push_back(resolve_layer(registry.loss(entry), entry, listed_loss_specs()));
    resolved.back().name = fmt::format("loss.{}", resolved.size() - 1);
  }
  return resolved;
}

void check_output_width(const Model& model, const Head& head, int wanted_width) {
  const int source = head.loss.source;
  const int width = model.width_of(source), classes = head.target.classes;
  if (width == wanted_width || (width == classes && !model.has_listed_losses())) return;
  const std::string need = wanted_width == 1 && classes == 2 && model.has_listed_losses()
                               ? "it takes one for two classes"
                           : classes > 0 ? fmt::format("the target has {} classes", classes)
                                         : fmt::format("the target needs {}", wanted_width);
  if (model.has_listed_losses())
    refuse(head.loss,
           fmt::format("Its output, {}, has {} columns, but {}.", model.layers[source].label(), width, need));
  for (auto layer = model.layers.rbegin(); layer != model.layers.rend() && layer->runs.empty(); ++layer) {
    if (const char* option = option_of_type(layer->plugin, LAMINA_OPTION_WIDTH)) {
      refuse(*layer,
             fmt::format("The model ends with {} outputs, but {}. Leave out the last `{}` to take it from the target.",
                         width, need, option));
    }
  }
  refuse(model.layers.back(), fmt::format("The model ends with {} outputs, but {}.", width, need));
}

void attach(Head& head, Model& model) {
  Layer& loss = head.loss;
  const Layer& last = model.layers[loss.source];
  if (last.has(LAMINA_TRAIT_GIVES_PROBABILITIES) && loss.has(LAMINA_TRAIT_TAKES_LOGITS) &&
      !loss.has(LAMINA_TRAIT_SOFTMAX)) {
    refuse(last,
           fmt::format(
               "It gives probabilities, but {} takes logits and makes the probabilities itself. Remove this layer.",
               loss.plugin.spec.type));
  }
  loss.input_width = last.output_width;
  count_members(loss, model);
  bind_operands(loss, model, std::nullopt);
  if (last.has(LAMINA_TRAIT_SOFTMAX) && loss.has(LAMINA_TRAIT_SOFTMAX))
    head.absorbed = std::exchange(loss.source, last.source);
}

void refuse_shared_output(const Model& model, std::size_t index) {
  const Head& head = model.heads[index];
  for (const Head& earlier : std::span(model.heads).first(index)) {
    if (earlier.loss.source != head.loss.source || earlier.target.first == head.target.first) continue;
    refuse(head.loss,
           fmt::format("It scores {}, as {} does, but for other targets, which would get the same "
                       "predictions. Give each loss an `output` of its own, or give one loss all the targets.",
                       model.layers[head.loss.source].label(), earlier.loss.label()));
  }
}

}  // namespace

std::span<const OptionSpec> listed_loss_specs() {
  static const std::vector<OptionSpec> specs = {
      any_option("output", "column", "The layer that it scores. By default the last"),
      any_option("target", "columns", "Its columns of data.target. By default all of them"),
      {"weight", OptionType::real, 1.0, "Its factor in the sum of the losses", 0},
      {.name = "task",
       .type = OptionType::choice,
       .help = "By default it follows from the loss and the values",
       .choices = {"classification", "regression"}},
      any_option("normalize_target", "normalizer", "Scales its targets, in place of data.normalize_target"),
  };
  return specs;
}

TargetNeeds needs_of(const Layer& loss) {
  const bool is_of_classes = loss.has(LAMINA_TRAIT_CLASS_TARGETS | LAMINA_TRAIT_BINARY_TARGETS);
  return {.implies_classes = is_of_classes,
          .implies_values = !is_of_classes,
          .raw_targets = is_of_classes || loss.has(LAMINA_TRAIT_RAW_TARGETS),
          .binary_targets = loss.has(LAMINA_TRAIT_BINARY_TARGETS)};
}

std::vector<ListedLoss> inspect_listed_losses(const Registry& registry, const Value& losses) {
  std::vector<ListedLoss> listed;
  for (Layer& loss : resolve_list(registry, losses)) {
    listed.push_back({needs_of(loss), loss.options.location, wiring_key(loss, "target"), wiring_key(loss, "task"),
                      wiring_key(loss, "normalize_target")});
    // `balanced` class weights are not known yet, and no output depends on them.
    if (const char* option = option_of_type(loss.plugin, LAMINA_OPTION_CLASS_WEIGHTS)) loss.options.set(option, {});
    instantiate(loss);
    OutputNames outputs(loss);
    listed.back().per_target = std::move(outputs.names);
    listed.back().units = std::move(outputs.units);
  }
  return listed;
}

std::vector<WantedOutput> make_heads(const Registry& registry, const Value& loss, Model& model) {
  const DataShape& data = model.data;
  if (data.heads.size() != (loss.is_list() ? loss.items().size() : 0))
    throw InputError(loss.location, "These losses are not those that the targets were prepared for.");
  if (!loss.is_list()) {
    Head& head = model.heads.emplace_back(resolve_layer(registry.loss(loss), loss),
                                          TargetShape{data.classes, data.targets, data.class_counts});
    head.loss.name = "loss";
    return {{{}, prepare_loss(head, model)}};
  }
  std::vector<WantedOutput> wanted;
  int outputs = 0;
  for (Layer& layer : resolve_list(registry, loss)) {
    Head& head = model.heads.emplace_back(std::move(layer), data.heads[wanted.size()]);
    if (const Value weight = wiring_key(head.loss, "weight"); !weight.is_null()) head.weight = weight.number();
    wanted.push_back({wiring_key(head.loss, "output"), prepare_loss(head, model)});
    if (head.target.outputs != 0 && head.target.outputs != wanted.back().width)
      refuse(head.loss, "It has other outputs than those that its targets were prepared for.");
    head.first_output = head.target.outputs > 0 ? outputs : -1;
    outputs += head.target.outputs;
  }
  if (std::ranges::count(model.heads, 0.0, &Head::weight) == std::ssize(model.heads))
    throw InputError(loss.location, "Every loss has the weight 0, so nothing would be learnt.");
  for (const Head& head : model.heads) {
    const auto trains_them = [&](const Head& other) {
      return other.target.first == head.target.first && other.weight > 0;
    };
    if (head.first_output >= 0 && head.weight == 0 && std::ranges::any_of(model.heads, trains_them))
      refuse(head.loss,
             "As the first loss of its targets it predicts them, but its weight is 0. List it after the other.");
  }
  return wanted;
}

void attach_heads(Model& model, std::span<const WantedOutput> wanted) {
  model.loss_config = Value::list();
  for (std::size_t i = 0; i < model.heads.size(); ++i) {
    check_output_width(model, model.heads[i], wanted[i].width);
    attach(model.heads[i], model);
    refuse_shared_output(model, i);
    model.loss_config.push_back(model.heads[i].loss.options);
  }
  if (!model.has_listed_losses()) model.loss_config = model.heads.front().loss.options;
}

}  // namespace lamina
