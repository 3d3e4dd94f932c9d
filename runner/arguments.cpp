#include "arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <filesystem>

#include "base/options.h"
#include "base/version.h"
#include "config/config.h"

namespace lamina {
namespace {

void declare(CLI::App& app, const Flag& flag) {
  if (flag.value.empty() && flag.name.starts_with('-')) {
    app.add_flag(flag.name)->description(flag.help)->disable_flag_override();
    return;
  }
  CLI::Option* option = app.add_option(flag.name)->description(flag.help)->type_name(flag.value);
  option->required(flag.count == Flag::Count::required);
  if (flag.count == Flag::Count::repeated) option->take_all();
  if (flag.count == Flag::Count::repeated && option->get_positional()) option->expected(0, -1)->allow_extra_args();
}

/// Collects the flags given to `app` and to the commands around it, as in `runner --json check`.
Arguments collect(const CLI::App& app, const Command& command) {
  const std::vector<Flag> flags = flags_of(command);
  Arguments arguments;
  std::vector<const CLI::App*> levels;
  for (const CLI::App* level = &app; level != nullptr; level = level->get_parent())
    levels.insert(levels.begin(), level);
  for (const CLI::App* level : levels) {
    for (const CLI::Option* option : level->get_options()) {
      for (const std::string& value : option->results()) {
        const std::string name = option->get_name();
        if (std::ranges::find(flags, name, &Flag::name) == flags.end()) {
          throw InputError("The command '" + command.name + "' does not take " + name + ".");
        }
        arguments.add(name, value);
      }
    }
  }
  return arguments;
}

/// For an argument that other training programs take, a sentence on how to say it here. Otherwise it is empty.
std::string hint_for_common_mistake(const std::string& word) {
  if (word.ends_with(".yaml") || word.ends_with(".yml")) return " Did you mean '--config " + word + "'?";
  if (word == "train" || word == "sweep") return " Training and sweeps need no command, only --config FILE.";
  for (const OptionSpec& spec : train_specs()) {
    if (word.starts_with("--") && same_name(word, spec.name))
      return " Did you mean '--set train." + spec.name + "=VALUE'?";
  }
  return "";
}

void refuse_extras(const CLI::App& root, const Command& chosen, std::span<const Command> commands) {
  const std::vector<std::string> extras = root.remaining(true);
  if (extras.empty()) return;
  const std::string word = extras.front().substr(0, extras.front().find('='));
  std::vector<std::string> names;
  for (const Flag& flag : flags_of(chosen)) names.push_back(flag.name);
  if (!word.starts_with('-')) {
    names.clear();
    for (const Command& command : commands.subspan(1)) names.push_back(command.name);
  }
  std::string hint = std::ranges::count(chosen.flags, "--config", &Flag::name) > 0 ? hint_for_common_mistake(word) : "";
  if (hint.empty()) hint = suggestion(word, names);
  throw InputError("Unknown argument '" + extras.front() + "'." + hint + " See --help.");
}

}  // namespace

std::vector<Flag> flags_of(const Command& command) {
  std::vector<Flag> flags = command.flags;
  flags.push_back({"--plugin", "LIBRARY", "Load a plugin library", Flag::Count::repeated});
  flags.push_back({"--json", "", "Print the result as one JSON object"});
  flags.push_back({"--quiet", "", "Show no progress and no notices"});
  return flags;
}

std::optional<Invocation> parse_arguments(int argc, char** argv, std::span<const Command> commands) {
  CLI::App root(commands.front().help, std::filesystem::path(argv[0]).filename().string());
  root.allow_extras()->require_subcommand(0, 1);
  root.set_version_flag("--version", std::string("Lamina ") + version);
  std::vector<CLI::App*> apps;
  for (const Command& command : commands) {
    const std::size_t space = command.name.find(' ');
    CLI::App* parent = space == std::string::npos ? &root : root.get_subcommand(command.name.substr(0, space));
    apps.push_back(command.name.empty() ? &root : parent->add_subcommand(command.name.substr(space + 1), command.help));
    for (const Flag& flag : flags_of(command)) declare(*apps.back(), flag);
  }
  try {
    root.parse(argc, argv);
  } catch (const CLI::Success& request) {
    root.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError(std::string(error.what()) + ". See --help.");
  }
  std::size_t chosen = apps.size() - 1;
  while (chosen > 0 && !apps[chosen]->parsed()) --chosen;
  refuse_extras(root, commands[chosen], commands);
  return Invocation{&commands[chosen], collect(*apps[chosen], commands[chosen])};
}

}  // namespace lamina
