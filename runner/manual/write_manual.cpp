// Fills in the man page or the bash completion from the commands' own declarations: write_manual man|bash TEMPLATE

#include <fmt/core.h>

#include <cstdio>
#include <exception>

#include "base/files.h"
#include "base/options.h"
#include "base/version.h"
#include "commands.h"
#include "output.h"
#include "report/text.h"

namespace lamina {
namespace {

bool is_option(const Flag& flag) { return flag.name.starts_with('-'); }

std::string roff(const std::string& text) { return replaced(replaced(text, "\\", "\\e"), "-", "\\-"); }

std::string sentence(const std::string& help) { return "\\&" + roff(help) + (help.ends_with('.') ? "" : "."); }

std::string usage(const Flag& flag) {
  if (!is_option(flag)) return fmt::format("\\fI{}\\fR", flag.name);
  return fmt::format("\\fB{}\\fR", roff(flag.name)) + (flag.value.empty() ? "" : " \\fI" + flag.value + "\\fR");
}

std::string man_entry(const Flag& flag) {
  return fmt::format(".TP\n{}\n{}{}\n", usage(flag), sentence(flag.help),
                     flag.count == Flag::Count::repeated ? " Repeatable." : "");
}

std::string man_section(const Command& command) {
  std::string heading = command.name.empty() ? "lamina" : "lamina " + command.name;
  std::string entries;
  for (const Flag& flag : command.flags) {
    if (flag.count == Flag::Count::required) heading += " " + usage(flag);
    entries += man_entry(flag);
  }
  return fmt::format(".SS \"{}\"\n{}\n{}", heading, sentence(command.help), entries);
}

std::string man_page(const std::string& page, const std::vector<Command>& commands) {
  std::string sections;
  for (const Command& command : commands) sections += man_section(command);
  std::string common;
  for (const Flag& flag : flags_of({})) common += man_entry(flag);
  return replaced(replaced(replaced(page, "@commands@\n", sections), "@options@\n", common), "@version@", version);
}

/// The last words of the commands that stand directly within `outer`.
std::vector<std::string> commands_within(const Command& outer, const std::vector<Command>& commands) {
  const std::string prefix = outer.name.empty() ? "" : outer.name + " ";
  std::vector<std::string> words;
  for (const Command& command : commands) {
    if (command.name.empty() || !command.name.starts_with(prefix)) continue;
    const std::string rest = command.name.substr(prefix.size());
    if (rest.find(' ') == std::string::npos) words.push_back(rest);
  }
  return words;
}

std::string bash_case(const Command& command, const std::vector<Command>& commands) {
  std::vector<std::string> options{"--help"};
  if (command.name.empty()) options.emplace_back("--version");
  std::string values;
  for (const Flag& flag : flags_of(command)) {
    if (is_option(flag)) options.push_back(flag.name);
    if (!flag.value.empty()) values += fmt::format(" [{}]='{}'", flag.name, join(flag.words, " "));
  }
  return fmt::format("    '{}') commands='{}' options='{}' values=({} ) ;;\n", command.name,
                     join(commands_within(command, commands), " "), join(options, " "), values);
}

std::string completion(const std::string& script, const std::vector<Command>& commands) {
  std::string cases;
  for (const Command& command : commands) cases += bash_case(command, commands);
  return replaced(script, "@commands@\n", cases);
}

}  // namespace
}  // namespace lamina

int main(int argc, char** argv) try {
  using namespace lamina;
  if (argc != 3) throw InputError("Give man or bash, and the template.");
  const auto fill = std::string_view(argv[1]) == "man" ? man_page : completion;
  print(fill(read_file(argv[2]), all_commands()));
} catch (const std::exception& error) {
  std::fprintf(stderr, "Error: %s\n", error.what());
  return 1;
}
