#include "base/log.h"

#include <atomic>
#include <cstdio>
#include <mutex>

#include "base/silence.h"

namespace lamina {
namespace {

std::atomic<bool> quiet_mode = false;
std::atomic<bool> is_muted = false;
thread_local int silences = 0;
std::mutex output_mutex;
std::string status_line;

/// Erases each line of the status, from the last one up.
std::string eraser() {
  std::string codes = "\r\033[K";
  for (const char letter : status_line) codes += letter == '\n' ? "\033[A\033[K" : "";
  return codes;
}

void print(const std::string& message) {
  if (is_muted || silences > 0) return;
  const std::lock_guard lock(output_mutex);
  const std::string text = (status_line.empty() ? "" : eraser()) + message + "\n" + status_line;
  std::fputs(text.c_str(), stderr);
}

}  // namespace

void notice(const std::string& message) {
  if (!quiet_mode) print(message);
}

void warn(const std::string& message) { print("Warning: " + message); }

Silence::Silence() { ++silences; }

Silence::~Silence() { --silences; }

void set_quiet(bool quiet) { quiet_mode = quiet; }

bool is_quiet() { return quiet_mode || is_muted; }

void mute_log() { is_muted = true; }

void show_status(const std::string& line) {
  const std::lock_guard lock(output_mutex);
  if (line == status_line) return;
  std::fputs((eraser() + line).c_str(), stderr);
  status_line = line;
}

}  // namespace lamina
