#include "progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/log.h"
#include "text.h"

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

Progress::Progress(double done)
    : on_terminal_(is_terminal()), done_before_(done), next_seconds_(on_terminal_ ? 0 : shortest_line_seconds) {}

Progress::~Progress() { show_status(""); }

bool Progress::is_due() const { return !is_quiet() && clock_.seconds() >= next_seconds_; }

void Progress::show(double done, const std::string& text, const std::string& details) {
  const double seconds = clock_.seconds();
  std::string line = text;
  if (done > done_before_ && done < 1 && seconds >= shortest_line_seconds) {
    line += fmt::format("  {} left", seconds_text(seconds * (1 - done) / (done - done_before_)));
  }
  if (!on_terminal_) {
    // A log of a long run stays short, since the lines grow rarer.
    next_seconds_ = seconds + std::clamp(seconds / 4, shortest_line_seconds, longest_line_seconds);
    notice(line);
    return;
  }
  next_seconds_ = seconds + bar_seconds;
  const std::string filled(static_cast<std::size_t>(std::clamp(done, 0.0, 1.0) * bar_width), '#');
  std::istringstream lines(fmt::format("[{:.<{}}] {}\n{}", filled, bar_width, line, details));
  std::string status;
  // A line that wraps could not be erased.
  while (std::getline(lines, line)) status += (status.empty() ? "" : "\n") + line.substr(0, terminal_width() - 1);
  show_status(status);
}

}  // namespace lamina
