#pragma once

namespace lamina {

/// While one exists, the messages of its thread, and of the tasks which that thread hands out, are dropped. It is for
/// work that repeats what is said elsewhere.
class Silence {
 public:
  enum class Of { notices, all };

  Silence() : Silence(Of::all) {}
  explicit Silence(Of what);
  ~Silence();
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;

 private:
  bool dropped_notices_;
  bool dropped_warnings_;
};

}  // namespace lamina
