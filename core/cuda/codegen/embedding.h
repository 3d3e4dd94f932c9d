#pragma once

// Describes a stage of embeddings to kernels/embedding.cuh and kernels/embedding_gradient.cuh.

#include "cuda/codegen/tasks.h"

namespace lamina {

/// The stage's buffers, for all the rows of the batch.
struct EmbeddingPlaces {
  TaskRows rows;
  /// Without it, the stage reads the samples.
  std::optional<Place> input = {};
  std::optional<Place> output = {};
  std::optional<Place> slope = {};
  std::optional<Place> output_gradient = {};
  std::optional<Place> input_gradient = {};
};

class EmbeddingWriter {
 public:
  EmbeddingWriter(ProgramWriter& writer, int stage, const EmbeddingPlaces& places);

  /// Writes the stage's kernel.
  void forward() const;
  /// Writes the kernel for the input's gradient, if there is one, and adds the tasks that update the stage's tensors.
  void backward(std::vector<Task>& updates) const;

 private:
  /// The tasks of one layer, or of the copied columns.
  struct Part {
    Task forward;
    Task input_gradient;
    std::optional<Task> update = {};
  };

  Description describe(const std::string& name, const std::vector<int>& inputs, int first_output) const;
  Part layer_part(const EmbeddedColumns& columns);
  Part lookup_part(const Embedding& embedding, const Name& type) const;
  Part encoding_part(const Layer& layer, const Name& type) const;
  /// A task with a thread for each of `width` places in each row.
  Task on_threads(const char* skeleton, const Name& type, std::int64_t width) const;

  ProgramWriter& writer_;
  const Stage& stage_;
  EmbeddingPlaces places_;
  std::vector<Part> parts_;
};

}  // namespace lamina
