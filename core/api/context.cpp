#include "api/context.h"

#include <algorithm>
#include <climits>

using namespace lamina;
using namespace lamina::api;

namespace {

constexpr double progress_seconds = 0.1;

}  // namespace

LaminaContext::Call::Call(LaminaContext* context) : context_(*required(context, "context")), scope_(context_.core_) {
  if (context_.is_busy_.exchange(true))
    throw InputError("This context is in use by another call. Give each thread a context of its own.");
  context_.since_progress_.reset();
}

LaminaContext::Call::~Call() {
  context_.core_.cancel(false);
  context_.is_busy_ = false;
}

LaminaContext::LaminaContext(const LaminaContextOptions& options)
    : options_(options), core_(this, static_cast<int>(std::clamp<std::int64_t>(options.threads, INT_MIN, INT_MAX))) {
  const ContextScope scope(core_);
  if (options.device != nullptr) device_.name = options.device;
  check_device_name(device_.name);
  for (const std::string& given : read_list(options.plugins)) {
    std::error_code unknown;
    if (!std::filesystem::exists(given, unknown))
      throw InputError({given}, "There is no such plugin library or folder.");
    const std::filesystem::path path = std::filesystem::absolute(given);
    if (std::filesystem::is_directory(path)) {
      core_.plugin_folders.push_back(path);
    } else {
      plugin_libraries_.push_back(path);
    }
  }
}

Registry LaminaContext::load_plugins() const {
  return Registry(std::vector<std::filesystem::path>(plugin_libraries_.begin(), plugin_libraries_.end()));
}

LoadedModel& LaminaContext::on_device(const std::shared_ptr<const ModelFile>& file) {
  if (loaded_ && &loaded_->file() == file.get()) return *loaded_;
  // A device that cannot be opened is refused before the model is kept, so that every call gives the same error.
  DeviceChoice device(device_);
  device.get();
  return loaded_.emplace(file, std::move(device));
}

void LaminaContext::on_message(Severity severity, const std::string& text) {
  if (options_.on_message == nullptr) return;
  options_.on_message(options_.user, severity == Severity::warning ? LAMINA_WARNING : LAMINA_NOTICE, text.c_str());
}

bool LaminaContext::wants_progress() {
  return options_.on_progress != nullptr && (!since_progress_ || since_progress_->seconds() >= progress_seconds);
}

void LaminaContext::on_progress(const Progress& progress) {
  since_progress_.emplace();
  options_.on_progress(options_.user, progress.share_done, progress.text.c_str());
}

std::string LaminaContext::option_name(std::string_view option) const {
  return Observer::option_name(option == "set" ? "settings" : option == "plugin" ? "plugins" : option);
}

LaminaCode lamina_context_create(const LaminaContextOptions* options, LaminaContext** context) {
  return guarded(context, [&] { return new LaminaContext(read_sized(options, "LaminaContextOptions")); });
}

void lamina_context_free(LaminaContext* context) { delete context; }

void lamina_context_cancel(LaminaContext* context) {
  if (context != nullptr) context->cancel();
}
