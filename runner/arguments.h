#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace lamina {

/// An option such as "--config", or a positional argument such as "NAME".
struct Flag {
  enum class Count { optional, required, repeated };

  std::string name;
  /// What stands for its value in the help, such as "FILE". Empty for a switch and for a positional argument.
  std::string value;
  std::string help;
  Count count = Count::optional;
  /// The values that a shell offers, where they are not paths.
  std::vector<std::string> words = {};
};

/// What the user gave for a command's flags.
class Arguments {
 public:
  void add(const std::string& flag, std::string value) { values_[flag].push_back(std::move(value)); }

  bool has(const std::string& flag) const { return values_.contains(flag); }
  std::vector<std::string> all(const std::string& flag) const {
    return has(flag) ? values_.at(flag) : std::vector<std::string>();
  }
  std::string text(const std::string& flag, const std::string& otherwise = {}) const {
    return has(flag) ? values_.at(flag).back() : otherwise;
  }

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

struct Command {
  /// Empty for training, and two words for a command within another: "plugins new".
  std::string name;
  std::string help;
  std::vector<Flag> flags;
  /// Returns the exit code.
  int (*run)(const Arguments&);
  /// Under a launcher, whether every rank runs it. Otherwise rank 0 does.
  bool uses_ranks = false;
};

/// The command's own flags, then those that every command takes.
std::vector<Flag> flags_of(const Command& command);

struct Invocation {
  const Command* command;
  Arguments arguments;
};

/// The first of `commands` has no name, and a command stands before those within it. Wrong arguments are an InputError.
/// Returns nothing where the help or the version was asked for, and has been printed.
std::optional<Invocation> parse_arguments(int argc, char** argv, std::span<const Command> commands);

}  // namespace lamina
