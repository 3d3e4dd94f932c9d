#include "console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "interrupts.h"
#include "report/text.h"

namespace lamina {
namespace {

constexpr std::size_t bar_width = 20;
constexpr double bar_seconds = 0.1;
constexpr double shortest_line_seconds = 1;
constexpr double longest_line_seconds = 60;

bool is_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Console::Console() : is_terminal_(is_terminal()) {}

void Console::end(const std::string& error) {
  show_status("");
  if (!error.empty()) std::fprintf(stderr, "Error: %s\n", escape_controls(error).c_str());
}

void Console::on_message(Severity severity, const std::string& text) {
  const bool is_warning = severity == Severity::warning;
  if (is_warning ? is_muted_ : is_quiet_) return;
  const std::lock_guard lock(mutex_);
  const std::string line = (is_warning ? "Warning: " : "") + escape_controls(text) + "\n";
  std::fputs(((status_.empty() ? "" : status_eraser()) + line + status_).c_str(), stderr);
}

bool Console::wants_progress() {
  if (!clock_) clock_.emplace();
  return !is_quiet_ && clock_->seconds() >= next_seconds_;
}

void Console::on_progress(const Progress& progress) {
  const double seconds = clock_.value_or(Stopwatch()).seconds();
  const double done = progress.share_done;
  const double first = first_share_.value_or(done);
  first_share_ = first;
  std::string line = progress.text;
  if (done > first && done < 1 && seconds >= shortest_line_seconds) {
    line += fmt::format("  {} left", seconds_text(seconds * (1 - done) / (done - first)));
  }
  if (!is_terminal_) {
    // A log of a long run stays short, since the lines grow rarer.
    next_seconds_ = seconds + std::clamp(seconds / 4, shortest_line_seconds, longest_line_seconds);
    if (seconds >= shortest_line_seconds) on_message(Severity::notice, line);
    return;
  }
  next_seconds_ = seconds + bar_seconds;
  const std::string filled(static_cast<std::size_t>(std::clamp(done, 0.0, 1.0) * bar_width), '#');
  std::istringstream lines(escape_controls(fmt::format("[{:.<{}}] {}\n{}", filled, bar_width, line, progress.details)));
  std::string status;
  // A line that wraps could not be erased.
  while (std::getline(lines, line)) status += (status.empty() ? "" : "\n") + line.substr(0, terminal_width() - 1);
  show_status(status);
}

void Console::on_unsaved_work(bool exists) {
  if (exists) return defer_interrupts();
  show_status("");
  allow_interrupts();
}

/// This is true only for a deferred signal, since any other one ends the process by itself.
bool Console::wants_to_stop() { return pending_interrupt() != 0 && due_interrupt() == 0; }

std::string Console::option_name(std::string_view option) const { return "--" + std::string(option); }

void Console::show_status(const std::string& lines) {
  const std::lock_guard lock(mutex_);
  if (lines == status_) return;
  std::fputs((status_eraser() + lines).c_str(), stderr);
  status_ = lines;
}

/// Erases each line of the status, from the last one up.
std::string Console::status_eraser() const {
  std::string codes = "\r\033[K";
  for (const char letter : status_) codes += letter == '\n' ? "\033[A\033[K" : "";
  return codes;
}

Console& console() {
  static Console only;
  return only;
}

}  // namespace lamina
