#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <exception>

#include "base/error.h"
#include "base/log.h"
#include "commands.h"
#include "console.h"
#include "flags.h"
#include "interrupts.h"
#include "mpi_job.h"
#include "ranks/launch.h"
#include "ranks/wire.h"

namespace lamina {
namespace {

/// A file would otherwise get the number of a closed stream, and with it the messages. Each stream is opened for the
/// wrong direction, so that its use still fails.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

/// Rank 0 reads the arguments first, so that the help or a mistake in them is printed once.
std::optional<Invocation> own_invocation(int argc, char** argv, std::span<const Command> commands) {
  const RankGroup group = job_ranks();
  std::optional<Invocation> invocation;
  if (group.leads()) invocation = parse_arguments(argc, argv, commands);
  Value is_for_all = invocation && invocation->command->uses_ranks;
  group.share_from_leader(is_for_all);
  if (!group.leads() && is_for_all.boolean()) invocation = parse_arguments(argc, argv, commands);
  return invocation;
}

int run(int argc, char** argv) {
  occupy_closed_streams();
  handle_signals();
  join_job();
  const std::vector<Command> commands = all_commands();
  const std::optional<Invocation> invocation = own_invocation(argc, argv, commands);
  int code = 0;
  if (invocation) {
    if (invocation->arguments.has("--quiet")) console().be_quiet();
    if (invocation->command->uses_ranks) require_joined_launch();
    if (job_ranks().size() > 1 && !invocation->command->uses_ranks) notice("This command runs on rank 0 alone.");
    const ProtectedFiles inputs(files_to_keep(invocation->arguments));
    code = invocation->command->run(invocation->arguments);
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw RunError(std::string("Cannot write to standard output: ") + std::strerror(errno) + ".");
  }
  return code;
}

}  // namespace
}  // namespace lamina

int main(int argc, char** argv) {
  using namespace lamina;
  Context context(&console());
  const ContextScope scope(context);
  try {
    return finish(run(argc, argv));
  } catch (const Cancelled& stop) {
    warn(stop.what());
    return finish(pending_interrupt());
  } catch (const InputError& error) {
    return finish(exit_wrong_input, error.what());
  } catch (const std::exception& error) {
    return finish(exit_failed, message_of(error));
  }
}
