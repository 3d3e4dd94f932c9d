#include "base/child_process.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/descriptor.h"
#include "base/error.h"

namespace lamina {
namespace {

[[noreturn]] void fail_to_start(const std::string& program, int error) {
  throw RunError(fmt::format("Cannot start '{}': {}.", program, std::strerror(error)));
}

/// The child has `connection` as its standard input and output.
pid_t spawn(std::vector<std::string>& command, const Descriptor& connection) {
  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, connection.number, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
  // Ctrl-C and a scheduler signal the child too. It must finish its work, so that a run can save and stop in order.
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawn(&child, words.front(), &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail_to_start(command.front(), error);
  return child;
}

}  // namespace

std::string output_of_program(std::vector<std::string> command, std::string_view input) {
  // Unlike a pipe, a socket can be written without the risk of SIGPIPE.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start(command.front(), errno);
  const Descriptor own(ends[0]);
  const pid_t child = spawn(command, Descriptor(ends[1]));
  while (!input.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(own.number, input.data(), input.size(), MSG_NOSIGNAL));
    if (sent < 0) break;
    input.remove_prefix(sent);
  }
  shutdown(own.number, SHUT_WR);
  std::string output;
  std::array<char, 1 << 16> piece{};
  for (ssize_t got = 0; (got = TEMP_FAILURE_RETRY(read(own.number, piece.data(), piece.size()))) > 0;)
    output.append(piece.data(), got);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return output;
}

}  // namespace lamina
