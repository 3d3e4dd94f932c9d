#include "interrupts.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace lamina {
namespace {

std::atomic<bool> is_deferred = false;
std::atomic<bool> ends_process = true;
std::atomic<int> exit_code = 0;

void on_signal(int signal) {
  exit_code = 128 + signal;
  if (!is_deferred && ends_process) _exit(exit_code);
}

}  // namespace

void end_by(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void handle_signals() {
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // Batch systems warn of a limit with the last three. Each stays ignored where that was asked for, as nohup does.
  for (const int signal : {SIGHUP, SIGXCPU, SIGUSR1, SIGUSR2}) {
    struct sigaction inherited {};
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
  // The work goes on when nobody reads its progress any more.
  std::signal(SIGPIPE, SIG_IGN);
  // A write past the limit on file sizes then fails with a message, as one to a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
}

void defer_interrupts() { is_deferred = true; }

int pending_interrupt() { return exit_code; }

void allow_interrupts() {
  is_deferred = false;
  if (exit_code != 0 && ends_process) _exit(exit_code);
}

void leave_interrupts_to_caller() { ends_process = false; }

int due_interrupt() { return is_deferred ? 0 : exit_code.load(); }

void note_interrupt(int code) { exit_code = code; }

}  // namespace lamina
