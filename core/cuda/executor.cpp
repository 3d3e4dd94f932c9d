#include "cuda/executor.h"

#include <algorithm>
#include <array>
#include <future>

#include "base/context.h"
#include "base/parallel.h"
#include "cuda/codegen/plugin_source.h"
#include "cuda/device_work.h"
#include "cuda/matrix_map.h"
#include "cuda/plugin_survey.h"
#include "engine/general_pass.h"
#include "model/callback.h"

namespace lamina {
namespace {

bool is_product(const Launch& launch) {
  return launch.kind == Launch::Kind::forward_product || launch.kind == Launch::Kind::input_gradient ||
         launch.kind == Launch::Kind::weight_gradient;
}

bool orthogonalizes(const Launch& launch) { return launch.kind == Launch::Kind::orthogonalization; }
bool needs_cublas(const Launch& launch) { return is_product(launch) || orthogonalizes(launch); }

}  // namespace

std::vector<cudaKernel_t> load_kernels(const Program& program, Precision precision, const GpuTraits& gpu) {
  int device = 0;
  check(cudaGetDevice(&device), "be selected");
  // Each kernel gets a thread, since the pool may be busy with another program's. The last kernel, the update, starts
  // first because it takes the longest to compile.
  std::vector<std::future<cudaKernel_t>> loading(program.launches.size());
  for (std::size_t i = loading.size(); i-- > 0;) {
    if (program.launches[i].kind != Launch::Kind::kernel) continue;
    loading[i] = std::async(
        std::launch::async, in_this_context([&, i] {
          check(cudaSetDevice(device), "be selected");
          return load_kernel({source_of_launch(program, i), precision, gpu.architecture}, program.launches[i].kernel);
        }));
  }
  if (std::ranges::any_of(program.launches, needs_cublas)) Matmul::load();
  std::vector<cudaKernel_t> kernels;
  kernels.reserve(loading.size());
  for (std::future<cudaKernel_t>& kernel : loading) kernels.push_back(kernel.valid() ? kernel.get() : nullptr);
  return kernels;
}

Executor::Executor(const Job& job, const GpuTraits& gpu, Program program, const Stream& stream)
    : job_(job),
      gpu_(gpu),
      program_(std::move(program)),
      stream_(stream),
      arena_(program_.arena_bytes * std::ssize(job.trials), stream),
      no_step_(sizeof(Index), stream) {
  PluginSurvey survey(job, program_, gpu.architecture);
  parallel_for(std::ssize(survey.kernels), [&](std::int64_t i) { compile(survey.kernels[i]); });
  kernels_ = load_kernels(program_, job.precision, gpu);

  if (survey.multiplies || std::ranges::any_of(program_.launches, needs_cublas)) matmul_.emplace(stream);
  if (std::ranges::any_of(program_.launches, orthogonalizes)) orthogonalizer_.emplace(job, program_.layout, stream);
  if (program_.plan.training && job.ranks != nullptr) sums_.emplace(*job.ranks, program_.plan.real, stream);
  if (program_.plan.bf16_products)
    rounding_ = {survey.rounded_values * std::ssize(job.trials) * size_of(Element::bf16), stream};
}

std::int64_t Executor::bytes_needed(const Job& job, const Program& program) {
  const bool has_directions = std::ranges::any_of(program.launches, orthogonalizes);
  return program.arena_bytes * std::ssize(job.trials) +
         (program.counts_rows || has_directions ? Matmul::workspace_bytes : 0) +
         (has_directions ? Orthogonalizer::bytes_needed(job, program.layout) : 0);
}

bool Executor::capturable() const {
  if (sums_ && !sums_->capturable()) return false;
  const std::vector<Layer>& layers = job_.model().layers;
  return std::none_of(layers.begin(), layers.end(),
                      [](const Layer& layer) { return layer.has(LAMINA_TRAIT_NOT_CAPTURABLE); });
}

void Executor::enqueue(Run run) {
  run.arena = arena_.as();
  run.total_rows = run.rows;
  if (sums_) {
    const RankShare& share = share_.emplace(job_, run.rows);
    run.rows = share.rows;
    run.first_batch_row = share.first;
    run.order += share.first;
  }
  for (std::size_t i = 0; i < program_.launches.size(); ++i) {
    const Launch& launch = program_.launches[i];

    if (launch.kind == Launch::Kind::kernel) {
      launch_generated(i, run);
    } else if (is_product(launch)) {
      launch_product(launch, run);
    } else if (launch.kind == Launch::Kind::gradient_sum) {
      const TrainedStretch trained(program_.layout);
      sum_across_ranks({static_cast<char*>(run.tensors.gradients) + trained.offset * size_of(program_.plan.real), 0, 0},
                       trained.size);
    } else if (launch.kind == Launch::Kind::arena_sum) {
      sum_across_ranks({arena_.as() + launch.offset, 0, 0}, launch.count);
    } else if (launch.kind == Launch::Kind::shared_sum) {
      pass_shared_gradients(run, true);
      pass_shared_gradients(run, false);
    } else if (orthogonalizes(launch)) {
      orthogonalizer_.value().enqueue(run.tensors.gradients, matmul_.value());
      pass_shared_gradients(run, false);
    } else if (launch.kind == Launch::Kind::copy_forward || launch.kind == Launch::Kind::copy_backward) {
      launch_copies(launch, run);
    } else {
      launch_general(launch, run);
    }
  }
}

void Executor::infer(Run run) {
  const int count = run.samples.count;
  for (run.first_sample = 0; run.first_sample < count; run.first_sample += run.rows) {
    run.rows = std::min(count - run.first_sample, program_.pass_rows > 0 ? program_.pass_rows : count);
    enqueue(run);
  }
}

void Executor::launch_generated(std::size_t index, Run run) {
  const Launch& launch = program_.launches[index];
  run.rows *= launch.members;
  run.total_rows *= launch.members;
  run.first_batch_row *= launch.members;
  const auto blocks = launch.rows_per_block > 0 ? ceil_div(run.rows, launch.rows_per_block) : launch.blocks;
  const dim3 grid(blocks, launch.once_for_all_trials ? 1 : job_.trials.size(), launch.depth);
  // A kernel that starts early reads the order, the cursor and the data without waiting, so it must not directly follow
  // the kernel that writes them. That could happen only to the first kernel of a graph's first step. NCCL may put nodes
  // that are not kernels in a graph, so nothing starts early after a launch that may end in a sum over the ranks.
  const bool may_follow_sum = sums_ && index > 0 && program_.launches[index - 1].kind != Launch::Kind::kernel &&
                              !is_product(program_.launches[index - 1]);
  const bool starts_early = gpu_.overlaps_launches() && (index > 0 || run.step_offset > 0) && !may_follow_sum;
  ProductMaps maps = launch.stage < 0 ? ProductMaps{} : product_maps(launch, run);
  std::array<void*, 2> arguments{&run, &maps};
  launch_kernel(kernels_[index], {grid, dim3(launch.threads), launch.shared_bytes, starts_early, launch.cluster},
                arguments.data(), stream_);
}

ProductMaps Executor::product_maps(const Launch& launch, const Run& run) const {
  const Plan& plan = program_.plan;
  const Stage& stage = plan.stages[launch.stage];
  const LaminaView left = buffer_view(launch.maps_gradient ? stage.output_gradients[0] : stage.input);
  const LaminaView weight =
      tensor_view(run.tensors.rounded, Element::bf16, job_.model().layers[stage.layer].tensors[0]);
  return {map_matrix(left, plan.trials, run.rows), map_matrix(weight, plan.trials, plan.buffers[stage.output].stride),
          left.trial_stride == 0};
}

LaminaView Executor::buffer_view(int buffer) const {
  if (buffer < 0) return {};
  const Buffer& b = program_.plan.buffers[buffer];
  return {arena_.as() + b.offset, b.shared ? 0 : program_.arena_bytes / size_of(b.element), b.stride};
}

LaminaView Executor::tensor_view(void* array, Element element, int tensor) const {
  const TensorPlace& place = program_.layout.places[tensor];
  return {static_cast<char*>(array) + place.offset * size_of(element), program_.layout.size, place.stride};
}

void Executor::launch_product(const Launch& launch, const Run& run) {
  const Plan& plan = program_.plan;
  const Stage& stage = plan.stages[launch.stage];
  const int tensor = job_.model().layers[stage.layer].tensors[0];
  const Element operands = plan.buffers[stage.input].element;
  const LaminaView x = buffer_view(stage.input);
  const LaminaView weight =
      tensor_view(plan.bf16_products ? run.tensors.rounded : run.tensors.weights, operands, tensor);
  const int in = plan.buffers[stage.input].stride;
  const int out = plan.buffers[stage.output].stride;
  const TensorPlace& place = program_.layout.places[tensor];
  const int rows = run.rows * stage.members / place.members;
  // Where members have their own matrices, a call takes all the members of a trial, or all the trials of a member.
  const auto multiply = [&](LaminaProduct product, LaminaView LaminaProduct::*matrix, Element result) {
    const bool by_members = place.members > plan.trials;
    std::array<std::int64_t, 3> bytes_between_calls{};
    const std::array views{&product.a, &product.b, &product.c};
    for (std::size_t i = 0; i < views.size(); ++i) {
      LaminaView& view = *views[i];
      const bool is_matrix = &view == &(product.*matrix);
      std::int64_t between_calls = is_matrix ? place.member_size() : view.row_stride;
      if (!is_matrix) view.row_stride *= place.members;
      if (by_members) std::swap(between_calls, view.trial_stride);
      bytes_between_calls[i] = between_calls * size_of(&view == &product.c ? result : operands);
    }
    for (int call = 0; call < std::min(place.members, plan.trials); ++call) {
      matmul_->run(product, std::max(place.members, plan.trials), operands, result);
      for (std::size_t i = 0; i < views.size(); ++i)
        views[i]->data = static_cast<char*>(views[i]->data) + bytes_between_calls[i];
    }
  };
  if (launch.kind == Launch::Kind::forward_product) {
    return multiply({0, 0, 1, rows, out, in, x, weight, buffer_view(stage.output)}, &LaminaProduct::b,
                    plan.buffers[stage.output].element);
  }
  const LaminaView dy = buffer_view(stage.output_gradients[0]);
  if (launch.kind == Launch::Kind::input_gradient) {
    return multiply({0, 0, 0, rows, in, out, dy, weight, buffer_view(stage.input_gradient)}, &LaminaProduct::b,
                    plan.buffers[stage.input_gradient].element);
  }
  multiply({0, 1, 0, out, in, rows, dy, x, tensor_view(run.tensors.gradients, plan.real, tensor)}, &LaminaProduct::c,
           plan.real);
}

void Executor::launch_general(const Launch& launch, const Run& run) {
  const Plan& plan = program_.plan;
  const Stage& stage = plan.stages[launch.stage];
  running_plugin_ = job_.model().layers[stage.layer].plugin.abi;
  LaminaPass pass{};
  pass.on_gpu = 1;
  pass.trials = plan.trials;
  pass.rows = run.rows;
  pass.total_rows = run.total_rows;
  pass.first_row = run.first_batch_row;
  pass.seeds = run.seeds;
  pass.step = plan.training ? &run.cursor->step : no_step_.as<Index>();
  pass.step_offset = run.step_offset;
  pass.stream = stream_;
  pass.context = this;
  pass.product = callback<&Executor::plugin_product>;
  pass.launch = callback<&Executor::plugin_launch>;
  pass.sum_across_ranks = callback<&Executor::sum_across_ranks>;
  const GeneralViews views{[&](int buffer) { return buffer_view(buffer); },
                           [&](int tensor) { return tensor_view(run.tensors.weights, plan.real, tensor); },
                           [&](int tensor) { return tensor_view(run.tensors.gradients, plan.real, tensor); }};
  run_general_pass(job_.model(), plan, program_.layout, stage, launch.kind == Launch::Kind::general_backward, views,
                   pass);
}

void Executor::launch_copies(const Launch& launch, const Run& run) {
  const Plan& plan = program_.plan;
  const Stage& stage = plan.stages[launch.stage];
  const auto columns = [&](int buffer, std::int64_t first) {
    if (plan.buffers[buffer].element != plan.real) throw std::logic_error("A copy stage has a rounded buffer.");
    DeviceMatrix matrix{buffer_view(buffer), plan.buffers[buffer].element};
    matrix.view.data = static_cast<char*>(matrix.view.data) + first * size_of(matrix.element);
    return matrix;
  };
  const std::int64_t rows = std::int64_t{run.rows} * stage.members;
  for (const auto& [buffer, gradient, first, first_output, count] : stage.copies) {
    if (launch.kind == Launch::Kind::copy_forward) {
      convert(columns(buffer, first), columns(stage.output, first_output), plan.trials, rows, count, stream_);
    } else if (gradient >= 0) {
      convert(columns(stage.output_gradients[0], first_output), columns(gradient, first), plan.trials, rows, count,
              stream_);
    }
  }
}

void Executor::pass_shared_gradients(const Run& run, bool adds) {
  const Plan& plan = program_.plan;
  const std::vector<TensorPlace>& places = program_.layout.places;
  for (int tensor = 0; tensor < std::ssize(places); ++tensor) {
    const TensorPlace& place = places[tensor];
    if (place.owner < 0 || !place.trains) continue;
    const DeviceMatrix copy{tensor_view(run.tensors.gradients, plan.real, tensor), plan.real};
    const DeviceMatrix owner{tensor_view(run.tensors.gradients, plan.real, place.owner), plan.real, 0,
                             place.transposed};
    const std::int64_t rows = place.size / place.stride;
    // `plan.trials` is 1 on the tiled path, so the count comes from the job.
    const auto trials = static_cast<int>(job_.trials.size());
    adds ? accumulate(copy, owner, trials, rows, place.stride, stream_)
         : convert(owner, copy, trials, rows, place.stride, stream_);
  }
}

void Executor::plugin_product(const LaminaProduct* product) {
  const Plan& plan = program_.plan;
  const std::int64_t trial_values = rounded_size(product->m, product->k) + rounded_size(product->k, product->n);
  if (!matmul_ || (plan.bf16_products && trial_values * plan.trials * size_of(Element::bf16) > rounding_.bytes())) {
    throw RunError("It asks for a larger matrix product than it does for a full batch.");
  }
  if (!plan.bf16_products) return matmul_->run(*product, plan.trials, plan.real, plan.real);
  char* next = rounding_.as();
  const auto round = [&](const LaminaView& view, std::int64_t rows, std::int64_t columns, bool transposed) {
    if (transposed) std::swap(rows, columns);
    const LaminaView copy{next, trial_values, round_up(columns, 8)};
    convert({view, plan.real}, {copy, Element::bf16}, plan.trials, rows, columns, stream_);
    next += rounded_size(rows, columns) * size_of(Element::bf16);
    return copy;
  };
  LaminaProduct rounded = *product;
  rounded.a = round(product->a, product->m, product->k, product->transpose_a != 0);
  rounded.b = round(product->b, product->k, product->n, product->transpose_b != 0);
  matmul_->run(rounded, plan.trials, Element::bf16, plan.real);
}

void Executor::sum_across_ranks(LaminaView values, std::int64_t count) {
  if (sums_ && share_) sums_->sum(values.data, count, share_->is_idle);
}

void Executor::plugin_launch(const LaminaLaunch* launch) {
  cudaKernel_t& kernel = plugin_kernels_[{running_plugin_, launch->kernel}];
  if (kernel == nullptr)
    kernel = load_kernel({plugin_source(*running_plugin_), job_.precision, gpu_.architecture, launch->kernel});
  const LaunchShape shape{{launch->grid[0], launch->grid[1], launch->grid[2]},
                          {launch->block[0], launch->block[1], launch->block[2]},
                          static_cast<int>(launch->shared_bytes)};
  launch_kernel(kernel, shape, launch->arguments, stream_);
}

}  // namespace lamina
