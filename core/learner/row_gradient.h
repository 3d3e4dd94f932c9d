#pragma once

#include "learner/row_predictor.h"

namespace lamina {

/// The derivatives of a model's predictions by the raw numbers of a row. Any number of threads may share it.
///
/// They are central differences of the whole prediction in fp64. So they reach through the scaling, the links and an
/// ensemble's mean, and serve layers that have no backward pass to their input, such as the embeddings.
class RowGradient {
 public:
  explicit RowGradient(const std::shared_ptr<const ModelFile>& file);

  /// `gradient` is [output][input]. It gets NaN for a missing cell, and for a column that is not a number.
  void differentiate(std::span<const RawCell> row, std::span<double> gradient) const;

 private:
  std::vector<RawInput> inputs_;
  RowPredictor predictor_;
};

}  // namespace lamina
