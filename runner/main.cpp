#include <cerrno>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>

#include "base/error.h"
#include "base/log.h"
#include "commands.h"
#include "interrupts.h"

namespace lamina {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_wrong_input = 2;

int run(int argc, char** argv) {
  handle_signals();
  const std::vector<Command> commands = all_commands();
  const std::optional<Invocation> invocation = parse_arguments(argc, argv, commands);
  int code = 0;
  if (invocation) {
    set_quiet(invocation->arguments.has("--quiet"));
    code = invocation->command->run(invocation->arguments);
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw RunError(std::string("Cannot write to standard output: ") + std::strerror(errno) + ".");
  }
  return code;
}

int fail(const char* message, int code) {
  show_status("");
  std::fprintf(stderr, "Error: %s\n", message);
  return code;
}

}  // namespace
}  // namespace lamina

int main(int argc, char** argv) {
  using namespace lamina;
  try {
    return run(argc, argv);
  } catch (const InputError& error) {
    return fail(error.what(), exit_wrong_input);
  } catch (const std::bad_alloc&) {
    return fail("There is not enough memory.", exit_failed);
  } catch (const std::exception& error) {
    return fail(error.what(), exit_failed);
  }
}
