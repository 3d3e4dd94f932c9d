#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/boundary.h"
#include "base/context.h"
#include "base/stopwatch.h"
#include "learner/loaded_model.h"

/// A core `Context` whose observer is a program's callbacks.
struct LaminaContext final : private lamina::Observer {
 public:
  /// Makes the calling thread work in the context for one call of the API.
  class Call {
   public:
    explicit Call(LaminaContext* context);
    ~Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

   private:
    LaminaContext& context_;
    lamina::ContextScope scope_;
  };

  explicit LaminaContext(const LaminaContextOptions& options);

  void cancel() { core_.cancel(); }

  const lamina::DeviceRequest& device() const { return device_; }
  const std::vector<std::string>& plugin_libraries() const { return plugin_libraries_; }
  lamina::Registry load_plugins() const;

  /// The model on this context's device. It stays there until another takes its place.
  lamina::LoadedModel& on_device(const std::shared_ptr<const lamina::ModelFile>& file);

 private:
  void on_message(lamina::Severity severity, const std::string& text) override;
  bool wants_progress() override;
  void on_progress(const lamina::Progress& progress) override;
  std::string option_name(std::string_view option) const override;

  /// Only the callbacks may be used after construction, since the strings belong to the caller and may be gone.
  LaminaContextOptions options_;
  lamina::Context core_;
  lamina::DeviceRequest device_;
  std::vector<std::string> plugin_libraries_;
  std::atomic<bool> is_busy_ = false;
  /// It is empty until a call's first report.
  std::optional<lamina::Stopwatch> since_progress_;
  std::optional<lamina::LoadedModel> loaded_;
};
