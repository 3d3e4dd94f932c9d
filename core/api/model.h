#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "api/boundary.h"
#include "learner/row_predictor.h"

struct LaminaModel {
 public:
  /// The summary and the report are empty for a model that was loaded.
  explicit LaminaModel(lamina::ModelFile file, std::string summary = {}, std::string report = {});

  const std::shared_ptr<const lamina::ModelFile>& file() const { return file_; }
  const LaminaModelInfo& info() const { return info_; }

  /// The first call makes it, since it holds a second copy of the weights.
  const lamina::RowPredictor& row_predictor() const;

 private:
  const char* const* keep(std::vector<std::string> texts);

  std::shared_ptr<const lamina::ModelFile> file_;
  /// `info_` points into these.
  std::string summary_, report_;
  std::vector<lamina::api::TextList> lists_;
  std::vector<double> lows_, highs_;
  LaminaModelInfo info_{};

  mutable std::mutex row_mutex_;
  mutable std::optional<lamina::RowPredictor> row_predictor_;
  mutable std::atomic<const lamina::RowPredictor*> made_ = nullptr;
};
