#include "cuda/compile_ahead.h"

#include "base/context.h"
#include "cuda/executor.h"
#include "cuda/step_rules.h"

namespace lamina {

template <class Load> void CompileAhead::in_background(Load load) {
  loading_.push_back(std::async(std::launch::async, in_this_context([gpu = gpu_, load = std::move(load)] {
                                  gpu.select();
                                  load();
                                })));
}

void CompileAhead::start(Program program, Precision precision) {
  in_background([traits = gpu_.traits, precision, own = std::move(program)] { load_kernels(own, precision, traits); });
}

void CompileAhead::start_scoring(Job job) {
  if (job.precision == Precision::bf16) job.precision = Precision::fp32;
  start(prediction_program(job, gpu_.traits), job.precision);
  if (job.trials.size() == 1) return;
  job.trials.resize(1);
  start(prediction_program(job, gpu_.traits), job.precision);
}

void CompileAhead::start_table(const Job& job, std::int64_t validation_rows) {
  const auto start_plain = [&](bool training, std::int64_t rows) {
    Program program = make_program(job, gpu_.traits, training, rows);
    assume_plain_samples(program);
    start(std::move(program), job.precision);
  };
  start_plain(true, job.batch_size);
  in_background([rules = StepRules::compilation_for(job, gpu_.traits)] { load_kernel(rules, StepRules::kernel_name); });
  if (validation_rows > 0) start_plain(false, validation_rows);
  start_scoring(job);
}

}  // namespace lamina
