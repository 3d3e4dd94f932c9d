#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "api/boundary.h"
#include "learner/row_gradient.h"

namespace lamina::api {

/// An object that the first thread to ask for it makes.
template <class T> class MadeOnce {
 public:
  const T& get(const std::shared_ptr<const ModelFile>& file) {
    if (const T* made = made_.load(std::memory_order_acquire)) return *made;
    // This is not std::call_once, which some C libraries leave locked when its function throws.
    const std::lock_guard lock(mutex_);
    const T& object = object_ ? *object_ : object_.emplace(file);
    made_.store(&object, std::memory_order_release);
    return object;
  }

 private:
  std::mutex mutex_;
  std::optional<T> object_;
  std::atomic<const T*> made_ = nullptr;
};

}  // namespace lamina::api

struct LaminaModel {
 public:
  /// The summary and the report are empty for a model that was loaded.
  explicit LaminaModel(lamina::ModelFile file, std::string summary = {}, std::string report = {});

  const std::shared_ptr<const lamina::ModelFile>& file() const { return file_; }
  const LaminaModelInfo& info() const { return info_; }

  /// The first call makes each, since it holds a further copy of the weights.
  const lamina::RowPredictor& row_predictor() const { return row_predictor_.get(file_); }
  const lamina::RowGradient& row_gradient() const { return row_gradient_.get(file_); }

 private:
  const char* const* keep(std::vector<std::string> texts);

  std::shared_ptr<const lamina::ModelFile> file_;
  /// `info_` points into these.
  std::string summary_, report_;
  std::vector<lamina::api::TextList> lists_;
  std::vector<double> lows_, highs_;
  LaminaModelInfo info_{};

  mutable lamina::api::MadeOnce<lamina::RowPredictor> row_predictor_;
  mutable lamina::api::MadeOnce<lamina::RowGradient> row_gradient_;
};
