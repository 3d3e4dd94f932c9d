#include "interrupts.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

namespace lamina {
namespace {

std::atomic<bool> is_deferred = false;
std::atomic<bool> ends_process = true;
std::atomic<int> exit_code = 0;

void on_signal(int signal) {
  exit_code = 128 + signal;
  if (!is_deferred && ends_process) _exit(exit_code);
}

/// The file that is mapped at this address, or nothing. It calls only what a signal handler may.
std::string_view file_mapped_at(std::uintptr_t address, std::span<char> buffer) {
  const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  std::size_t size = 0;
  for (char letter = 0; size < buffer.size() && read(maps, &letter, 1) == 1;) {
    buffer[size++] = letter;
    if (letter != '\n') continue;
    const std::string_view line(buffer.data(), std::exchange(size, 0) - 1);
    std::uintptr_t first = 0;
    std::uintptr_t end = 0;
    std::from_chars(std::from_chars(line.begin(), line.end(), first, 16).ptr + 1, line.end(), end, 16);
    if (address >= first && address < end) return line.substr(std::min(line.find('/'), line.size()));
  }
  return {};
}

/// Data files are mapped, and the kernel has no other way to tell that one was cut short meanwhile.
void on_bus_error(int signal, siginfo_t* fault, void* /*context*/) {
  // Every reading thread gets here, and one message is enough.
  static std::atomic_flag is_told;
  while (is_told.test_and_set()) pause();
  static std::array<char, 8192> buffer;
  const std::string_view file =
      fault->si_code == BUS_ADRERR ? file_mapped_at(reinterpret_cast<std::uintptr_t>(fault->si_addr), buffer) : "";
  if (file.empty()) return end_by(signal);
  using std::string_view_literals::operator""sv;
  for (const std::string_view part : {"Error: Cannot read '"sv, file, "': It has changed since the run began.\n"sv})
    std::ignore = write(STDERR_FILENO, part.data(), part.size());
  _exit(1);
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
  // A hang-up stays ignored where nohup has asked for that.
  struct sigaction inherited {};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  // The work goes on when nobody reads its progress any more.
  std::signal(SIGPIPE, SIG_IGN);
  struct sigaction on_fault {};
  on_fault.sa_sigaction = on_bus_error;
  on_fault.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &on_fault, nullptr);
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
