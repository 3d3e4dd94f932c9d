#pragma once

// A very long list of features is stored in a model file as a tensor. As JSON, a million features would take gigabytes
// of memory to write, and would exceed the size limit of the file's header.

#include "model/safetensors.h"
#include "prepare/preprocessing.h"

namespace lamina {

/// The tensor that holds the plain numbers at the end of a long list of features, a row for each.
inline constexpr const char* feature_tensor_name = "preprocessing.features";

/// The preprocessing without those features, and their rows. There are none where the list is short.
struct SplitFeatures {
  explicit SplitFeatures(const Preprocessing& whole);

  /// This must outlive the writer.
  void add_to(TensorWriter& writer, const std::string& prefix) const;

  Preprocessing rest;
  std::vector<double> rows;
};

/// `rest` with the features of the file's tensor, if it has one.
Preprocessing with_feature_tensor(Preprocessing rest, const TensorFile& file, const std::string& prefix);

}  // namespace lamina
