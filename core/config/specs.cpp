#include <limits>

#include "config/config.h"

namespace lamina {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
/// Keeps a product of two counts, such as epochs and steps, far inside 64 bits.
constexpr double max_count = 1e9;

OptionSpec required(OptionSpec spec) {
  spec.required = true;
  return spec;
}

OptionSpec count(const char* name, Value preset, const char* help) {
  return {name, OptionType::integer, std::move(preset), help, 1, max_count};
}

OptionSpec flag(const char* name, bool preset, const char* help) { return {name, OptionType::boolean, preset, help}; }

OptionSpec from_zero(const char* name, Value preset, const char* help, double max = unbounded) {
  return {name, OptionType::real, std::move(preset), help, 0, max};
}

OptionSpec positive(const char* name, Value preset, const char* help) {
  return {name, OptionType::real, std::move(preset), help, 0, unbounded, true};
}

OptionSpec below_one(const char* name, Value preset, const char* help) {
  return {name, OptionType::real, std::move(preset), help, 0, 1, false, true};
}

/// Any schedule may begin with a warm-up and a momentum ramp.
ComponentSpec schedule(const char* type, const char* help, std::vector<OptionSpec> options) {
  options.push_back(
      from_zero("warmup_epochs", 0.0, "Epochs of linear rise, step by step, before the schedule begins", max_count));
  options.push_back(below_one("momentum_from", {},
                              "Momentum (or Adam's first beta) in the first epoch of a ramp to the optimizer's own"));
  options.push_back(count("momentum_epochs", 10, "Epochs that the momentum ramp takes"));
  return {type, help, std::move(options)};
}

}  // namespace

std::span<const OptionSpec> config_specs() {
  static const std::vector<OptionSpec> specs = {
      {"version", OptionType::integer, 1, "The version of the config format", 1},
      {"seed", OptionType::integer, 0, "Decides the starting weights, the batch order and all noise", 0},
      any_option("plugins", "paths", "Plugin libraries to load"),
      required(any_option("data", "data", "The files, the target and the splits")),
      {.name = "effort",
       .type = OptionType::choice,
       .help = "How much work goes into an automatic model: a plain one, the usual one (the default), or a search",
       .choices = {"quick", "normal", "best"}},
      any_option("model", "model", "The layers, in order; or changes to the automatic model. Automatic if left out"),
      any_option("loss", "loss", "The loss, or a list of losses to add up. Automatic if left out"),
      any_option("optimizer", "optimizer", "The optimizer. Automatic if left out"),
      any_option("schedule", "schedule",
                 "The learning-rate schedule. Constant if an optimizer is given, otherwise automatic"),
      any_option("pretrain", "pretrain", "Layer-wise pre-training of sigmoid layers as restricted Boltzmann machines"),
      any_option("train", "train", "Epochs, batches, stopping and precision"),
      {"calibrate", OptionType::boolean, {}, "Fit the probabilities to the validation rows. An automatic model does"},
      any_option("threshold", "threshold",
                 "The probability from which the positive class is predicted; or f1, balanced_accuracy or accuracy, to "
                 "tune it"),
      any_option("sweep", "sweep", "A search over other keys. Without it, one model is trained"),
  };
  return specs;
}

std::span<const OptionSpec> automatic_model_specs() {
  static const std::vector<OptionSpec> specs = {
      count("width", {}, "The units of each hidden layer"),
      {"depth", OptionType::integer, {}, "The hidden layers", 0, 1000},
      below_one("dropout", {}, "The dropout after each hidden layer"),
      count("members", {}, "Networks that share their hidden weights, and whose predictions are averaged"),
      any_option("activation", "layer", "The layer after each hidden Linear"),
      any_option("embedding", "", "Options for the numbers' MixedEmbedding; or another layer in its place; or false"),
  };
  return specs;
}

std::span<const OptionSpec> train_specs() {
  static const std::vector<OptionSpec> specs = {
      count("epochs", {}, "Passes over the training rows. Automatic if left out"),
      positive("epoch_factor", {}, "Multiplies the automatic epochs"),
      count("batch_size", {}, "Rows in each step. Automatic if left out"),
      flag("shuffle", true, "Draw a new order of the rows for each epoch"),
      {"monitor",
       OptionType::text,
       {},
       "The metric that picks the best epoch, such as validation.roc_auc. By default validation.loss"},
      count("patience", {}, "Epochs without a better one before stopping"),
      {"refit", OptionType::boolean, {}, "Then train again with the validation rows too, for as long as was best"},
      count("validate_every", 1, "Epochs between two validations. The last epoch is always validated"),
      choice_option("precision", {"auto", "fp64", "fp32", "bf16"}, "auto is bf16 on a GPU that has it, otherwise fp32",
                    "auto"),
      {"init_from", OptionType::text, {}, "A safetensors file or a run folder with starting weights"},
      any_option("freeze", "names", "Layers that are not updated"),
      positive("clip_norm", {}, "Clip the gradient's global norm to this"),
      below_one("ema", {}, "Validate and save a moving average of the weights, which keeps this share in each step"),
      flag("fusion", true, "False runs each plugin's kernels on their own"),
      from_zero("checkpoint_seconds", 60.0, "Seconds between two checkpoints"),
      flag("tensorboard", false, "Also write the curves as a TensorBoard event file"),
  };
  return specs;
}

std::span<const OptionSpec> pretrain_specs() {
  static const std::vector<OptionSpec> specs = {
      count("epochs", 20, "Passes over the training rows, for each layer"),
      count("batch_size", 128, "Rows in each step"),
      from_zero("lr", 5e-4, "The learning rate"),
      below_one("momentum", 0.0, "The share of the last step that carries over"),
      from_zero("weight_decay", 0.0, "Weight decay. It skips the biases"),
      count("layers", {}, "How many layers to pre-train. By default all that can be"),
      choice_option("visible", {"gaussian", "bernoulli"},
                    "The inputs: standardised numbers, or probabilities from 0 to 1", "gaussian"),
  };
  return specs;
}

std::span<const OptionSpec> sweep_specs() {
  static const std::vector<OptionSpec> specs = {
      {.name = "method",
       .type = OptionType::choice,
       .help = "By default grid where the space has only choices and 'trials' is left out, otherwise random",
       .choices = {"grid", "random", "tpe"}},
      count("trials", {}, "The points to try; 64 if left out. Not for a grid"),
      any_option("space", "space", "Each dotted key to vary, with a list of choices or a range"),
      any_option("portfolio", "portfolio",
                 "A list of settings to try, each of which gives values to several dotted keys"),
      count("seeds", 1, "Repeats of each trial, with seeds counted up from the top-level one"),
      count("folds", 1, "Above 1, cross-validation"),
      {"metric", OptionType::text, {}, "Ranks the trials. By default validation.rmse or validation.log_loss"},
      choice_option("prune", {"none", "halving"}, "halving stops the worse trials early", "none"),
      {.name = "ensemble",
       .type = OptionType::any,
       .default_value = 1,
       .help = "How many of the best models the saved model averages; or greedy, to choose and weigh them",
       .holds = "ensemble"},
      from_zero("max_seconds", {}, "No new round starts after this time. A resumed sweep goes on from there"),
      count("round_size", {}, "Trials that are chosen and trained together. Automatic if left out"),
  };
  return specs;
}

std::span<const OptionSpec> range_specs() {
  static const std::vector<OptionSpec> specs = {
      {"uniform", OptionType::real_list, {}, "[low, high]: any number between the two"},
      {"log_uniform", OptionType::real_list, {}, "[low, high]: each power of ten between the two is as likely"},
      {"int_uniform", OptionType::real_list, {}, "[low, high]: a whole number, both ends included"},
  };
  return specs;
}

std::span<const ComponentSpec> schedule_specs() {
  static const std::vector<ComponentSpec> specs = {
      schedule("Constant", "The optimizer's rate throughout", {}),
      schedule("Cosine", "Half a cosine over the run, step by step",
               {from_zero("eta_min", 0.0, "The rate at the end")}),
      schedule(
          "Step", "Multiplies the rate by gamma every step_size epochs",
          {count("step_size", 10, "Epochs between two cuts"), from_zero("gamma", 0.1, "The factor of each cut", 1)}),
      schedule("Exponential", "Multiplies the rate by gamma after each epoch",
               {from_zero("gamma", 0.95, "The factor for each epoch", 1)}),
      schedule("Plateau", "Cuts the rate when train.monitor stops improving",
               {{"factor", OptionType::real, 0.1, "The factor of each cut", 0, 1, true, true},
                {"patience", OptionType::integer, 10, "Validations without a gain that pass before the next one cuts",
                 0, max_count},
                from_zero("threshold", 1e-4, "The least gain, as a share of the best figure"),
                {"cooldown", OptionType::integer, 0, "Validations after a cut that do not count", 0, max_count},
                from_zero("min_lr", 0.0, "No cut goes below this rate")}),
      schedule("OneCycle", "Rises to the optimizer's rate and falls far below it, step by step",
               {below_one("pct_start", 0.3, "The share of the run that rises"),
                positive("div_factor", 25.0, "The peak rate over the first"),
                positive("final_div_factor", 1e4, "The first rate over the last"),
                flag("cycle_momentum", true, "Move momentum (or Adam's first beta) against the rate"),
                below_one("base_momentum", 0.85, "Momentum at the peak"),
                below_one("max_momentum", 0.95, "Momentum at both ends")}),
  };
  return specs;
}

}  // namespace lamina
