#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "base/context.h"
#include "base/stopwatch.h"

namespace lamina {

/// Shows the core's messages and progress on standard error, and tells the core of signals. Progress is a bar on a
/// terminal, and elsewhere a plain line now and then.
class Console : public Observer {
 public:
  Console();

  /// Hides notices and progress.
  void be_quiet() { is_quiet_ = true; }
  /// Hides warnings too, since another process gives the same ones.
  void mute() { is_quiet_ = is_muted_ = true; }

  /// Removes the progress bar, and prints the error unless it is empty.
  void end(const std::string& error);

  void on_message(Severity severity, const std::string& text) override;
  bool wants_progress() override;
  void on_progress(const Progress& progress) override;
  void on_unsaved_work(bool exists) override;
  bool wants_to_stop() override;
  std::string option_name(std::string_view option) const override;

 private:
  /// Shows `lines` at the foot of a terminal, in place of the last such lines. Messages scroll above them.
  void show_status(const std::string& lines);
  std::string status_eraser() const;

  bool is_terminal_;
  bool is_quiet_ = false;
  bool is_muted_ = false;
  std::mutex mutex_;
  std::string status_;
  /// The time left is estimated from these two. The first calls of `wants_progress` and `on_progress` set them.
  std::optional<Stopwatch> clock_;
  std::optional<double> first_share_;
  double next_seconds_ = 0;
};

/// The process has one standard error, and so one of these.
Console& console();

}  // namespace lamina
