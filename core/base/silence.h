#pragma once

namespace lamina {

/// While one exists, its thread's notices and warnings are dropped: for work that repeats what is said elsewhere.
class Silence {
 public:
  Silence();
  ~Silence();
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
};

}  // namespace lamina
