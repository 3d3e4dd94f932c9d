#pragma once

#include <memory>

#include "engine/common.h"

namespace lamina {

Plan cpu_training_plan(const Job& job, const Samples& train);

std::unique_ptr<Engine> make_cpu_engine(const Job& job, std::shared_ptr<const Samples> train,
                                        std::shared_ptr<const Samples> validation);

std::unique_ptr<Predictor> make_cpu_predictor(const Job& job, std::span<const Weights> weights);

}  // namespace lamina
