// Opens one plugin library, and turns what it declares into the core's own terms.

#include <dlfcn.h>
#include <elf.h>
#include <fmt/core.h>
#include <lamina/abi.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <fstream>
#include <sstream>

#include "registry/registry.h"

namespace lamina {
namespace {

std::vector<std::string> split_words(std::string words) {
  std::replace(words.begin(), words.end(), ',', ' ');
  std::istringstream stream(words);
  std::vector<std::string> choices;
  for (std::string word; stream >> word;) choices.push_back(word);
  return choices;
}

OptionSpec to_spec(const LaminaOption& option, const Location& library) {
  OptionSpec spec{.name = option.name,
                  .help = option.help,
                  .min = option.min,
                  .max = option.max,
                  .excludes_min = option.excludes_min != 0,
                  .excludes_max = option.excludes_max != 0};
  switch (option.type) {
    case LAMINA_OPTION_REAL:
      spec.default_value = option.defaults[0];
      break;
    case LAMINA_OPTION_INTEGER:
    case LAMINA_OPTION_MEMBERS:
      spec.type = OptionType::integer;
      spec.default_value = static_cast<int>(option.defaults[0]);
      spec.min = std::max<double>(spec.min, INT_MIN);
      spec.max = std::min<double>(spec.max, INT_MAX);
      break;
    case LAMINA_OPTION_BOOLEAN:
      spec.type = OptionType::boolean;
      spec.default_value = option.defaults[0] != 0;
      break;
    case LAMINA_OPTION_CHOICE:
      spec.type = OptionType::choice;
      spec.choices = split_words(option.choices);
      spec.default_value = spec.choices.at(static_cast<std::size_t>(option.defaults[0]));
      break;
    case LAMINA_OPTION_CLASS_WEIGHTS:
      spec.choices = {"balanced"};
      [[fallthrough]];
    case LAMINA_OPTION_PAIR:
    case LAMINA_OPTION_LIST:
      spec.type = OptionType::real_list;
      if (option.default_count > 0) {
        spec.default_value = Value::list(std::vector<Value>(option.defaults, option.defaults + option.default_count));
      }
      break;
    case LAMINA_OPTION_WIDTH:
      spec.type = OptionType::integer;
      spec.min = 1;
      spec.max = max_layer_width;
      break;
    case LAMINA_OPTION_LAYERS:
      spec.type = OptionType::any;
      spec.holds = "layers";
      spec.required = true;
      break;
    case LAMINA_OPTION_INITIALIZER:
      spec.type = OptionType::any;
      spec.holds = "initializer";
      break;
    default:
      throw InputError(library, fmt::format("Option '{}' has a type that this Lamina does not know.", option.name));
  }
  return spec;
}

/// The GPU back end passes an optimizer only a fixed set of numbers, so no lists, and it passes a layer no pairs.
void check_option_type(const Plugin& plugin, const LaminaOption& option, const Location& place) {
  const std::string_view name = option.name;
  const bool is_pair = option.type == LAMINA_OPTION_PAIR;
  if (!plugin.is_optimizer()) {
    if (is_pair)
      throw InputError(place, fmt::format("{} has a LAMINA_PAIR, which is for optimizers.", plugin.spec.type));
    return;
  }
  const bool is_scheduled = name == "lr" || name == "momentum";
  const bool suits = is_scheduled || name == "weight_decay" ? option.type == LAMINA_OPTION_REAL
                     : name == "betas"                      ? is_pair
                                                            : is_pair || option.type <= LAMINA_OPTION_CHOICE;
  if (suits) return;
  throw InputError(place,
                   fmt::format("{} has the option '{}' of a type that an optimizer cannot take. `lr`, `momentum` "
                               "and `weight_decay` are doubles, `betas` is a pair, and none is a list.",
                               plugin.spec.type, name));
}

void check_optimizer(const Plugin& plugin, const Location& place) {
  if (!plugin.has_option("lr"))
    throw InputError(place, fmt::format("{} must declare `lr` with LAMINA_OPTION.", plugin.spec.type));
  for (const std::string& name : state_names_of(plugin)) {
    if (name == "weights" || name == "best_weights" || name == "average")
      throw InputError(
          place, fmt::format("{} has state called '{}', which a checkpoint uses. Rename it.", plugin.spec.type, name));
  }
}

Plugin to_plugin(const LaminaPlugin& abi, const std::filesystem::path& library) {
  const Location place{library.string()};
  if (abi.abi_version > LAMINA_ABI_VERSION) {
    throw InputError(place,
                     fmt::format("It was built for plugin ABI {}, but this Lamina has ABI {}. Upgrade Lamina, or "
                                 "rebuild the plugin against this one's headers.",
                                 abi.abi_version, LAMINA_ABI_VERSION));
  }
  constexpr std::array kinds{"pointwise", "row", "general", "loss", "embedding", "optimizer"};
  const std::uint32_t least_size =
      abi.kind == LAMINA_KIND_OPTIMIZER   ? LAMINA_SIZE_THROUGH(LaminaPlugin, orthogonalization)
      : abi.kind == LAMINA_KIND_EMBEDDING ? LAMINA_SIZE_THROUGH(LaminaPlugin, trace_activation)
                                          : LAMINA_SIZE_THROUGH(LaminaPlugin, trace);
  if (abi.size < least_size || static_cast<std::size_t>(abi.kind) >= kinds.size()) {
    throw InputError(place, "Its plugin description is damaged. Rebuild it against Lamina's headers.");
  }
  Plugin plugin{.spec = {abi.name, abi.help, {}},
                .kind = kinds[abi.kind],
                .version = abi.version,
                .library = library,
                .abi = &abi};
  for (int i = 0; i < abi.option_count; ++i) {
    OptionSpec option = to_spec(*abi.options[i], place);
    if (option.name == "type" || option.name == "name") {
      throw InputError(place, fmt::format("{} has an option called '{}', which is a key of every layer. Rename it.",
                                          abi.name, option.name));
    }
    plugin.spec.options.push_back(std::move(option));
    check_option_type(plugin, *abi.options[i], place);
  }
  if (plugin.is_optimizer()) check_optimizer(plugin, place);
  return plugin;
}

/// The dynamic linker crashes on a library that was cut short. Its section table comes last.
bool is_cut_short(const std::filesystem::path& library) {
  Elf64_Ehdr header{};
  std::ifstream(library, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof header);
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
         header.e_shoff + std::uintmax_t{header.e_shnum} * header.e_shentsize > std::filesystem::file_size(library);
}

}  // namespace

bool Plugin::has_option(std::string_view name) const {
  return std::ranges::count(spec.options, name, &OptionSpec::name) > 0;
}

std::vector<std::string> state_names_of(const Plugin& optimizer) { return split_words(optimizer.abi->state_names); }

std::vector<Plugin> load_library(const std::filesystem::path& library) {
  const Location place{library.string()};
  std::error_code ignored;
  if (std::filesystem::is_directory(library, ignored) || library.extension() == ".cpp" ||
      library.extension() == ".cu") {
    throw InputError(place,
                     "This is not a plugin library. Name the .so file, which make builds in the plugin's folder.");
  }
  if (!std::filesystem::is_regular_file(library, ignored)) throw InputError(place, "There is no such plugin library.");
  if (is_cut_short(library)) throw InputError(place, "This library is cut short. Copy or build it again.");
  void* handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr)
    throw InputError(place, fmt::format("This is not a plugin library that can be loaded ({}).", dlerror()));
  const auto entry = reinterpret_cast<LaminaEntry>(dlsym(handle, "lamina_plugin"));
  if (entry == nullptr) {
    throw InputError(place,
                     "This library is not a Lamina plugin. A plugin's source ends with LAMINA_POINTWISE, LAMINA_ROW, "
                     "LAMINA_EMBEDDING, LAMINA_GENERAL, LAMINA_LOSS or LAMINA_OPTIMIZER.");
  }
  std::vector<Plugin> plugins;
  for (int index = 0;; ++index) {
    const LaminaPlugin* abi = nullptr;
    if (const LaminaStatus failure = entry(index, &abi)) throw InputError(place, failure);
    if (abi == nullptr) return plugins;
    plugins.push_back(to_plugin(*abi, library));
  }
}

}  // namespace lamina
