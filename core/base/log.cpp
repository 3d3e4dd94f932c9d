#include "base/log.h"

#include "base/context.h"
#include "base/silence.h"

namespace lamina {

void notice(const std::string& message) {
  if (!thread_context().drops_notices) current_context().tell(Severity::notice, message);
}

void warn(const std::string& message) {
  if (!thread_context().drops_warnings) current_context().tell(Severity::warning, message);
}

std::string option_name(std::string_view option) { return current_context().observer().option_name(option); }

Silence::Silence(Of what)
    : dropped_notices_(std::exchange(thread_context().drops_notices, true)),
      dropped_warnings_(thread_context().drops_warnings) {
  if (what == Of::all) thread_context().drops_warnings = true;
}

Silence::~Silence() {
  thread_context().drops_notices = dropped_notices_;
  thread_context().drops_warnings = dropped_warnings_;
}

}  // namespace lamina
