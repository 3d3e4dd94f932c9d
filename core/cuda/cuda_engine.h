#pragma once

#include <optional>

#include "cuda/codegen/program.h"
#include "engine/engine.h"

namespace lamina {

struct Gpu {
  int index = 0;
  GpuTraits traits;

  /// Makes it the calling thread's device.
  void select() const;
};

/// With LAMINA_PORTABLE=1, the traits are those of a GPU without Hopper's instructions.
GpuTraits traits_of_gpu(int index);

Program prediction_program(const Job& job, const GpuTraits& gpu);

/// A job's programs, and the device memory that they and their data need.
struct JobPrograms {
  JobPrograms(const Job& job, const GpuTraits& gpu, const Samples& train, const Samples* validation);

  Program training;
  std::optional<Program> validation;
  /// The most steps that the tables of orders, rates and losses hold.
  int slots = 0;
  std::int64_t bytes = 0;
};

std::unique_ptr<Engine> make_cuda_engine(const Gpu& gpu, const Job& job, JobPrograms programs, const Samples& train,
                                         std::shared_ptr<const Samples> validation);

std::unique_ptr<Predictor> make_cuda_predictor(const Gpu& gpu, const Job& job, std::span<const Weights> weights);

}  // namespace lamina
