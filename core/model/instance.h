#pragma once

// Making a Layer from a plugin: its options, its instance, and what that instance declares.

#include <lamina/abi.h>

#include <optional>
#include <string>
#include <vector>

#include "model/model.h"

namespace lamina {

/// The plugin's options, and the keys that the core adds: `further`, and for a layer `name`, `from` and `share`. A key
/// is not added where the plugin has an option of that name.
ComponentSpec component_spec(const Plugin& plugin, std::span<const OptionSpec> further = {});

/// Checks the component against the plugin's options. Child layers are left as they were written.
Layer resolve_layer(const Plugin& plugin, const Value& component, std::span<const OptionSpec> further = {});

/// The layer's `from` or `share`, or a further key. It is null where it is left out, or where the plugin has an option
/// of that name.
Value wiring_key(const Layer& layer, const char* key);

/// The name of the plugin's option of this LAMINA_OPTION_ type, or null.
const char* option_of_type(const Plugin& plugin, int type);

/// The numbers that the ABI passes for each option of a component in full form.
std::vector<std::vector<double>> option_numbers(const Plugin& plugin, const Value& options);
LaminaStatus create_instance(const Plugin& plugin, std::span<const std::vector<double>> numbers,
                             std::shared_ptr<void>& instance);

/// Creates the plugin's instance from `layer.options`.
void instantiate(Layer& layer);

/// What a formula's instance declares. The lists point into the instance.
std::vector<LaminaOperand> declared_operands(const Layer& layer);

/// Whether an instantiated layer joins the outputs of the layers in `from`.
bool takes_second_input(const Layer& layer);

/// The parts into which these operands cut a row.
int declared_parts(const std::vector<LaminaOperand>& operands);

/// Sets the members of an instantiated layer, whose source is one of the model's layers so far.
void count_members(Layer& layer, const Model& model);

/// Adds a tensor under the layer's name, and returns its index. Throws an InputError without a place.
int add_tensor(Layer& layer, Model& model, TensorInfo tensor);

/// `start`, unless the user set the initializer option with this handle.
Distribution chosen_start(const Layer& layer, Distribution start, int initializer, std::int64_t fan_in,
                          std::int64_t fan_out);

/// Throws an InputError without a place, unless a layer may have so many outputs.
void check_width(std::int64_t width);

/// Fills in a formula's operands and adds its parameters to the model. `second_input` is the layer that a block
/// starts from, or the second in `from`.
void bind_operands(Layer& layer, Model& model, std::optional<int> second_input);

/// The columns that a model's first layer sees.
std::vector<LaminaColumn> model_columns(const DataShape& data);

/// Runs a general layer's setup, adds its tensors to the model, and returns its output columns.
std::vector<LaminaColumn> set_up_general(Layer& layer, Model& model, const std::vector<LaminaColumn>& input);

/// Throws an InputError at the layer's place in the config.
[[noreturn]] void refuse(const Layer& layer, const std::string& cause);

/// Throws a RunError where a plugin's callback failed in the middle of a run.
void expect_success(const Layer& layer, LaminaStatus status);

}  // namespace lamina
