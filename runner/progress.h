#pragma once

#include <string>

#include "base/stopwatch.h"

namespace lamina {

/// Shows how far some work has come, on standard error: a bar on a terminal, and elsewhere a plain line now and then.
class Progress {
 public:
  /// `done` is the share of the work that was done before, by an earlier process.
  explicit Progress(double done = 0);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Whether `show` should be called now. It spares the making of texts that nobody would see.
  bool is_due() const;
  /// `details` are whole lines, which only a terminal shows, below the bar.
  void show(double done, const std::string& text, const std::string& details = {});

 private:
  bool on_terminal_;
  double done_before_;
  double next_seconds_;
  Stopwatch clock_;
};

}  // namespace lamina
